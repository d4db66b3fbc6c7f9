// Rules that keep known traffic from alerting.

import { h } from "../dom.js";
import { span, whole } from "../format.js";
import { muted, panel, table } from "../parts/blocks.js";
import { button, classNames, dialog, field, select } from "../parts/forms.js";
import { notify } from "../parts/notices.js";

/** The dialog starts from the alert's hosts and class. */
export function suppress(scope, { flow: { endpoints }, label }) {
  const act = async (values) => {
    const given = Object.entries(values).filter(([, text]) => text.trim());
    await scope.call("POST", "/suppressions", Object.fromEntries(given));
    notify("Alerts like it are suppressed.");
    scope.reload();
  };
  const input = (name, value, more) => h("input", { name, value, placeholder: "any", ...more });
  dialog(
    { title: "Suppress alerts like this", action: "Suppress", act },
    muted("A flow must meet every condition. Verdicts, reviews and training go on as before."),
    field("Source address or range", input("source", endpoints.source)),
    field("Destination address or range", input("destination", endpoints.destination)),
    field(
      "Port",
      input("port", endpoints.destination_port, { type: "number", min: 0, max: 65_535 }),
    ),
    field("Class", select({ name: "label" }, [["", "any"], ...classNames(scope)], label)),
    field(
      "Days until it expires",
      input("days", 7, { type: "number", min: 0, max: 366, step: "any", required: true }),
    ),
    field("Note", input("note", "", { placeholder: "why", maxlength: 2_000 })),
  );
}

export function suppressions(scope, rules) {
  const or = (text) => (text === null ? h("span.muted", "any") : h("bdi.mono", text));
  const lift = (rule) =>
    button("Lift", () => scope.call("DELETE", `/suppressions/${rule.id}`).then(scope.reload), {
      class: "quiet",
      "aria-label": `Lift suppression ${rule.id}`,
    });
  return (
    rules.length > 0 &&
    panel(
      "Suppressions in force",
      null,
      table(
        "Suppressions",
        [
          ["Source", (rule) => or(rule.source)],
          ["Destination", (rule) => or(rule.destination)],
          ["Port", (rule) => or(rule.port)],
          ["Class", (rule) => (rule.label ? scope.chip(rule.label) : or(null))],
          ["Flows silenced", (rule) => whole(rule.flows), "number"],
          ["Ends in", (rule) => span((new Date(rule.expires_at) - Date.now()) / 1_000), "number"],
          ["By", (rule) => h("bdi", rule.created_by)],
          ["Note", (rule) => h("bdi.muted", rule.note)],
          ["Action", lift, "number"],
        ],
        rules,
      ),
    )
  );
}
