// A trace, shown whole or one step at a time.

import { fill, h } from "./dom.js";
import { plural } from "./format.js";

const STEP_VERBS = { call: "calls", result: "returns" };
const FOLDED_FROM = 600;

function stepItem([kind, title, text]) {
  const head = kind in STEP_VERBS ? [h("span.note", `${STEP_VERBS[kind]} `), h("code", title)] : title;
  const folded = text?.length > FOLDED_FROM && kind !== "user" && kind !== "assistant";
  const body = text != null && h("pre", { dir: "auto" }, text);
  const content = folded ? h("details", h("summary", plural(text.length, "character")), body) : body;
  return h(`li.step.${kind}`, h("h4", head), content);
}

export function replay(title, steps) {
  const items = steps.map(stepItem);
  const list = h("ol.steps", items);
  const place = h("span.note", { role: "status" });
  let current = null; // null shows every step
  const go = (step) => {
    current = step == null ? null : Math.max(0, Math.min(items.length - 1, step));
    items.forEach((item, index) => {
      item.hidden = current != null && index > current;
      item.classList.toggle("current", index === current);
    });
    fill(place, current == null ? plural(items.length, "step") : `Step ${current + 1} of ${items.length}`);
    fill(toggle, current == null ? "Replay" : "Show all");
    items[current]?.querySelector("details")?.setAttribute("open", "");
    items[current]?.scrollIntoView({ block: "nearest" });
  };
  const back = () => go((current ?? items.length) - 1);
  const on = () => go((current ?? -1) + 1);
  const toggle = h("button.control", { onclick: () => go(current == null ? 0 : null) });
  const controls = [
    toggle,
    h("button.control", { onclick: back, "aria-label": "Previous step" }, "←"),
    h("button.control", { onclick: on, "aria-label": "Next step" }, "→"),
  ];
  const onkeydown = (event) => ({ ArrowLeft: back, ArrowRight: on })[event.key]?.();
  go(null);
  return h(".replay", { onkeydown, tabindex: -1 }, h("header", h("h3", title), place, controls), list);
}
