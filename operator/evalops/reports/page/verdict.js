// The head of a run's page: its verdict and its main figures.

import { h } from "./dom.js";
import { count, figure, moment, percent, plural, points, seconds } from "./format.js";
import { mark, pairs, tone } from "./parts.js";

export function verdictHead(run) {
  const target = [run.target.kind, run.target.name].filter(Boolean).join(" ");
  return h(
    `section.verdict.${tone(run.standing)}`,
    h(
      ".statement",
      mark(run.standing),
      h(
        "",
        h("h1", h("span.headline", run.headline), " ", h("span.subject", run.name)),
        h("p.explanation", run.explanation),
        h("p.facts", h("time", moment(run.startedAt)), pairs({ target }), pairs(run.components), pairs(run.labels)),
      ),
    ),
    run.summary && h(".tiles", tilesOf(run)),
  );
}

const tile = (name, value, detail, colour = "") =>
  h(".tile", h("span.name", name), h(`strong.${colour}`, value), h("span.note", detail));

function tilesOf({ summary, comparison }) {
  const { passRate, metrics, criticalFailures } = summary;
  const drop = comparison?.drop;
  const hardest = Object.keys(metrics).findLast((name) => name.startsWith("pass^"));
  const repeated = summary.results === summary.cases ? "" : ` of ${plural(summary.cases, "case")}`;
  const tokens = metrics.inputTokens + metrics.outputTokens;
  return [
    tile("Pass rate", percent(passRate.value), `95% interval ${percent(passRate.low)} to ${percent(passRate.high)}`),
    drop &&
      tile(
        "Against the baseline",
        `${points(-drop.value)} points`,
        `95% interval ${points(-drop.high)} to ${points(-drop.low)}`,
        drop.low > 0 ? "bad" : drop.high < 0 ? "good" : "",
      ),
    tile(
      "Failed",
      count(summary.failed),
      `in ${plural(summary.results, "result")}${repeated}; ${count(summary.errored)} errored`,
    ),
    tile("Critical failures", count(criticalFailures), "any one blocks every gate", criticalFailures ? "bad" : ""),
    hardest && tile(hardest, percent(metrics[hardest]), "passed every trial"),
    "latencyP95" in metrics && tile("Latency, p95", seconds(metrics.latencyP95), `p50 ${seconds(metrics.latencyP50)}`),
    "cost" in metrics && tile("Cost", figure(metrics.cost), Number.isNaN(tokens) ? "" : plural(tokens, "token")),
  ];
}
