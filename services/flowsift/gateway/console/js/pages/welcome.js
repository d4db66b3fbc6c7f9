// What a system without a model shows.

import { get } from "../api.js";
import { h } from "../dom.js";
import { command, empty } from "../parts/blocks.js";

export function welcome(scope) {
  scope.every(2, async () => (await get("/models")).items.length && location.reload());
  return h(
    "div.stack",
    h("h1", "Welcome"),
    empty(
      "There is no model yet",
      "Point a probe at a sensor's log. That creates the model, and its first reviews appear here.",
      command("flowsift probe conn.log --model edge --follow"),
      "If you have labelled flows, start from those.",
      command("flowsift import labelled.csv --model edge\nflowsift train --model edge"),
      "Or look around first, on synthetic traffic.",
      command("flowsift demo"),
    ),
  );
}
