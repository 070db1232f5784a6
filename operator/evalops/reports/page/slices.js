// Pass rates by risk, scenario, tag and whatever a rule slices by.

import { h } from "./dom.js";
import { count, percent, points } from "./format.js";
import { gauge } from "./gauge.js";
import { note, panel } from "./parts.js";

export function slicesPanel(run, narrow) {
  const legend = [
    h("span.key.now", "pass rate, with 95% interval"),
    run.comparison && h("span.key.then", "baseline"),
  ];
  return panel("Slices", legend, h(".charts", run.slices.map((chart) => sliceChart(chart, narrow))));
}

function sliceChart({ by, slices, count: all }, narrow) {
  const row = ({ name, passed, results, passRate, low, high, baselinePassRate: before, change }) => {
    const label = `${count(passed)} of ${count(results)} passed; 95% interval ${percent(low)} to ${percent(high)}`;
    return h(
      "button.slice",
      { onclick: () => narrow({ by, slice: name }), title: label },
      h("span.cut", name),
      gauge({ value: passRate, low, high, before, label, colour: change < 0 ? "bad" : "accent" }),
      h("span.number", percent(passRate)),
      change != null && h(`span.number.${change < 0 ? "bad" : change > 0 ? "good" : "note"}`, points(change)),
    );
  };
  const partial = all > slices.length && note(`The worst ${slices.length} of ${count(all)}.`);
  return h(".chart", h("h3", `By ${by}`), slices.map(row), partial);
}
