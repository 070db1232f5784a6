// The list of a run's results, with its filters, search and pages.
// A source has page(query), which gives {total, lines}, and result(seq); and `partial`, if it lacks some results.

import { resultDetail } from "./detail.js";
import { fill, h, latestOnly } from "./dom.js";
import { count } from "./format.js";
import { mark, panel, problem, resultBadges } from "./parts.js";

export const PAGE = 50;
const GROUPS = {
  all: "All",
  failed: "Failed",
  critical: "Critical",
  error: "Errors",
  needsReview: "Needs review",
  newlyFailing: "Newly failing",
  newlyFixed: "Fixed",
  passed: "Passed",
};
const MOVES = { j: 1, k: -1 };

export function resultsPanel(run, source) {
  const [forPage, forDetail] = [latestOnly(), latestOnly()];
  const [narrowing, list, pager, detail] = [h("span"), h(".lines"), h(".pager"), h("article.detail")];
  let query, typing;

  const chips = Object.entries(GROUPS)
    .filter(([group]) => run.counts[group] || group === "failed")
    .map(([group, name]) =>
      h("button.chip", { value: group, onclick: () => refine({ group }) }, name, h("span", count(run.counts[group]))),
    );
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => refine({ search: search.value.trim() }), 200);
  };
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search results", oninput });

  function refine(change) {
    query = { ...query, offset: 0, ...change };
    chips.forEach((chip) => chip.setAttribute("aria-pressed", chip.value === query.group));
    const cause = run.clusters.find(({ id }) => id === query.cluster)?.cause;
    const within = cause ?? (query.by && `${query.by}: ${query.slice}`);
    const widen = () => refine({ cluster: null, by: null, slice: null });
    fill(
      narrowing,
      within && h("button.chip.within", { onclick: widen, title: "Remove this filter" }, h("b.cut", within), "×"),
    );
    list.setAttribute("aria-busy", true);
    return forPage(source.page(query), showPage, (error) => fill(list, problem(error))).then(() =>
      list.removeAttribute("aria-busy"),
    );
  }

  function showPage({ total, lines }) {
    fill(list, lines.map(lineButton)).scrollTop = 0;
    fill(
      pager,
      pageControls(query.offset, total, source.partial, (offset) => refine({ offset })),
    );
    if (lines.length) list.firstChild.click();
    else fill(detail, h("p.empty", source.partial ? "None of the results in this file match." : "No result matches."));
  }

  function lineButton(line) {
    const onclick = ({ currentTarget }) => {
      for (const other of list.children) other.setAttribute("aria-current", other === currentTarget);
      const show = (result) => (fill(detail, resultDetail(result, run)).scrollTop = 0);
      forDetail(source.result(line.seq), show, (error) => fill(detail, problem(error)));
    };
    const name = [h("b.cut", line.caseId), line.trial > 0 && h("span.note", `#${line.trial}`), resultBadges(line)];
    const text = h("span", h("span.title", name), h("span.cut", line.asked), h("span.note.cut", line.gist));
    return h("button.line", { onclick }, mark(line.outcome), text);
  }

  const element = panel(
    "Results",
    h("span.keys", h("kbd", "j"), h("kbd", "k"), " move ", h("kbd", "/"), " search"),
    source.partial && h("p.notice.wait", source.partial),
    h(".filters", chips, narrowing, search),
    h(".browser", h(".listing", list, pager), detail),
  );
  element.id = "results";

  document.onkeydown = (event) => {
    if (event.target.matches("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/") {
      event.preventDefault();
      search.focus();
    } else if (event.key in MOVES) {
      const lines = [...list.children];
      const next = lines[lines.findIndex((line) => line.ariaCurrent === "true") + MOVES[event.key]];
      next?.focus();
      next?.click();
    }
  };

  function restart(filter) {
    search.value = "";
    query = { group: "all", search: "" };
    refine(filter);
  }
  restart({});
  return {
    element,
    narrow(filter) {
      restart(filter);
      element.scrollIntoView();
    },
  };
}

function pageControls(offset, total, partial, go) {
  const pages = Math.max(1, Math.ceil(total / PAGE));
  const page = offset / PAGE + 1;
  const turn = (to) => go((Math.max(1, Math.min(pages, Math.floor(to) || 1)) - 1) * PAGE);
  const button = (to, name, sign) =>
    h(
      "button.control",
      { onclick: () => turn(to), "aria-label": name, disabled: to < 1 || to > pages ? "" : null },
      sign,
    );
  const onchange = ({ target }) => turn(target.valueAsNumber);
  const range = total > PAGE ? `${count(offset + 1)}–${count(Math.min(offset + PAGE, total))} of ` : "";
  return [
    h("span.note", { role: "status" }, `${range}${count(total)}${partial ? " in this file" : range ? "" : " shown"}`),
    pages > 1 && [
      button(page - 1, "Previous page", "←"),
      h("input", { type: "number", min: 1, max: pages, value: page, "aria-label": "Page", onchange }),
      button(page + 1, "Next page", "→"),
    ],
  ];
}
