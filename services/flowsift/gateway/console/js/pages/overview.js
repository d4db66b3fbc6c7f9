// How a model is doing: traffic, queue, quality against labels spent, probes and analysts.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { ago, percent, plural, sentence, short, span, whole } from "../format.js";
import { drift, live } from "../overview/health.js";
import { alertPrecision, recall } from "../overview/progress.js";
import { heading, interval, meters, muted, panel, table, tag, tile } from "../parts/blocks.js";
import { estimate, sum } from "../stats.js";

export default async function overview(scope) {
  const page = h("div.stack");
  const draw = async () => {
    const [figures, all] = await Promise.all([scope.get("/overview"), get("/status")]);
    // Redrawing would take the focus from somebody who is reading by keyboard.
    if (!page.contains(document.activeElement)) fill(page, content(scope, figures, all));
  };
  await draw();
  scope.every(5, draw);
  return page;
}

function content(scope, { queue, progress, analysts }, all) {
  const status = all.models.find((model) => model.name === scope.name);
  const outages = Object.entries(all.services).flatMap(([name, { problems }]) =>
    problems.map((text) => `${name}: ${text}`),
  );
  const silent = status.probes
    .filter((probe) => probe.silent)
    .map((probe) => `the probe ${probe.name} has been silent since ${ago(probe.seen_at)}`);
  return [
    heading("Overview"),
    [...outages, ...status.problems, ...silent.slice(0, 3)].map((text) =>
      h("p.banner", sentence(text)),
    ),
    tiles(status, queue),
    h("div.columns", recall(scope, progress), alertPrecision(scope, progress)),
    h("div.columns", classMix(scope, status), waiting(queue), drift(status.health)),
    h("div.columns", live(scope, status.health), probes(scope, status.probes)),
    people(scope, analysts, status.health.analysts ?? []),
    all.models.length > 1 && models(all.models),
  ];
}

function tiles(status, queue) {
  const { champion, challenger, paused, alerts } = status;
  const promotion = paused
    ? "promotion is paused"
    : challenger
      ? `v${challenger} is challenging it`
      : "no candidate is waiting";
  return h(
    "dl.tiles",
    tile(
      "Flows a second",
      short(status.flows_per_second),
      `${short(status.flows_seen)} seen in all`,
    ),
    tile("Champion", champion ? `v${champion}` : "none yet", promotion),
    tile("Reviews waiting", whole(queue.waiting), `of ${whole(queue.capacity)} that may wait`),
    tile(
      "Answers in 24 hours",
      whole(queue.answered),
      queue.budget ? `of a budget of ${whole(queue.budget)} a day` : "no time budget is set",
    ),
    tile("Labels", whole(status.labels), `and ${whole(status.reference)} in the reference`),
    tile(
      "Alerts in 24 hours",
      alerts ? whole(alerts.sent) : "off",
      alerts
        ? `of ${whole(alerts.budget)}; ${whole(alerts.overflow_groups)} over the budget`
        : "no class is called benign",
    ),
  );
}

const largestFirst = (counts) => Object.entries(counts).sort((a, b) => b[1] - a[1]);

function classMix(scope, { class_mix: mix }) {
  const total = sum(Object.values(mix));
  return panel(
    "Class mix",
    total > 0 && `${plural(total, "verdict")} in the last hour`,
    total
      ? meters(
          largestFirst(mix)
            .slice(0, 12)
            .map(([name, count]) => [
              h("bdi", name),
              count / total,
              percent(count / total, 1),
              scope.colour(name),
            ]),
        )
      : muted("No verdicts in the last hour."),
  );
}

function waiting(queue) {
  return panel(
    "Queue",
    `${whole(queue.leased)} held by analysts`,
    queue.waiting
      ? meters(
          largestFirst(queue.by_reason).map(([reason, count]) => [
            reason,
            count / queue.waiting,
            whole(count),
          ]),
        )
      : muted("Nothing is waiting."),
  );
}

function probes(scope, rows) {
  return panel(
    "Probes",
    null,
    rows.length
      ? table(
          "Probes",
          [
            ["Probe", (probe) => h("bdi", probe.name || "unnamed")],
            ["State", (probe) => (probe.silent ? tag("silent", "bad") : tag("sending", "good"))],
            ["Flows", (probe) => short(probe.flows), "number"],
            ["Last heard", (probe) => ago(probe.seen_at), "number"],
          ],
          rows,
        )
      : muted(
          "None has sent flows. Start one with ",
          h("code", `flowsift probe FILE --model ${scope.name} --follow`),
        ),
  );
}

function people(scope, analysts, checked) {
  const reliability = ({ name }) =>
    interval(checked.find((each) => each.name === name)?.right ?? { value: null }, 0);
  const agreement = (share) => [
    interval(estimate(share), 0),
    share.of > 0 && h("span.muted", ` of ${whole(share.of)}`),
  ];
  return panel(
    "Analysts",
    "the last 7 days",
    analysts.length
      ? table(
          "Analysts",
          [
            [
              "Analyst",
              ({ name }) =>
                h("a", { href: scope.link("labels", { analyst: name }) }, h("bdi", name)),
            ],
            ["Answers", (each) => whole(each.answers), "number"],
            ["In 24 hours", (each) => whole(each.today), "number"],
            [
              "Time an answer",
              (each) =>
                each.seconds === null ? h("span.muted", "unknown") : span(Math.ceil(each.seconds)),
              "number",
            ],
            ["Agrees with colleagues", (each) => agreement(each.with_others), "number"],
            ["Right when asked twice", reliability, "number"],
            ["Agrees with the model", (each) => agreement(each.with_model), "number"],
            ["Last answer", (each) => ago(each.last), "number"],
          ],
          analysts,
        )
      : muted(
          "Nobody has answered a review. Give each analyst a token: ",
          h("code", "flowsift token create NAME --role analyst"),
        ),
  );
}

function models(rows) {
  return panel(
    "All models",
    null,
    table(
      "Models",
      [
        ["Model", ({ name }) => h("a", { href: `#/${name}/overview` }, name)],
        ["Champion", (each) => (each.champion ? `v${each.champion}` : "none")],
        ["Flows a second", (each) => short(each.flows_per_second), "number"],
        ["Reviews waiting", (each) => whole(each.queue), "number"],
        ["Labels", (each) => whole(each.labels), "number"],
        ["Problems", (each) => each.problems.join("; ") || h("span.muted", "none")],
      ],
      rows,
    ),
  );
}
