// The filter bar and the pager of the queue and the labels. Both live in the address.

import { h } from "../dom.js";
import { REASONS } from "../format.js";
import { classNames, field, form, select } from "./forms.js";

const PAGE_SIZE = 50;
const FILTERS = ["address", "port", "label", "reason", "analyst"];

export const isFiltered = (scope) => Object.keys(scope.parameters).length > 0;

export function fetchPage(scope, path, extra = {}) {
  const wanted = [...FILTERS, "after"].map((name) => [name, scope.parameters[name]]);
  return scope.get(path, { ...Object.fromEntries(wanted), ...extra, limit: PAGE_SIZE });
}

export function filters(scope, page, names, ...extra) {
  const given = scope.parameters;
  const apply = (values) => {
    const trimmed = Object.entries(values).map(([name, text]) => [name, text.trim()]);
    const address = scope.link(page, Object.fromEntries(trimmed));
    if (address === location.hash) scope.reload();
    else location.hash = address;
  };
  const input = (name, more) => h("input", { id: name, name, value: given[name], ...more });
  const choice = (name, choices) =>
    select({ id: name, name }, [["", "any"], ...choices], given[name]);
  const bar = form(
    "form.row.filters",
    apply,
    field(
      "Address or range",
      input("address", { placeholder: "192.0.2.0/24", pattern: "[^\\/]*(\\/\\d{1,3})?" }),
    ),
    field("Port", input("port", { type: "number", min: 0, max: 65_535 })),
    field(names.label, choice("label", classNames(scope))),
    field("Reason", choice("reason", REASONS.keys())),
    field(names.analyst, input("analyst")),
    extra,
    [
      h("button", { id: "search" }, "Search"),
      isFiltered(scope) && h("a", { href: scope.link(page) }, "Clear"),
    ],
  );
  bar.role = "search";
  return bar;
}

export function pager(scope, page, next) {
  const link = (after, text) =>
    h(
      "a.button",
      { href: scope.link(page, { ...scope.parameters, after }), onclick: () => scrollTo(0, 0) },
      text,
    );
  return h(
    "div.row",
    scope.parameters.after && link(null, "First page"),
    next && link(next, "Next page"),
  );
}
