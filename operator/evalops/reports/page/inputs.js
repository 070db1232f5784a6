// What a run pinned, and how each evaluator judged.

import { h } from "./dom.js";
import { count, figure } from "./format.js";
import { pairs, panel } from "./parts.js";

const creator = (user) => (user ? { "created by": user } : {});

export function inputsPanel({ pins, evaluators, uid, createdBy }) {
  const tally = (name) => {
    const found = evaluators.find((evaluator) => evaluator.name === name);
    if (!found) return "";
    const outcomes = ["passed", "failed", "errored"].map((outcome) => `${count(found[outcome])} ${outcome}`);
    return [...outcomes, ...Object.entries(found.metrics).map(([metric, mean]) => `${metric} ${figure(mean)}`)].join(
      " · ",
    );
  };
  const row = ({ kind, name, version, digest, card, createdBy }) =>
    h(
      "tr",
      h("td.note", kind),
      h("td", h("b", name), version && `@${version}`),
      h("td", kind === "Evaluator" && tally(name), h("p.facts", pairs({ ...card, ...creator(createdBy) }))),
      h("td.note.number", h("code", { title: digest }, digest.slice(0, 19))),
    );
  const aside = [pairs(creator(createdBy)), h("code", uid)];
  return panel("Pinned inputs", aside, h(".scroll", h("table", h("tbody", pins.map(row)))));
}
