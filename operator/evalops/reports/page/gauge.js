// A figure on a line, with its interval, its limits and the baseline's figure.

import { h } from "./dom.js";

// `least` and `most` shade what a rule does not allow. The line runs over `domain`.
export function gauge({ value, low, high, before, least, most, domain = [0, 1], colour = "accent", label }) {
  const [start, end] = domain;
  const place = (number) => `${Math.min(100, Math.max(0, ((number - start) / (end - start)) * 100))}%`;
  const span = (kind, from, to) => h(`i.${kind}`, { "--from": place(from), "--to": place(to) });
  return h(
    `.gauge.${colour}`,
    { role: "img", "aria-label": label, title: label },
    least != null && span("below", start, least),
    most != null && span("above", most, end),
    low != null && span("interval", low, high),
    before != null && span("before", before, before),
    span("value", value, value),
  );
}

// A domain that holds all the numbers, with a margin.
export function domainOf(numbers) {
  const known = numbers.filter((number) => number != null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const margin = (high - low || Math.abs(high) || 1) * 0.18;
  return [low - margin, high + margin];
}
