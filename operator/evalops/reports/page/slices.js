// Pass rates by risk, scenario, tag and whatever a rule slices by.

import { h } from "./dom.js";
import { count, percent, points } from "./format.js";
import { gauge } from "./gauge.js";
import { note, panel } from "./parts.js";

export function slicesPanel(run, narrow) {
  const ends = run.slices.flatMap(({ slices }) => slices.flatMap((each) => [each.low, each.baselinePassRate ?? 1]));
  const tenths = Math.min(9, Math.floor(Math.min(...ends) * 10));
  const legend = [
    h("span.key.now", "pass rate, with 95% interval"),
    run.comparison && h("span.key.then", "baseline"),
    h("span", `lines run from ${tenths * 10}% to 100%`),
  ];
  return panel(
    "Slices",
    legend,
    h(
      ".charts",
      run.slices.map((chart) => sliceChart(chart, [tenths / 10, 1], narrow)),
    ),
  );
}

function sliceChart({ by, slices, count: all }, domain, narrow) {
  const row = ({ name, passed, results, passRate, low, high, baselinePassRate: before, change }) => {
    const label = `${count(passed)} of ${count(results)} passed; 95% interval ${percent(low)} to ${percent(high)}`;
    return h(
      "button.slice",
      { onclick: () => narrow({ by, slice: name }), title: label },
      h("span.cut", name),
      gauge({ value: passRate, low, high, before, domain, label, colour: change < 0 ? "bad" : "accent" }),
      h("span.number", percent(passRate)),
      change != null && h(`span.number.${change < 0 ? "bad" : change > 0 ? "good" : "note"}`, points(change)),
    );
  };
  const partial = all > slices.length && note(`The worst ${slices.length} of ${count(all)}.`);
  return h(".chart", h("h3", `By ${by}`), slices.map(row), partial);
}
