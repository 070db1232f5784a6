// How a run differs from its baseline: in its results, and in what went in.

import { h } from "./dom.js";
import { count, percent, plural } from "./format.js";
import { badge, note, panel } from "./parts.js";

const GRADES = { critical: "bad", material: "bad", local: "wait", none: "good" };

export function comparisonPanel(comparison, narrow) {
  const { baseline, grade, changes } = comparison;
  const moved = (group, words, colour) => {
    const cases = comparison[group].count;
    const onclick = () => narrow({ group });
    return h("button.moved", { onclick }, h(`strong.${cases ? colour : ""}`, count(cases)), words);
  };
  const rates = () => `${percent(comparison.baselinePassRate)} → ${percent(comparison.passRate)}`;
  return panel(
    ["Against ", h("span.subject", baseline)],
    grade ? badge(grade === "none" ? "no regression" : `${grade} regression`, GRADES[grade]) : "no case in common",
    h(
      ".movement",
      moved("newlyFailing", "newly failing", "bad"),
      moved("newlyFixed", "fixed", "good"),
      grade && h(".moved", h("strong", rates()), `on ${plural(comparison.paired, "paired case")}`),
    ),
    h(
      ".body",
      h("h3", "What changed"),
      changes.length ? h("ul.changes", changes.map(changeItem)) : note("The inputs are the same."),
      caveatsOf(comparison).map((caveat) => caveat && note(caveat)),
    ),
  );
}

const changeItem = ({ what, before, after }) =>
  h("li", h("b", what), before != null && h("del", before), after != null && h("ins", after));

function caveatsOf({ unknown, unpaired, lacking, changes, pinned }) {
  return [
    unknown > 0 && `${plural(unknown, "case")} errored in a run; the change takes each at its worst.`,
    unpaired + lacking > 0 && `Not compared: ${plural(unpaired, "new case")}, and ${count(lacking)} now absent.`,
    changes.some(({ what }) => what.startsWith("evaluators.")) &&
      "The evaluators differ, so the runs were not judged alike.",
    !pinned && "This is not the run's own baseline, so it has no bearing on the verdict.",
  ];
}
