// The waiting reviews: search them, open one, or label many at once.

import { fill, h } from "../dom.js";
import { ago, percent, plural, whole } from "../format.js";
import { command, empty, heading, panel, table, tag } from "../parts/blocks.js";
import { flowColumns } from "../parts/flow.js";
import { button, classNames, dialog, field, select } from "../parts/forms.js";
import { notify } from "../parts/notices.js";
import { fetchPage, filters, isFiltered, pager } from "../parts/search.js";

export default async function queue(scope) {
  await scope.outbox.send();
  const [{ items, next }, status] = await Promise.all([
    fetchPage(scope, "/reviews"),
    scope.get("/status"),
  ]);
  const blindMode = localStorage.getItem("flowsift.blind") === "true";
  // Blind reviews measure the model, so each needs a look of its own.
  const boxes = new Map(
    items.map((review) => [
      review,
      h("input", {
        type: "checkbox",
        "aria-label": `Select review ${review.id}`,
        disabled: review.blind,
      }),
    ]),
  );
  const chosen = () => items.filter((review) => boxes.get(review).checked);
  const labelAll = button("Label selected…", () => labelMany(scope, chosen()), {
    disabled: true,
    class: "primary",
  });
  const onchange = ({ target }) =>
    boxes.forEach((box) => (box.checked = target.checked && !box.disabled));
  const list = table(
    "Waiting reviews",
    [
      [
        h("input", { type: "checkbox", "aria-label": "Select all on this page", onchange }),
        (review) => boxes.get(review),
      ],
      ...flowColumns(scope, items),
      !blindMode && ["Reason", (review) => tag(review.reason)],
      !blindMode && ["Suggestion", (review) => suggested(scope, review)],
      ["Flows", (review) => whole(review.count), "number"],
      ["Queued", (review) => ago(review.created_at), "number"],
      ["Held by", (review) => review.leased_by],
      [
        "Action",
        ({ id }) =>
          h("a", { href: scope.link("review", { id }), "aria-label": `Review ${id}` }, "Review"),
        "number",
      ],
    ],
    items,
  );
  list.addEventListener("change", () => {
    const count = chosen().length;
    fill(labelAll, `Label ${count || ""} selected…`).disabled = !count;
  });
  const none = isFiltered(scope)
    ? empty("No waiting review matches", "Blind reviews never match a class.")
    : empty(
        "The queue is empty",
        "Reviews are chosen from traffic:",
        command(`flowsift probe FILE --model ${scope.name} --follow`),
      );
  return h(
    "div.stack",
    heading(
      "Queue",
      h("span.muted", `${plural(status.queue, "review")} waiting, the most useful first`),
      labelAll,
    ),
    filters(scope, "queue", { label: "Suggested class", analyst: "Held by" }),
    items.length ? panel(null, null, list) : none,
    pager(scope, "queue", next),
  );
}

function suggested(scope, { suggestion, blind }) {
  if (!suggestion) return h("span.muted", blind ? "hidden" : "no model");
  return h(
    "span.row",
    scope.chip(suggestion.label),
    h("span.muted", percent(suggestion.probabilities[suggestion.label])),
  );
}

function labelMany(scope, reviews) {
  const count = plural(reviews.length, "review");
  const act = async ({ label, note }) => {
    await scope.call("POST", "/labels", {
      labels: reviews.map(({ id }) => ({ review: id, label, note })),
    });
    notify(`Labelled ${count} “${label}”.`);
    scope.reload();
  };
  dialog(
    { title: `Label ${count}`, action: "Label", act },
    field(
      "Class",
      select({ name: "label", required: true }, [["", "choose…"], ...classNames(scope)]),
    ),
    field("Note", h("input", { name: "note", maxlength: 2_000 })),
  );
}
