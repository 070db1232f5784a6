// What a run pinned, and how each evaluator judged.

import { h } from "./dom.js";
import { count, figure } from "./format.js";
import { panel } from "./parts.js";

export function inputsPanel({ pins, evaluators, uid }) {
  const tally = (name) => {
    const found = evaluators.find((evaluator) => evaluator.name === name);
    if (!found) return "";
    const outcomes = ["passed", "failed", "errored"].map((outcome) => `${count(found[outcome])} ${outcome}`);
    return [...outcomes, ...Object.entries(found.metrics).map(([metric, mean]) => `${metric} ${figure(mean)}`)].join(
      " · ",
    );
  };
  const row = ({ kind, name, version, digest }) =>
    h(
      "tr",
      h("td.note", kind),
      h("td", h("b", name), version && `@${version}`),
      h("td", kind === "Evaluator" && tally(name)),
      h("td.note.number", h("code", { title: digest }, digest.slice(0, 19))),
    );
  return panel("Pinned inputs", h("code", uid), h(".scroll", h("table", h("tbody", pins.map(row)))));
}
