// Calls the public REST API with the session cookie.

const PATIENCE_MS = 30_000;

/** `status` is 0 when the gateway did not answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** The same request may work later. */
  get passing() {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

export async function call(method, path, body, { headers, ...options } = {}) {
  let response, content;
  try {
    response = await fetch(`/api/v1${path}`, {
      method,
      headers: { "Content-Type": "application/json", ...headers },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
      ...options,
    });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    content = isJson && response.status !== 204 ? await response.json() : null;
  } catch {
    throw new ApiError(0, "the gateway does not answer");
  }
  if (response.ok) return content;
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  throw new ApiError(response.status, content?.detail ?? `the gateway answered ${response.status}`);
}

export const get = (path, parameters) => call("GET", path + query(parameters));

export function query(parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}
