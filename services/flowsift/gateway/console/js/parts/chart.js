// Shares against labels spent, as lines with their intervals.

import { h, svg } from "../dom.js";
import { percent, whole } from "../format.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [580, 200, 40, 20, 8, 22];

/** Each series has a `name`, a `colour` and `points` of `{x, value, low, high}`. */
export function chart(title, series) {
  const xs = series.flatMap((each) => each.points.map((point) => point.x));
  const step = niceStep(Math.max(...xs, 4) / 4);
  const ticks = Array.from(
    { length: Math.ceil(Math.max(...xs, 4) / step) + 1 },
    (_, n) => n * step,
  );
  const x = (labels) => LEFT + (labels / ticks.at(-1)) * (WIDTH - LEFT - RIGHT);
  const y = (share) => TOP + (1 - share) * (HEIGHT - TOP - BOTTOM);
  const path = (points, key) => points.map((point) => `${x(point.x)},${y(point[key])}`).join(" ");
  const grid = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(share), y2: y(share) }),
    svg("text", { x: LEFT - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
  ]);
  const axis = ticks.map((labels) =>
    svg("text", { x: x(labels), y: HEIGHT - 4, "text-anchor": "middle" }, whole(labels)),
  );
  const lines = series.map(({ name, colour, points }) =>
    svg(
      "g",
      { vars: { colour } },
      svg("polygon", { points: `${path(points, "high")} ${path(points.toReversed(), "low")}` }),
      svg("polyline", { points: path(points, "value") }),
      points.map((point) =>
        svg(
          "circle",
          { cx: x(point.x), cy: y(point.value), r: 2.5 },
          svg("title", `${name}: ${percent(point.value, 1)} after ${whole(point.x)} labels`),
        ),
      ),
    ),
  );
  const spoken = series.map(
    ({ name, points: [first, ...rest] }) =>
      `${name} went from ${[first, rest.at(-1) ?? first]
        .map((point) => `${percent(point.value)} at ${whole(point.x)} labels`)
        .join(" to ")}`,
  );
  const described = { role: "img", "aria-label": `${title}: ${spoken.join("; ")}` };
  return h(
    "figure",
    svg("svg.chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, ...described }, grid, axis, lines),
  );
}

function niceStep(rough) {
  const size = 10 ** Math.floor(Math.log10(rough));
  return size * [1, 2, 5, 10].find((factor) => factor * size >= rough);
}
