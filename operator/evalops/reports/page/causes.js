// Results that did not pass, grouped by cause.

import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { badge, outcomeName, panel, tone } from "./parts.js";

const CAUSES_AT_FIRST = 6;

export function causesPanel({ clusters, moreClusters, counts }, narrow) {
  const all = counts.all - counts.passed;
  const row = ({ id, outcome, cause, results, critical, example }) =>
    h(
      `button.cause.${tone(outcome)}`,
      { onclick: () => narrow({ cluster: id }), "--share": `${(results / all) * 100}%` },
      h("strong", count(results)),
      h("span", h("b.cut", cause), h("span.note.cut", `${example.caseId}: ${example.reason}`)),
      critical > 0 && badge(`${count(critical)} critical`, "bad.solid"),
      outcome !== "failed" && badge(outcomeName(outcome), tone(outcome)),
    );
  const rest = clusters.slice(CAUSES_AT_FIRST);
  return panel(
    "Why results did not pass",
    moreClusters
      ? `the first ${clusters.length} of ${count(clusters.length + moreClusters)} causes`
      : plural(clusters.length, "cause"),
    clusters.slice(0, CAUSES_AT_FIRST).map(row),
    rest.length > 0 && h("details.more", h("summary", `${rest.length} more`), rest.map(row)),
  );
}
