// The review queue. Labels are drafts in this browser until they are submitted, and final from then on.

import { ask, runLink, send } from "./api.js";
import { field, foldedField } from "./detail.js";
import { fill, h, latestOnly } from "./dom.js";
import { count, plural } from "./format.js";
import { badge, mark, note, pairs, problem } from "./parts.js";
import { replay } from "./replay.js";

const QUEUE_WINDOW = 200;
const QUEUE_KEYS = { p: "pass", f: "fail", r: "reason", u: "undo", j: "next", k: "previous", s: "submit" };

export function queuePage(queue, said) {
  const { items, uid } = queue;
  const page = h(".column");
  const head = [
    h("header.title", h("h1", "Review ", h("span.subject", queue.name)), note(queueNote(queue))),
    said && h("p.notice.good", { role: "status" }, said),
    queue.withheld && h("p.notice.wait", `Some answers are not shown: ${queue.withheld}.`),
  ];
  if (!items.length) {
    document.onkeydown = null;
    const why = queue.obstacle ?? "nothing waits for you";
    const toRun = h("a", { href: runLink(uid) }, "See the run");
    return fill(page, head, h("p.empty", `${why[0].toUpperCase()}${why.slice(1)}. `, toRun));
  }

  const path = `/runs/${encodeURIComponent(uid)}/review`;
  const shelf = `drafts ${uid} ${queue.reviewer}`;
  const drafts = JSON.parse(localStorage.getItem(shelf) ?? "{}");
  const labelled = () => items.filter(({ item }) => drafts[item]?.passed != null);
  const [lines, answer, trouble, forItem] = [h(".lines"), h(".detail"), h(""), latestOnly()];
  const reason = h("input", { maxlength: 1000, placeholder: "Reason (r)", "aria-label": "Reason" });
  const submit = h("button.control.submit", { onclick: () => handIn() });
  let [place, seen, sending] = [0, false, false];

  function draw() {
    localStorage.setItem(shelf, JSON.stringify(drafts));
    const first = place - (place % QUEUE_WINDOW);
    const line = ({ item, caseId, trial, critical }, index) =>
      h(
        "button.line",
        { onclick: () => go(first + index), "aria-current": first + index === place },
        mark({ true: "passed", false: "failed" }[drafts[item]?.passed] ?? "needsReview"),
        h("span.title", h("b.cut", caseId), trial > 0 && badge(`trial ${trial}`), critical && badge("critical", "bad")),
      );
    fill(lines, items.slice(first, first + QUEUE_WINDOW).map(line));
    lines.children[place - first].scrollIntoView({ block: "nearest" });
    fill(submit, `Submit ${plural(labelled().length, "label")}`);
    submit.disabled = sending || !labelled().length;
  }

  function go(to) {
    [place, seen] = [Math.max(0, Math.min(items.length - 1, to)), false];
    reason.value = drafts[items[place].item]?.reason ?? "";
    draw();
    const show = (card) => {
      fill(answer, queueAnswer(items[place], card, `${count(place + 1)} of ${count(items.length)}`)).scrollTop = 0;
      seen = true;
    };
    forItem(ask(`${path}/${items[place].item}`), show, (error) => fill(answer, problem(error)));
  }

  const draft = (change) => (drafts[items[place].item] = { ...drafts[items[place].item], ...change });

  // A key that is pressed before the answer shows would label what nobody has read.
  function label(passed) {
    if (!seen || sending) return;
    draft({ passed });
    if (passed == null || place === items.length - 1) draw();
    else go(place + 1);
  }

  async function handIn() {
    if (submit.disabled) return;
    const labels = labelled().map(({ item }) => ({ item, ...drafts[item] }));
    sending = true;
    draw();
    try {
      const { counted } = await send(path, labels);
      labels.forEach(({ item }) => delete drafts[item]);
      draw();
      const rest = counted < labels.length ? " The rest were settled in the meantime." : "";
      const message = `${count(counted)} of ${plural(labels.length, "label")} counted.${rest}`;
      const next = await ask(path);
      if (page.isConnected) page.replaceWith(queuePage(next, message));
    } catch (error) {
      sending = false;
      fill(trouble, problem(error));
      draw();
    }
  }

  const actions = {
    p: () => label(true),
    f: () => label(false),
    r: () => reason.focus(),
    u: () => label(null),
    j: () => go(place + 1),
    k: () => go(place - 1),
    s: handIn,
  };
  reason.oninput = () => (draft({ reason: reason.value }), draw());
  document.onkeydown = (event) => {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === reason) {
      if (event.key === "Enter" || event.key === "Escape") reason.blur();
    } else if (Object.hasOwn(actions, event.key) && !(event.repeat && "pf".includes(event.key))) {
      event.preventDefault();
      actions[event.key]();
    }
  };
  const verdicts = [
    h("button.control.good", { onclick: actions.p }, "Pass"),
    h("button.control.bad", { onclick: actions.f }, "Fail"),
  ];
  const keys = Object.entries(QUEUE_KEYS).map(([key, what]) => h("span", h("kbd", key), ` ${what}`));
  go(Math.max(0, items.findIndex(({ item }) => drafts[item]?.passed == null)));
  return fill(
    page,
    head,
    h(
      "section.panel.queue",
      h(".filters", reason, verdicts, submit),
      trouble,
      h(".browser", h(".listing", lines, h(".pager.aside.keys", keys)), answer),
    ),
  );
}

const queueNote = ({ reviewer, progress }) => [`As ${reviewer}`, progress].filter(Boolean).join(" · ");

function queueAnswer({ caseId }, card, position) {
  const { evaluator, dataset, risk, scenario } = card;
  return [
    h("header", h("h2", h("span", caseId), h("span.note", position))),
    h("p.facts", pairs({ evaluator, dataset, risk, ...(scenario && { scenario }) })),
    card.shortened && h("p.notice.plain", "Long parts are cut short here. `evalops results` has them whole."),
    h(".rubric", field("Rubric", card.rubric)),
    h(".sides", field("Input", card.input), field("Expected", card.expected)),
    field("Answer", card.output ?? "No text."),
    card.steps.length > 0 && replay("Trace", card.steps),
    foldedField("Context", card.context),
  ];
}
