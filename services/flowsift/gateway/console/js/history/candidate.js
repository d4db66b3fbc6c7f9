// One candidate: the gate's reason, and the evidence that it rests on.

import { h } from "../dom.js";
import { percent, plural, points, sentence, spaced, when, whole } from "../format.js";
import { interval, muted, panel, scrolling, table, tag, tile } from "../parts/blocks.js";
import { estimate, sum } from "../stats.js";

const TONES = { promoted: "good", rejected: "bad", waiting: "warn", approved: "warn" };
const MAX_MATRIX = 40;

export function outcome(version) {
  return version.champion
    ? tag("champion", "accent")
    : tag(version.outcome, TONES[version.outcome]);
}

export function candidate(scope, version, mlflow, promote) {
  const { reference = {}, duel } = version.evidence;
  const [ours, theirs] = [reference.candidate?.confusion, reference.champion?.confusion];
  const members = Object.entries(version.members).map(
    ([name, weight]) => `${spaced(name)} ${percent(weight)}`,
  );
  const href = `${mlflow}/#/models/${encodeURIComponent(scope.name)}/versions/${version.version}`;
  return h(
    "div.stack",
    panel(
      null,
      null,
      h(
        "div.row",
        h("h2", `Version ${version.version}`),
        outcome(version),
        h("span.grow.muted", when(version.created_at)),
        mlflow && h("a.button", { href, target: "_blank", rel: "noopener" }, "Open in MLflow"),
        promote,
      ),
      h("p", sentence(version.reason)),
      muted(
        `Trained on ${plural(version.labels, "label")}. `,
        members.length > 0 && `Members: ${members.join(", ")}.`,
      ),
    ),
    h(
      "dl.tiles",
      ours && [accuracy("Its accuracy", ours), accuracy("Its rival's", theirs)],
      duel &&
        tile(
          "Duel",
          duel.flows ? `${duel.wins} to ${duel.losses}` : "not fought",
          duel.flows
            ? `wins ${range(estimate({ hits: duel.wins, of: duel.wins + duel.losses }))} of disputed flows`
            : "blind labels where the two disagree",
        ),
    ),
    ours
      ? [
          panel(
            "Recall by class",
            `on the reference of ${plural(reference.flows, "flow")}, with 95% intervals`,
            byClass(scope, ours, theirs),
          ),
          panel("Confusion matrix", "rows are true classes, columns the candidate's", matrix(ours)),
        ]
      : panel(
          "No reference",
          null,
          muted(
            "Recall by class needs held-out flows: ",
            h("code", `flowsift import FILE --model ${scope.name} --holdout`),
          ),
        ),
  );
}

const range = ({ low, high }) => `${percent(low, 1)} to ${percent(high, 1)}`;

function accuracy(name, { counts }) {
  const found = estimate({ hits: sum(counts.map((row, at) => row[at])), of: sum(counts.flat()) });
  return tile(name, percent(found.value, 1), `95% interval ${range(found)}`);
}

function recall({ classes, counts }, name) {
  const at = classes.indexOf(name);
  return at < 0 ? { hits: 0, of: 0 } : { hits: counts[at][at], of: sum(counts[at]) };
}

function byClass(scope, ours, theirs) {
  const change = (name) => {
    const gain = estimate(recall(ours, name)).value - estimate(recall(theirs, name)).value;
    return gain
      ? h(gain > 0 ? "span.good" : "span.bad", `${points(gain)} pt`)
      : h("span.muted", "none");
  };
  return table(
    "Recall by class",
    [
      ["Class", (name) => scope.chip(name)],
      ["Flows", (name) => whole(recall(ours, name).of), "number"],
      ["Rival", (name) => interval(estimate(recall(theirs, name))), "number"],
      ["Candidate", (name) => interval(estimate(recall(ours, name))), "number"],
      ["Change", change, "number"],
    ],
    ours.classes.filter((name) => recall(ours, name).of),
  );
}

function matrix({ classes, counts }) {
  if (classes.length > MAX_MATRIX)
    return muted(`With ${classes.length} classes it is too large to show. MLflow has it.`);
  const cell = (row, count, right) =>
    h(
      "td.number",
      {
        class: !count && "muted",
        vars: {
          colour: right ? "var(--accent)" : "var(--bad)",
          share: `${count && 6 + 28 * Math.sqrt(count / sum(row))}%`,
        },
      },
      whole(count),
    );
  return scrolling(
    "Confusion matrix",
    h(
      "table.matrix",
      h(
        "thead",
        h(
          "tr",
          h("th", "True class"),
          classes.map((name) => h("th.number", { scope: "col" }, name)),
        ),
      ),
      h(
        "tbody",
        counts.map((row, at) =>
          h(
            "tr",
            h("th", { scope: "row" }, classes[at]),
            row.map((count, column) => cell(row, count, column === at)),
          ),
        ),
      ),
    ),
  );
}
