// What a page is handed: who is signed in, the model in view, and a lifetime.

import { call, get, query } from "./api.js";
import { h } from "./dom.js";

const COLOURS = 8;

export class Scope {
  /** `signal` aborts when the page is left. `reload()` draws the page afresh. */
  constructor({ me, outbox, name, parameters, signal, reload }) {
    Object.assign(this, { me, outbox, name, parameters, signal, reload });
    this.base = `/models/${encodeURIComponent(name)}`;
    this.isOps = me.role === "ops";
  }

  async loadModel() {
    this.model = await get(this.base);
  }

  get(path, parameters) {
    return get(this.base + path, parameters);
  }

  call(method, path, body, options) {
    return call(method, this.base + path, body, options);
  }

  link(page, parameters) {
    return `#/${encodeURIComponent(this.name)}/${page}${query(parameters)}`;
  }

  /** Benign classes are grey, so that colour means attention. */
  colour(name) {
    const at = this.model.classes.filter((each) => !each.benign).findIndex((c) => c.name === name);
    return at < 0 ? "var(--benign)" : `var(--class-${at % COLOURS})`;
  }

  chip(name) {
    const vars = { colour: this.colour(name) };
    return h("span.class", { vars, title: name }, h("bdi.clip", name));
  }

  /** Repeats a task while the page is in view. The frame reports outages, so they pass here. */
  every(seconds, task) {
    setTimeout(async () => {
      if (this.signal.aborted) return;
      try {
        if (!document.hidden) await task();
      } catch (error) {
        if (!error.passing) throw error;
      } finally {
        this.every(seconds, task);
      }
    }, seconds * 1_000);
  }
}
