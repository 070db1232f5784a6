// A run's page, the same in the report and in the viewer.

import { causesPanel } from "./causes.js";
import { comparisonPanel } from "./comparison.js";
import { h } from "./dom.js";
import { gatePanel } from "./gates.js";
import { inputsPanel } from "./inputs.js";
import { pastFailuresPanel } from "./past.js";
import { decisionPanel, reviewPanel } from "./people.js";
import { resultsPanel } from "./results.js";
import { slicesPanel } from "./slices.js";
import { verdictHead } from "./verdict.js";

export function runPage(run, source) {
  const { element: results, narrow } = resultsPanel(run, source);
  const gates = [...run.gates.map((gate) => gatePanel(gate, narrow)), ...run.decisions.map(decisionPanel)];
  const why = [
    run.review && reviewPanel(run.review),
    run.comparison && comparisonPanel(run.comparison, narrow),
    run.pastFailures && pastFailuresPanel(run.pastFailures),
    run.clusters.length > 0 && causesPanel(run, narrow),
  ];
  const columns = [gates, why.filter(Boolean)].filter((panels) => panels.length);
  return [
    verdictHead(run),
    ...run.windows.map(({ dataset, start, end }) => h("p.note", `Dataset ${dataset} has the traces from ${start} to ${end}.`)),
    run.lostBaseline &&
      h("p.notice.wait", `Baseline ${run.lostBaseline} is no longer in the store, so no case is compared.`),
    columns.length > 0 &&
      h(
        ".columns",
        columns.map((panels) => h(".column", panels)),
      ),
    run.slices.length > 0 && slicesPanel(run, narrow),
    results,
    inputsPanel(run),
  ];
}
