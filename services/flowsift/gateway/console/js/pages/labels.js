// Past labels: search them, correct one, or withdraw it.

import { h } from "../dom.js";
import { ago, when } from "../format.js";
import { command, empty, heading, muted, panel, table, tag } from "../parts/blocks.js";
import { flowColumns, route } from "../parts/flow.js";
import { button, classNames, dialog, field, select } from "../parts/forms.js";
import { notify } from "../parts/notices.js";
import { fetchPage, filters, isFiltered, pager } from "../parts/search.js";

export default async function labels(scope) {
  await scope.outbox.send();
  const { history } = scope.parameters;
  const { items, next } = await fetchPage(scope, "/labels", { history });
  const list = table(
    "Labels",
    [
      ["Label", (entry) => named(scope, entry)],
      ...flowColumns(scope, items).slice(0, 2),
      ["Reason", (entry) => tag(entry.holdout ? "reference" : entry.reason)],
      ["Analyst", (entry) => h("bdi", entry.analyst)],
      ["Labelled", (entry) => h("span", { title: when(entry.at) }, ago(entry.at)), "number"],
      ["Note", (entry) => h("bdi.muted", { title: entry.note }, entry.note)],
      ["Actions", (entry) => actions(scope, entry), "number"],
    ],
    items,
  );
  const none = isFiltered(scope)
    ? empty("No label matches")
    : empty(
        "No labels yet",
        "Answer some reviews, or bring in labelled flows:",
        command(`flowsift import FILE --model ${scope.name}`),
      );
  const shown = select(
    { id: "history", name: "history" },
    [
      ["", "in force"],
      ["true", "whole log"],
    ],
    history,
  );
  return h(
    "div.stack",
    heading(
      "Labels",
      scope.isOps &&
        h("a.button", { href: `/api/v1${scope.base}/export`, download: true }, "Export all as CSV"),
    ),
    filters(scope, "labels", { label: "Class", analyst: "Analyst" }, field("Entries", shown)),
    items.length ? panel(null, null, list) : none,
    pager(scope, "labels", next),
  );
}

function named(scope, entry) {
  if (!entry.label) return h("span.muted", "withdrawn");
  return h("span.row", scope.chip(entry.label), entry.replaced_by && tag("replaced"));
}

function actions(scope, entry) {
  if (!entry.label || entry.replaced_by || (entry.holdout && !scope.isOps)) return null;
  const change = (method, done) => async (body) => {
    await scope.call(method, `/labels/${entry.id}`, method === "PUT" ? body : null);
    notify(done);
    scope.reload();
  };
  const correct = () =>
    dialog(
      { title: "Correct the label", action: "Save", act: change("PUT", "The label is corrected.") },
      h("p.mono", route(entry.flow)),
      field("Class", select({ name: "label" }, classNames(scope), entry.label)),
      field(
        "Note",
        h("input", { name: "note", maxlength: 2_000, value: entry.note }),
        "The earlier entry stays in the log.",
      ),
    );
  const withdraw = () =>
    dialog(
      {
        title: "Withdraw the label?",
        action: "Withdraw",
        act: change("DELETE", "The label is withdrawn."),
      },
      h("p.mono", route(entry.flow)),
      muted(
        "Later rounds do not train on it.",
        entry.review_id && " Its review goes back into the queue.",
      ),
    );
  return h(
    "span.row",
    button("Correct", correct, { class: "quiet" }),
    button("Withdraw", withdraw, { class: "quiet" }),
  );
}
