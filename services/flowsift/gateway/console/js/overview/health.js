// What the trainer sees of live traffic: drift, and the figures that audits give.

import { h } from "../dom.js";
import { percent, plural, whole } from "../format.js";
import { interval, meters, muted, panel, table } from "../parts/blocks.js";

const SHOWN_FEATURES = 4;

export function drift({ drift: found }) {
  if (!found)
    return panel("Drift", null, muted("Unknown until the champion has seen a few thousand flows."));
  const { features, uncertainty, drifted_features: moved } = found;
  const row = ({ name, psi, drifted }) => [
    h("bdi", name),
    psi,
    h(drifted ? "b.warn" : "span", psi.toFixed(2)),
    drifted ? "var(--warn)" : "var(--benign)",
  ];
  return panel(
    "Drift",
    "stability index, since the champion began",
    meters(features.slice(0, SHOWN_FEATURES).map(row)),
    h(
      moved || uncertainty.drifted ? "p.warn" : "p.muted",
      moved ? `${plural(moved, "feature")} drifted. ` : "No feature drifted. ",
      `Unsure verdicts: ${percent(uncertainty.before, 1)} then, ${percent(uncertainty.now, 1)} now.`,
    ),
  );
}

export function live(scope, { live: found }) {
  if (!found?.audits) {
    return panel(
      "On live traffic",
      null,
      muted("Unknown until audits are answered. They are drawn at random from traffic."),
    );
  }
  const alarms = found.false_alerts_a_day;
  const rows = [
    ...Object.entries(found.recall).map(([name, share]) => [
      h("span.row", "Recall of", scope.chip(name)),
      interval(share, 0),
    ]),
    found.alert_precision && ["Alert precision", interval(found.alert_precision, 0)],
    alarms && [
      "Benign flows called attacks, a day",
      [whole(alarms.value), h("span.muted", ` ${whole(alarms.low)}–${whole(alarms.high)}`)],
    ],
  ];
  return panel(
    "On live traffic",
    `from ${plural(found.audits, "audit")}`,
    table(
      "Live figures",
      [
        ["Figure", (row) => row[0]],
        ["With its 95% interval", (row) => row[1], "number"],
      ],
      rows.filter(Boolean),
    ),
  );
}
