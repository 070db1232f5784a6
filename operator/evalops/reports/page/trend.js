// A task's pass rate from run to run.

import { runLink } from "./api.js";
import { h, svg } from "./dom.js";
import { moment, percent } from "./format.js";
import { tone } from "./parts.js";

// `runs` come newest first.
const measured = (runs) => runs.filter((run) => run.passRate).reverse();
const across = (index, all, from, to) => (all > 1 ? from + ((to - from) * index) / (all - 1) : (from + to) / 2);

export function trendChart(runs) {
  const shown = measured(runs);
  if (!shown.length) return h("p.empty", "No run of this task has ended yet.");
  const [width, height, left, top, bottom] = [1100, 260, 56, 16, 224];
  const floor = Math.min(0.9, Math.floor(Math.min(...shown.map((run) => run.passRate.low)) * 10) / 10);
  const x = (index) => across(index, shown.length, left + 24, width - 24);
  const y = (rate) => bottom - ((rate - floor) / (1 - floor)) * (bottom - top);
  const along = (end) => shown.map((run, index) => `${x(index)},${y(run.passRate[end])}`);
  const grid = [0, 1, 2, 3, 4].map((step) => floor + ((1 - floor) * step) / 4);
  const dot = (run, index) =>
    svg(
      "a",
      { href: runLink(run.uid) },
      svg("title", `${run.name}: ${run.headline}, ${percent(run.passRate.value)}, ${moment(run.startedAt)}`),
      svg(`circle.${tone(run.standing)}`, { cx: x(index), cy: y(run.passRate.value), r: shown.length > 60 ? 3 : 6 }),
    );
  return svg(
    "svg.trend",
    { viewBox: `0 0 ${width} ${height}`, "aria-label": "Pass rate by run" },
    grid.map((rate) => [
      svg("line", { x1: left, x2: width, y1: y(rate), y2: y(rate) }),
      svg("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, percent(rate)),
    ]),
    svg("polygon", { points: [...along("high"), ...along("low").reverse()].join(" ") }),
    svg("polyline", { points: along("value").join(" ") }),
    shown.map(dot),
    svg("text", { x: left, y: height - 10 }, moment(shown[0].startedAt)),
    shown.length > 1 && svg("text", { x: width, y: height - 10, "text-anchor": "end" }, moment(shown.at(-1).startedAt)),
  );
}

export function sparkline(runs) {
  const shown = measured(runs).slice(-30);
  const rates = shown.map((run) => run.passRate.value);
  const [low, high] = [Math.min(...rates) - 0.02, Math.max(...rates) + 0.02];
  const places = rates.map((rate, index) => [
    across(index, rates.length, 4, 236),
    40 - ((rate - low) / (high - low)) * 36,
  ]);
  return svg(
    "svg.trend",
    { viewBox: "0 0 240 44", "aria-hidden": true },
    svg("polyline", { points: places.join(" ") }),
    places.map(([cx, cy], index) => svg(`circle.${tone(shown[index].standing)}`, { cx, cy, r: 4 })),
  );
}
