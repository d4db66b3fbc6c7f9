// The flow under review: who talked to whom and when, why it was chosen, and what it stands for.

import { h } from "../dom.js";
import { plural, protocolName, REASONS, when } from "../format.js";
import { tag } from "../parts/blocks.js";
import { route, siemLink } from "../parts/flow.js";

export function subject(scope, { review, evidence }, blind) {
  const { flow, reason } = review;
  const { protocol, time, source } = flow.endpoints;
  const group = evidence?.group ?? { flows: review.count, hosts: 0, reviews: [] };
  const from =
    group.hosts > 0 &&
    ` from ${group.flows > group.hosts ? "at least " : ""}${plural(group.hosts, "host")}`;
  const spread = group.reviews.length > 1 && `, in ${plural(group.reviews.length, "review")}`;
  // Being chosen as an attack would give the suggestion away.
  const why =
    blind && !review.blind
      ? [tag("blind", "accent"), h("span", "The model's opinion is hidden")]
      : [tag(reason, "accent"), h("span", REASONS.get(reason))];
  return h(
    "section.panel.subject",
    { "data-review": review.id },
    h(
      "div.grow",
      h("h1", route(flow)),
      h(
        "p.row.facts",
        h("span.row", why),
        reason === "signature" && h("b", flow.context.signature),
        protocol && h("span.muted", protocolName(protocol)),
        time && h("span.muted", when(time)),
        h("span.muted", `Stands for ${plural(group.flows, "flow")}`, from, spread),
      ),
    ),
    source && h("a.button", { href: scope.link("labels", { address: source }) }, "Host's labels"),
    siemLink(scope, flow),
  );
}
