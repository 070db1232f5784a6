// One result, beside the baseline's.

import { h } from "./dom.js";
import { seconds } from "./format.js";
import { mark, note, pairs, resultBadges, tone } from "./parts.js";
import { replay } from "./replay.js";

export const field = (name, text) =>
  text != null && h(".field", h("h3", name), h(/^[[{]/.test(text) ? "pre.data" : "pre", { dir: "auto" }, text));
export const foldedField = (name, text) =>
  text != null && h("details.field", h("summary", name), h("pre", text));

export function resultDetail(result, run) {
  const { now, before } = result;
  const facts = { dataset: now.dataset, risk: now.risk, scenario: now.scenario, trial: now.trial || null };
  const known = Object.fromEntries(Object.entries(facts).filter(([, value]) => value != null));
  const sides = before
    ? [
        ["This run", now],
        [`Baseline ${run.comparison.baseline}`, before],
      ]
    : [["Answer", now]];
  return [
    h("header", h("h2", mark(result.outcome), h("span", result.caseId), resultBadges(result))),
    h(
      "p.facts",
      pairs(known),
      now.tags.map((tag) => pairs({ tag })),
    ),
    (now.shortened || before?.shortened) &&
      h("p.notice.plain", "Long parts are cut short here. `evalops results` has them whole."),
    h(".sides", field("Input", now.input), field("Expected", now.expected)),
    before && before.input !== now.input && foldedField("The baseline had another input", before.input),
    before && before.expected !== now.expected && foldedField("The baseline expected something else", before.expected),
    h(
      ".sides",
      sides.map(([title, side]) => answerSide(title, side)),
    ),
    h(
      ".sides",
      sides.map(([, side], index) => side.steps.length > 0 && replay(index ? "Baseline" : "Trace", side.steps)),
    ),
    foldedField("Context", now.context),
    foldedField("Metadata", now.metadata),
    foldedField("Usage", now.usage),
  ];
}

function answerSide(title, side) {
  const evaluation = ({ evaluator, outcome, notes, reason, evidence }) =>
    h(
      "li",
      mark(outcome),
      h(
        "",
        h("b", evaluator),
        " ",
        h("span.note", notes),
        reason && h("p.reason", reason),
        foldedField("Evidence", evidence),
      ),
    );
  return h(
    `.answer.${tone(side.outcome)}`,
    h("header", h("h3.cut", title), side.latency != null && h("span.note", seconds(side.latency))),
    side.output ? h("pre.output", { dir: "auto" }, side.output) : note(side.error ?? "No text."),
    h("ul.evaluations", side.evaluations.map(evaluation)),
  );
}
