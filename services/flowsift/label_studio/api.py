"""Calls Label Studio's REST API."""

from typing import Any

import httpx

from flowsift.flows import errors

_ERRORS: dict[int, type[errors.FlowsiftError]] = {
    400: errors.BadInput,
    401: errors.Unauthenticated,
    403: errors.Forbidden,
    404: errors.NotFound,
}


class LabelStudio:
    """`key` is a personal access token, or a legacy token."""

    def __init__(self, url: str, key: str) -> None:
        self.url, self._key = url.rstrip("/"), key.strip()
        if not self.url.startswith(("http://", "https://")):
            raise errors.BadInput(f'"{url}" is no address of Label Studio: start it with http://')
        self._http = httpx.Client(
            base_url=f"{self.url}/api",
            headers={"Authorization": f"Token {self._key}"},
            timeout=120,
            trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
        )

    def call(self, method: str, path: str, body: object = None, **params: Any) -> Any:
        response = self._send(method, path, json=body, params=params)
        # A personal access token is a JWT that buys access tokens, each good for a few minutes.
        if response.status_code == 401 and self._key.count(".") == 2:
            refresh = {"json": {"refresh": self._key}, "headers": {"Authorization": ""}}
            access = _content(self._send("POST", "/token/refresh/", **refresh))["access"]
            self._http.headers["Authorization"] = f"Bearer {access}"
            response = self._send(method, path, json=body, params=params)
        return _content(response)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise errors.Unavailable(f"Label Studio at {self.url} is away: {error}") from None


def _content(response: httpx.Response) -> Any:
    if response.status_code == 204:
        return None
    status, is_json = response.status_code, "json" in response.headers.get("content-type", "")
    if response.is_success and is_json:
        return response.json()
    said = response.json() if is_json else {}
    # Only these fields: the rest of a body can hold credentials.
    cause = said.get("validation_errors") or said.get("detail") or "is this its address?"
    kind = _ERRORS.get(status, errors.Unavailable if status >= 429 else errors.BadInput)
    raise kind(f"Label Studio answered {status} to {response.url.path}: {cause}")
