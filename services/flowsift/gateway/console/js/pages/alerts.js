// Alert groups: mark one true or false, or suppress its like.

import { suppress, suppressions } from "../alerts/suppressions.js";
import { h } from "../dom.js";
import { ago, percent, plural, when, whole } from "../format.js";
import { command, empty, heading, muted, panel, table, tag } from "../parts/blocks.js";
import { flowColumns, route, siemLink, values } from "../parts/flow.js";
import { button, classNames, dialog, field, form, select } from "../parts/forms.js";
import { notify } from "../parts/notices.js";
import { pager } from "../parts/search.js";

const STATES = [
  ["sent", "sent"],
  ["overflow", "over the budget"],
  ["pending", "still gathering"],
];

export default async function alerts(scope) {
  const { alert: id, state, label, after } = scope.parameters;
  const [{ items, next }, rules, status] = await Promise.all([
    id
      ? scope.get(`/alerts/${encodeURIComponent(id)}`).then((alert) => ({ items: [alert] }))
      : scope.get("/alerts", { state, label, after, limit: 25 }),
    scope.get("/suppressions", { limit: 1_000 }),
    scope.get("/status"),
  ]);
  const list = table(
    "Alerts",
    [
      ["Class", (alert) => scope.chip(alert.label)],
      ...flowColumns(scope, items).slice(0, 2),
      ["Flows", (alert) => whole(alert.count), "number"],
      ["Confidence", (alert) => percent(alert.confidence, 1), "number"],
      [
        "Last flow",
        (alert) => h("span", { title: when(alert.last_at) }, ago(alert.last_at)),
        "number",
      ],
      ["Probe", (alert) => h("bdi.muted", alert.probe)],
      [
        "Marked",
        ({ marked }) => marked !== null && (marked ? tag("true", "bad") : tag("false", "good")),
      ],
      ["Actions", (alert) => actions(scope, alert), "number"],
    ],
    items,
  );
  const search = (values) => {
    location.hash = scope.link("alerts", values);
    scope.reload();
  };
  return h(
    "div.stack",
    heading("Alerts", status.alerts && muted(budget(status.alerts))),
    form(
      "form.row.filters",
      search,
      field("Groups", select({ id: "state", name: "state" }, STATES, state)),
      field(
        "Class",
        select({ id: "label", name: "label" }, [["", "any"], ...classNames(scope)], label),
      ),
      h("button", { id: "search" }, "Show"),
    ),
    items.length ? panel(null, null, list) : none(scope, status),
    id &&
      panel(
        "Its example",
        when(items[0].first_at),
        values(items[0].flow),
        h("p", siemLink(scope, items[0].flow)),
      ),
    pager(scope, "alerts", next),
    suppressions(scope, rules.items),
  );
}

function budget({ sent, budget, overflow_groups: over }) {
  return `Last 24 hours: ${whole(sent)} sent of a budget of ${whole(budget)}, and ${plural(over, "group")} over it`;
}

function none(scope, status) {
  if (status.alerts) {
    return empty(
      "No such alerts",
      "They come from the champion's verdicts on live traffic:",
      command(`flowsift probe FILE --model ${scope.name} --follow`),
    );
  }
  return empty(
    "This model raises no alerts yet",
    "Verdicts become alerts once ops have said which classes are benign.",
    h("p", h("a", { href: scope.link("classes") }, "Go to the classes")),
  );
}

function actions(scope, alert) {
  const mark = async (body) => {
    await scope.call("PUT", `/alerts/${alert.id}/mark`, body);
    notify(`Alert ${alert.id} is marked ${body.true}, and its example is now a label.`);
    scope.reload();
  };
  const benign = scope.model.classes.filter((each) => each.benign).map((each) => each.name);
  const markFalse = () =>
    benign.length === 1
      ? mark({ true: false })
      : dialog(
          {
            title: "Mark the alert false",
            action: "Mark",
            act: ({ label }) => mark({ true: false, label }),
          },
          h("p.mono", route(alert.flow)),
          field("It really is", select({ name: "label" }, benign)),
        );
  const action = (text, onclick) =>
    button(text, onclick, {
      id: `${text}-${alert.id}`,
      class: "quiet",
      "aria-label": `${text} alert ${alert.id}`,
    });
  return h(
    "span.row",
    action("True", () => mark({ true: true })),
    action("False", markFalse),
    action("Suppress", () => suppress(scope, alert)),
  );
}
