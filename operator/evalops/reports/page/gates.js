// Each gate's objections and rules.

import { h } from "./dom.js";
import { figure } from "./format.js";
import { domainOf, gauge } from "./gauge.js";
import { badge, mark, note, outcomeName, panel, tone } from "./parts.js";

const finding = (outcome, name, message, ...rest) =>
  h("li.rule", mark(outcome), h("", h("b", name), note(message)), rest);

export function gatePanel(gate, narrow) {
  const objections = gate.objections.map(({ outcome, reason, message }) =>
    finding(
      outcome,
      reason.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`),
      message,
      reason === "CriticalFailures" && h("button.link", { onclick: () => narrow({ group: "critical" }) }, "Show them"),
    ),
  );
  const rules = gate.rules.map((rule) => finding(rule.outcome, rule.name, rule.message, ruleGauge(rule)));
  const outcome = badge(outcomeName(gate.outcome), tone(gate.outcome));
  return panel(["Gate ", h("span.subject", gate.gate)], outcome, h("ul.rows", objections, rules));
}

function ruleGauge({ spec, interval, outcome, ...figures }) {
  const level = spec.min != null || spec.max != null;
  const value = level ? figures.value : figures.drop;
  if (value == null) return null;
  const [least, most] = level ? [spec.min, spec.max] : [null, spec.maxDrop];
  const { low, high } = interval ?? {};
  const label = interval ? `95%: ${figure(low)} to ${figure(high)}` : "";
  const allowed = [least != null && `≥ ${least}`, most != null && `≤ ${most}`].filter(Boolean);
  const domain = domainOf([value, low, high, least, most]);
  return h(
    ".measure",
    gauge({ value, low, high, least, most, domain, colour: tone(outcome), label: `${figure(value)} ${label}` }),
    h("p.note", h("span", h("b", figure(value)), " ", label), h("span", allowed.join(", "))),
  );
}
