// The small pieces that every view is made of.

import { h, svg } from "./dom.js";

const TICK = "M4.8 8.3l2.2 2.2 4.2-4.6";
const CROSS = "M5.5 5.5l5 5M10.5 5.5l-5 5";
const BANG = "M8 4.6v4M8 11.3v.1";
const PAUSE = "M6.4 5.4v5.2M9.6 5.4v5.2";
const DASH = "M5 8h6";
// Each outcome has a shape as well as a colour.
const LOOKS = {
  passed: ["good", TICK, "Passed"],
  failed: ["bad", CROSS, "Failed"],
  blocked: ["bad", CROSS, "Blocked"],
  error: ["unknown", BANG, "Error"],
  warning: ["wait", BANG, "Warning"],
  approvalRequired: ["wait", PAUSE, "Approval required"],
  needsReview: ["wait", PAUSE, "Needs review"],
  reviewing: ["wait", PAUSE, "In review"],
  approved: ["wait", TICK, "Approved"],
  noGate: ["plain", DASH, "No gate"],
  unfinished: ["plain", PAUSE, "Not finished"],
};
const lookOf = (outcome) => LOOKS[outcome] ?? ["plain", DASH, outcome];

export const tone = (outcome) => lookOf(outcome)[0];
export const outcomeName = (outcome) => lookOf(outcome)[2];

export function mark(outcome) {
  const [colour, path, name] = lookOf(outcome);
  const attributes = { viewBox: "0 0 16 16", role: "img", "aria-label": name };
  return svg(`svg.mark.${colour}`, attributes, svg("circle", { cx: 8, cy: 8, r: 8 }), svg("path", { d: path }));
}

export const badge = (text, colour = "plain") => h(`span.badge.${colour}`, text);
export const note = (...text) => h("p.note", text);
export const problem = (error) => h("p.notice.bad", { role: "alert" }, error.message);

export const panel = (title, aside, ...body) =>
  h("section.panel", h("header", h("h2", title), h(".aside", aside)), body);

export const pairs = (entries) =>
  Object.entries(entries).map(([name, value]) => h("span.pair", h("span", name), h("b", value)));

export function resultBadges(line) {
  return [
    line.critical && badge("critical", "bad.solid"),
    line.change === "newlyFailing" && badge("newly failing", "bad"),
    line.change === "newlyFixed" && badge("fixed", "good"),
  ];
}

export function topBar(...items) {
  const toggle = () => {
    const root = document.documentElement;
    const dark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  };
  const halves = [svg("circle", { cx: 8, cy: 8, r: 6 }), svg("path", { d: "M8 2a6 6 0 0 1 0 12z" })];
  const icon = svg("svg", { viewBox: "0 0 16 16" }, halves);
  const theme = h("button.theme", { onclick: toggle, "aria-label": "Switch between light and dark" }, icon);
  return h("header.top", h("nav", h("span.brand", "evalops"), items, theme));
}
