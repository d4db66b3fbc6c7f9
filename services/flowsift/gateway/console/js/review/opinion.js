// What the model thinks of a flow, and why.

import { h } from "../dom.js";
import { percent, points, sentence, short, spaced, value } from "../format.js";
import { bar, meters, muted, panel, tag } from "../parts/blocks.js";

const SHOWN_CLASSES = 5;
const RANGES = "Bars span the middle 90% of a class. The line is this flow.";

export function suggestion(scope, { review, evidence }) {
  const { label, probabilities, version } = review.suggestion;
  const ranked = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  return panel(
    "Suggestion",
    `version ${version}`,
    h("p.row.verdict", scope.chip(label), percent(probabilities[label])),
    meters(
      ranked
        .slice(0, SHOWN_CLASSES)
        .map(([name, share]) => [h("bdi", name), share, percent(share), scope.colour(name)]),
    ),
    evidence?.votes.length > 1 && votes(scope, evidence.votes),
  );
}

function votes(scope, members) {
  const agreed = members.every((vote) => vote.label === members[0].label);
  return h(
    "div.stack.votes",
    h("div.row", h("h3.grow", "Members"), agreed ? tag("agree") : tag("disagree", "warn")),
    h(
      "div.meters",
      members.map((vote) => [
        h("span.muted.clip", { title: `Weight ${percent(vote.weight)}` }, spaced(vote.member)),
        scope.chip(vote.label),
        h("span.number", percent(vote.probability)),
      ]),
    ),
  );
}

export function reasons(scope, { review, evidence, failure }) {
  const { label } = review.suggestion;
  const influences = evidence?.influences ?? [];
  const problem = failure ?? evidence?.problem;
  const strongest = Math.max(...influences.map(({ effect }) => Math.abs(effect)));
  const rows = influences.map(({ feature, effect, usual }) => {
    const own = review.flow.features[feature];
    const isCategory = scope.model.features[feature] === "category";
    return h(
      "div.influence",
      h(
        "div.row",
        named(feature, own),
        bar(Math.abs(effect) / strongest, effect > 0 ? scope.colour(label) : "var(--edge)"),
        h("span.effect", points(effect, 0), h("span.muted", " pt")),
      ),
      h("div.ranges", isCategory ? shares(scope, usual) : ranges(scope, feature, own, usual)),
    );
  });
  const none = problem
    ? sentence(problem)
    : evidence
      ? "No feature stands out."
      : "Asking the model…";
  return panel(
    "Why",
    ["points for or against ", h("bdi", label)],
    rows,
    rows.length ? h("small.muted", RANGES) : muted(none),
  );
}

/** Where the flow stands among the labelled ones, with no word from the model. */
export function profile(scope, { review, evidence }) {
  if (!evidence?.profile.length) return null;
  return panel(
    "Usual ranges",
    RANGES,
    h(
      "div.profile",
      evidence.profile.map(({ feature, usual }) => {
        const own = review.flow.features[feature];
        return h(
          "div.influence",
          named(feature, own),
          h("div.ranges", ranges(scope, feature, own, usual)),
        );
      }),
    ),
  );
}

const named = (feature, own) =>
  h("span.grow.clip", h("bdi", feature), " ", h("b.mono", value(own, feature)));

function shares(scope, usual) {
  return usual.map(({ label, share }) => [
    h("bdi.clip", label),
    bar(share ?? 0, scope.colour(label)),
    h("span.number", share === null ? "no labels" : `${percent(share)} have it`),
  ]);
}

function ranges(scope, feature, own, usual) {
  const known = usual.filter(({ low }) => low !== null);
  const marks = [...known.flatMap(({ low, high }) => [low, high]), own].filter(Number.isFinite);
  // Sizes and times span many orders of magnitude, so the scale is logarithmic away from zero.
  const unit = Math.min(...marks.filter(Boolean).map(Math.abs), 1);
  const [least, most] = [Math.min(...marks), Math.max(...marks)].map((mark) =>
    Math.asinh(mark / unit),
  );
  const at = (mark) => `${1 + (97 * (Math.asinh(mark / unit) - least)) / (most - least || 1)}%`;
  return known.map(({ label, low, high }) => [
    h("bdi.clip", label),
    h("span.track", {
      vars: {
        from: at(low),
        to: at(high),
        at: Number.isFinite(own) ? at(own) : "-999em",
        colour: scope.colour(label),
      },
    }),
    h(
      "span.number",
      low === high ? short(low, feature) : `${short(low, feature)} – ${short(high, feature)}`,
    ),
  ]);
}
