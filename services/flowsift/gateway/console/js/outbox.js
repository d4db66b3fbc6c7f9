// Answers are written to the browser's storage first, and sent in order until the gateway has them.
// Every request in here is safe to repeat, so a crash or a second tab can do no harm.

import { call } from "./api.js";

const RETRY_MS = 2_000;

/** Emits "change". `trouble` is why sending has stopped for now. */
export class Outbox extends EventTarget {
  trouble = null;
  #sending = null;
  #timer;
  #clock = 0;

  constructor(analyst) {
    super();
    this.prefix = `flowsift.outbox.${encodeURIComponent(analyst)} `;
    addEventListener("online", () => this.send());
  }

  /** Oldest first. One that the gateway refused has its reason in `refused`. */
  get entries() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    return keys.sort().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) }));
  }

  get pending() {
    return this.entries.filter((entry) => !entry.refused);
  }

  /** `request` has `path` and `body` to POST, `what` in words, and the ids of its `reviews`. */
  add(request) {
    this.#clock = Math.max(this.#clock + 1, Date.now());
    localStorage.setItem(`${this.prefix}${this.#clock} ${Math.random()}`, JSON.stringify(request));
    this.#changed();
    this.send();
  }

  retry({ key, refused, ...request }) {
    localStorage.setItem(key, JSON.stringify(request));
    this.send();
  }

  discard({ key }) {
    localStorage.removeItem(key);
    this.#changed();
  }

  /** Resolves when all is sent, or sending has met trouble. */
  send() {
    this.#sending ??= this.#drain().finally(() => (this.#sending = null));
    return this.#sending;
  }

  async #drain() {
    clearTimeout(this.#timer);
    for (let entry; (entry = this.pending[0]); this.#changed()) {
      const { key, ...request } = entry;
      try {
        await call("POST", request.path, request.body);
        localStorage.removeItem(key);
      } catch (error) {
        if (error.passing) {
          this.trouble = error.message;
          if (error.status !== 401) this.#timer = setTimeout(() => this.send(), RETRY_MS);
          return this.#changed();
        }
        localStorage.setItem(key, JSON.stringify({ ...request, refused: error.message }));
      }
    }
    if (this.trouble) {
      this.trouble = null;
      this.dispatchEvent(new Event("recovered"));
      this.#changed();
    }
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
