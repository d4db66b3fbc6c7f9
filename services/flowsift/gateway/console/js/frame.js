// What surrounds every page: navigation, the services' health, and answers not yet sent.

import { call, get } from "./api.js";
import { fill, h } from "./dom.js";
import { plural, sentence } from "./format.js";
import { brand, tag } from "./parts/blocks.js";
import { notify } from "./parts/notices.js";

const HEALTH_MS = 10_000;
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("flowsift.theme") ?? "";

export class Frame {
  #nav = h("nav", { "aria-label": "Pages" });
  #main = h("main", { tabindex: -1 });
  #health = h("span", { role: "status" });
  #troubles = h("div.troubles", { role: "alert" });
  #picker = h("select", { "aria-label": "Model" });
  #timer = setInterval(() => document.hidden || this.#checkHealth(), HEALTH_MS);

  constructor(me, outbox, pages, models) {
    Object.assign(this, { outbox, pages });
    this.#addModels(models);
    this.#picker.onchange = () => (location.hash = `#/${this.#picker.value}/${this.page}`);
    this.element = h(
      "div",
      h(
        "header",
        h("button.skip-link", { onclick: () => this.#main.focus() }, "Skip to the page"),
        h(
          "div.top",
          brand(),
          this.#picker,
          this.#nav,
          this.#health,
          h("span.muted.clip.who", { title: `Role: ${me.role}` }, me.name),
          h("button.quiet", { onclick: switchTheme }, "Theme"),
          h("button.quiet", { onclick: () => this.#signOut() }, "Sign out"),
        ),
        this.#troubles,
      ),
      this.#main,
    );
    outbox.addEventListener("change", () => this.#showTroubles());
    outbox.addEventListener("recovered", () => {
      notify("The connection is back, and your answers are sent.");
      this.#checkHealth();
    });
    this.#showTroubles();
    this.#checkHealth();
  }

  /** Marks the page that is about to be shown. */
  point(scope, page) {
    this.page = page;
    this.#picker.value = scope.name;
    this.#picker.hidden = !scope.name;
    this.#main.setAttribute("aria-busy", "true");
    document.title = scope.name ? `${titled(page)} · ${scope.name} · flowsift` : "flowsift";
    fill(
      this.#nav,
      (scope.name ? this.pages : []).map((each) =>
        h("a", { href: scope.link(each), "aria-current": each === page && "page" }, titled(each)),
      ),
    );
  }

  show(content) {
    const focused = document.activeElement;
    fill(this.#main, content).setAttribute("aria-busy", "false");
    // A control that caused the redraw keeps the focus, through the id of its successor.
    (document.getElementById(focused.id) ?? this.#main).focus({ preventScroll: true });
  }

  abort() {
    clearInterval(this.#timer);
  }

  #addModels(names) {
    const listed = new Set([...this.#picker.options].map((option) => option.value));
    this.#picker.append(
      ...names.filter((name) => !listed.has(name)).map((name) => h("option", name)),
    );
  }

  async #checkHealth() {
    const status = await get("/status").catch(() => null);
    const down = Object.entries(status?.services ?? {}).filter(([, state]) => !state.ready);
    const trouble = status ? down.map(([name]) => `${name} down`).join(", ") : "No connection";
    const text = trouble || "All services up";
    if (this.#health.textContent !== text) fill(this.#health, tag(text, trouble ? "bad" : "good"));
    this.#addModels(status?.models.map((model) => model.name) ?? []);
  }

  #showTroubles() {
    const { outbox } = this;
    const banners = outbox.entries
      .filter((entry) => entry.refused)
      .map((entry) =>
        h(
          "p.banner",
          h("span.grow", `Not stored: ${entry.what}. ${sentence(entry.refused)}`),
          h("button", { onclick: () => outbox.retry(entry) }, "Try again"),
          h("button", { onclick: () => outbox.discard(entry) }, "Discard"),
        ),
      );
    if (outbox.trouble) {
      const kept = plural(outbox.pending.length, "answer");
      banners.unshift(
        h(
          "p.banner",
          `${sentence(outbox.trouble)} This browser keeps ${kept} to send once it is back.`,
        ),
      );
    }
    const changed = banners.map((each) => each.textContent).join("") !== this.#troubles.textContent;
    if (changed) fill(this.#troubles, banners);
  }

  async #signOut() {
    dispatchEvent(new Event("leaving"));
    await this.outbox.send();
    await call("DELETE", "/session");
    location.reload();
  }
}

const titled = (page) => page[0].toUpperCase() + page.slice(1);

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = other === system ? "" : other;
  localStorage.setItem("flowsift.theme", root.dataset.theme);
}
