// A model's classes: create, rename, merge, and say which are benign.

import { h } from "../dom.js";
import { plural, whole } from "../format.js";
import { empty, heading, muted, panel, table } from "../parts/blocks.js";
import { button, dialog, field, select } from "../parts/forms.js";
import { notify } from "../parts/notices.js";
import { CLASS_KEYS } from "../review/keys.js";

export default async function classes(scope) {
  const { items } = await scope.get("/classes");
  const change = async (method, path, body) => {
    const answer = await scope.call(method, `/classes${path}`, body);
    scope.reload();
    return answer;
  };
  const name = (value) =>
    field(
      "Name",
      h("input", { name: "name", value, required: true, maxlength: 200, autocomplete: "off" }),
    );
  const create = () =>
    dialog(
      { title: "New class", action: "Create", act: (body) => change("POST", "", body) },
      name(),
    );
  const rename = (row) =>
    dialog(
      {
        title: "Rename the class",
        action: "Rename",
        act: (body) => change("PATCH", `/${row.id}`, body),
      },
      name(row.name),
      muted("Its labels keep it, and the former name still leads to it."),
    );
  const merge = (row) => {
    const act = async ({ into }) => {
      const { labels } = await change("POST", `/${row.id}/merge`, { into: Number(into) });
      notify(`Moved ${plural(labels, "label")}.`);
    };
    const others = items.filter((other) => other !== row).map((other) => [other.id, other.name]);
    dialog(
      { title: `Merge “${row.name}”`, action: "Merge", act },
      field("Into", select({ name: "into", required: true }, [["", "choose…"], ...others])),
      muted(
        `This relabels ${plural(row.labels + row.reference, "flow")}, and cannot be undone. Verdicts follow with the next champion.`,
      ),
    );
  };
  const benign = (row) =>
    h("input", {
      type: "checkbox",
      id: `benign-${row.id}`,
      "aria-label": `${row.name} is benign`,
      checked: row.benign,
      disabled: !scope.isOps,
      onchange: ({ target }) =>
        scope.call("PATCH", `/classes/${row.id}`, { benign: target.checked }).finally(scope.reload),
    });
  const action = (text, row, act) =>
    button(text, () => act(row), { class: "quiet", "aria-label": `${text} ${row.name}` });
  const list = table(
    "Classes",
    [
      ["Class", (row) => scope.chip(row.name)],
      ["Key", (row) => h("kbd", CLASS_KEYS[items.indexOf(row)] ?? "C")],
      ["Benign", benign],
      [
        "Labels",
        (row) => h("a", { href: scope.link("labels", { label: row.name }) }, whole(row.labels)),
        "number",
      ],
      ["In the reference", (row) => whole(row.reference), "number"],
      [
        "Actions",
        (row) =>
          h(
            "span.row",
            action("Rename", row, rename),
            items.length > 1 && action("Merge", row, merge),
          ),
        "number",
      ],
    ],
    items,
  );
  return h(
    "div.stack",
    heading("Classes", button("New class…", create, { id: "new-class", class: "primary" })),
    items.length
      ? [
          panel(null, null, list),
          muted("Once ops call a class benign, verdicts of the others can become alerts."),
        ]
      : empty(
          "No classes yet",
          "Create them here, or as you review. The first model is trained once two have labels.",
        ),
  );
}
