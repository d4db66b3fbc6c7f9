// Flows to compare with: the nearest labelled ones, and the others of the same host.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { muted, panel, table } from "../parts/blocks.js";
import { route, showFlow } from "../parts/flow.js";

export function similar(scope, card) {
  const distance = ["Distance", (item) => item.distance.toFixed(2), "number"];
  const none = "Nothing is labelled yet.";
  return panel("Similar labelled flows", null, listed(scope, card, "similar", none, distance));
}

export function ofHost(scope, card) {
  const { source } = card.review.flow.endpoints;
  const none = "No other flow of this host is stored.";
  return (
    source && panel("This host's other flows", h("bdi", source), listed(scope, card, "host", none))
  );
}

function listed(scope, { evidence, failure }, key, none, ...more) {
  if (!evidence) return muted(failure ? sentence(failure) : "Loading…");
  if (!evidence[key].length) return muted(none);
  const brief = (flow) => ({ ...flow, endpoints: { ...flow.endpoints, source_port: null } });
  return table(
    `Flows: ${key}`,
    [
      ["Label", ({ label }) => (label ? scope.chip(label) : h("span.muted", "unlabelled"))],
      [
        "Flow",
        ({ flow }) =>
          h("button.plain.mono", { onclick: () => showFlow(scope, flow) }, route(brief(flow))),
      ],
      ...more,
    ],
    evidence[key],
  );
}
