// A flow in words: its two ends, its values, and the link to it in the SIEM.

import { h } from "../dom.js";
import { instant, protocolName, value, when } from "../format.js";
import { pairs } from "./blocks.js";
import { dialog } from "./forms.js";

const SIEM_MARGIN_MS = 15 * 60_000;

function end(address, port) {
  return [
    h("bdi", address?.includes(":") && port ? `[${address}]` : (address ?? "?")),
    port ? h("span.muted", ":", h("bdi", port)) : null,
  ];
}

/** Who talked to whom. Flows without addresses go by their number. */
export function route({ id, endpoints: e }) {
  if (!e.source && !e.destination) return `Flow ${id}`;
  return [
    end(e.source, e.source_port),
    h("span.muted", { "aria-hidden": "true" }, " → "),
    h("span.unseen", " to "),
    end(e.destination, e.destination_port),
  ];
}

export function values(flow) {
  return pairs(Object.entries(flow.features).map(([name, each]) => [name, value(each, name)]));
}

export function context(flow) {
  const shown = new Set(Object.values(flow.endpoints));
  const entries = [...Object.entries(flow.context), ["id", flow.external_id]];
  return pairs(entries.filter(([, text]) => text && !shown.has(text)));
}

export function siemLink(scope, flow) {
  const template = scope.model.settings.siem_link;
  if (!/^https?:\/\//.test(template)) return null;
  const time = instant(flow.endpoints.time);
  const near = (margin) => new Date((time?.getTime() ?? Date.now()) + margin).toISOString();
  const known = new Map(Object.entries({ ...flow.endpoints, id: flow.external_id }));
  known.set("from", near(-SIEM_MARGIN_MS)).set("to", near(SIEM_MARGIN_MS));
  if (time) known.set("time", time.toISOString());
  const href = template.replace(/\{(\w+)\}/g, (whole, name) =>
    known.has(name) ? inert(known.get(name) ?? "") : whole,
  );
  return h("a.button", { href, target: "_blank", rel: "noopener noreferrer" }, "Open in SIEM");
}

// A flow's text is not ours, and the SIEM decodes it into a query: keep only what an address,
// a time or an id needs.
const inert = (text) => encodeURIComponent(text.replace(/[^\w.:+=/-]/g, "_"));

/** All that is stored of a flow. */
export function showFlow(scope, flow) {
  dialog(
    { title: `Flow ${flow.id}`, wide: true },
    h(
      "p.row",
      h("span.mono.grow", route(flow)),
      h("span.muted", when(flow.endpoints.time)),
      siemLink(scope, flow),
    ),
    values(flow),
    context(flow),
  );
}

/** The columns that every table of flows starts with. */
export function flowColumns(scope, items) {
  const has = (role) => items.some((item) => item.flow.endpoints[role]);
  return [
    [
      "Flow",
      ({ flow }) => h("button.plain.mono", { onclick: () => showFlow(scope, flow) }, route(flow)),
    ],
    has("protocol") && ["Protocol", ({ flow }) => protocolName(flow.endpoints.protocol)],
    has("time") && ["Seen", ({ flow }) => h("span.muted", when(flow.endpoints.time))],
  ];
}
