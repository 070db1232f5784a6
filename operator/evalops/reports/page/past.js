// What has become of the failures that were promoted to cases.

import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, note, panel } from "./parts.js";

const PAST_FAILURES_AT_FIRST = 6;

export function pastFailuresPanel({ counts, cases, more }) {
  const tones = { "came back": "bad.solid", "still failing": "bad", unknown: "wait" };
  const row = ({ standing, dataset, caseId, input, reason, lastPassedIn }) => [
    h("p", badge(standing, tones[standing]), ` ${dataset}/${caseId}: ${input}`),
    reason && note(reason, lastPassedIn && ` (it passed in ${lastPassedIn})`),
  ];
  const rest = cases.slice(PAST_FAILURES_AT_FIRST);
  const tally = Object.entries(counts).map(([standing, number]) => `${count(number)} ${standing}`);
  return panel(
    "Past failures",
    tally.join(", "),
    h(".body", cases.slice(0, PAST_FAILURES_AT_FIRST).map(row)),
    rest.length > 0 &&
      h(
        "details.more",
        h("summary", `${count(rest.length + more)} more`),
        h(".body", rest.map(row), more > 0 && note("evalops dataset failures lists them all.")),
      ),
  );
}
