// What the labels have bought: each champion's figures on the reference.

import { h } from "../dom.js";
import { interval, muted, panel } from "../parts/blocks.js";
import { chart } from "../parts/chart.js";
import { estimate } from "../stats.js";

export function recall(scope, progress) {
  const series = Object.keys(progress.at(-1)?.recall ?? {}).map((name) =>
    line(name, scope.colour(name), progress, (step) => step.recall[name]),
  );
  return figure("Recall by class", series, (each) => scope.chip(each.name), noReference(scope));
}

export function alertPrecision(scope, progress) {
  const series = [line("True alerts", "var(--accent)", progress, (step) => step.alert_precision)];
  const why = progress.length
    ? muted(
        "Unknown until a class is called benign, and a champion calls some of the reference an attack.",
      )
    : noReference(scope);
  return figure(
    "Alert precision",
    series,
    (each) => h("span", each.name),
    why,
    h("span.muted", "At the reference's share of attacks. Where they are rarer, it is lower."),
  );
}

function line(name, colour, progress, counts) {
  const known = progress.filter((step) => counts(step)?.of);
  return {
    name,
    colour,
    points: known.map((step) => ({ x: step.labels, ...estimate(counts(step)) })),
  };
}

function figure(title, series, named, otherwise, caveat) {
  const drawn = series.filter((each) => each.points.length);
  return panel(
    title,
    "champions on the reference, against labels spent",
    drawn.length
      ? [
          chart(title, drawn),
          h(
            "div.row.legend",
            drawn.map((each) => h("span.row", named(each), interval(each.points.at(-1), 0))),
            caveat,
          ),
        ]
      : otherwise,
  );
}

function noReference(scope) {
  return muted(
    "Unknown until a champion has been judged on held-out flows. Add some with ",
    h("code", `flowsift import FILE --model ${scope.name} --holdout`),
  );
}
