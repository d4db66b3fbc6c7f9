// The pieces that pages are made of.

import { h } from "../dom.js";
import { percent } from "../format.js";

export const brand = () =>
  h(
    "span.brand",
    h("img", { src: "/console/icon.svg", alt: "", width: 22, height: 22 }),
    "flowsift",
  );
export const tag = (text, tone = "muted") => h(`span.tag.${tone}`, text);
export const muted = (...text) => h("p.muted", text);
export const command = (text) => h("pre", h("code", text));
export const heading = (title, ...rest) => h("div.row", h("h1.grow", title), rest);

export function panel(title, aside, ...content) {
  const header = title && h("header", h("h2", title), aside && h("span.muted.clip", aside));
  return h("section.panel", header, h("div.body", content));
}

/** What a page shows when there is nothing to show: why, and what to do next. */
export function empty(title, ...content) {
  const parts = content.map((part) => (typeof part === "string" ? muted(part) : part));
  return h("section.panel", h("div.empty", h("h2", title), parts));
}

export function tile(name, value, detail) {
  return h("div.panel.tile", h("dt", name), h("dd.value", value), h("dd.muted", detail));
}

export function bar(share, colour = "var(--accent)") {
  return h("span.bar", { vars: { share: `${Math.min(share, 1) * 100}%`, colour } });
}

/** Rows of `[name, share, text, colour]`. */
export function meters(rows) {
  return h(
    "div.meters",
    rows.map(([name, share, text, colour]) => [
      h("span.clip", name),
      bar(share, colour),
      h("span.number", text),
    ]),
  );
}

export function pairs(entries) {
  return h(
    "dl.pairs",
    entries.map(([name, value]) => h("div", h("dt", name), h("dd.mono", value))),
  );
}

export function interval({ value, low, high }, digits = 1) {
  if (value === null) return h("span.muted", "unknown");
  // Rounded outwards, so that it never looks narrower than it is.
  const end = (round, share) => (round(share * 10 ** (digits + 2)) / 10 ** digits).toFixed(digits);
  const range = ` ${end(Math.floor, low)}–${end(Math.ceil, Math.min(high, 1))}`;
  return h("span", percent(value, digits), h("span.muted", { title: "95% interval" }, range));
}

export function scrolling(name, content, selector = "div.scroll") {
  return h(selector, { tabindex: 0, role: "group", "aria-label": name }, content);
}

/** `columns` are `[title, cell(item), "number"?]`; those that are not arrays are left out. */
export function table(name, columns, items) {
  const shown = columns.filter(Array.isArray);
  const head = shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const body = items.map((item) =>
    h(
      "tr",
      shown.map(([, cell, kind]) => h("td", { class: kind }, cell(item))),
    ),
  );
  return scrolling(
    name,
    h("table", { "aria-label": name }, h("thead", h("tr", head)), h("tbody", body)),
  );
}
