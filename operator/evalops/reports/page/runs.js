// The viewer's lists: all runs, and the runs of one task.

import { link, queueLink, runLink, taskLink } from "./api.js";
import { fill, h } from "./dom.js";
import { count, moment, percent, plural } from "./format.js";
import { gauge } from "./gauge.js";
import { mark, note, pairs, panel, problem } from "./parts.js";
import { sparkline, trendChart } from "./trend.js";

export function homePage(listing) {
  const { runs, place, problems } = listing;
  const tasks = [...Map.groupBy(runs, (run) => run.task).values()];
  const trends = tasks.filter((own) => own.length > 1).slice(0, 8);
  return [
    h("header.title", h("h1", "Runs"), note(place)),
    problems.map((message) => problem({ message })),
    trends.length > 0 && h(".tasks", trends.map(taskCard)),
    runs.length
      ? runsPanel(runs, listing, "/")
      : h("p.empty", "There are no runs here yet. Make one with `evalops run`."),
  ];
}

export function taskPage(listing, task) {
  const runs = listing.runs.filter((run) => run.task === task);
  return [
    h("header.title", h("h1", task), note(plural(runs.length, "run"))),
    panel("Pass rate", "oldest to newest, with the 95% interval", h(".body", trendChart(runs))),
    runsPanel(runs, listing, `/tasks/${encodeURIComponent(task)}`),
  ];
}

function taskCard(runs) {
  const [{ task, standing, passRate }] = runs;
  return h(
    "a.task.panel",
    { href: taskLink(task) },
    h("span.title", mark(standing), h("b.cut", task), h("span.note", plural(runs.length, "run"))),
    h("strong", passRate ? percent(passRate.value) : "…"),
    sparkline(runs),
  );
}

function runsPanel(runs, listing, path) {
  const chosen = new Set();
  const onclick = () => {
    const [newer, older] = runs.filter((run) => chosen.has(run));
    location.hash = runLink(newer.uid, older.uid);
  };
  const compare = h("button.control", { onclick, disabled: "", title: "Tick two runs" }, "Compare");
  const rows = runs.map((run) => {
    const onchange = ({ target }) => {
      chosen[target.checked ? "add" : "delete"](run);
      compare.disabled = chosen.size !== 2;
    };
    return runRow(run, h("input", { type: "checkbox", onchange, "aria-label": `Compare ${run.name}` }));
  });
  const body = h("tbody", rows);
  const oninput = ({ target }) =>
    fill(
      body,
      rows.filter((row) => row.textContent.toLowerCase().includes(target.value.trim().toLowerCase())),
    );
  const heads = ["", "Run", "Verdict", "Pass rate", "", "Results", "Task", "Started"];
  const older = link(path, { limit: listing.runs.length + 500 });
  return panel(
    "Newest first",
    [h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter runs", oninput }), compare],
    h(
      ".scroll",
      h(
        "table.runs",
        h(
          "thead",
          h(
            "tr",
            heads.map((head) => h("th", head)),
          ),
        ),
        body,
      ),
    ),
    listing.more &&
      h(
        ".body",
        note(
          `From the newest ${count(listing.runs.length)} of ${plural(listing.total, "run")}. `,
          h("a", { href: older }, "Read older ones"),
        ),
      ),
  );
}

function runRow(run, tick) {
  const [rate, toQueue] = [run.passRate, h("a", { href: queueLink(run.uid) }, run.headline)];
  return h(
    "tr",
    h("td", tick),
    h("td", h("a", { href: runLink(run.uid) }, h("b", run.name)), h("span.facts", pairs(run.components))),
    h("td", h("span.title", mark(run.standing), run.standing === "reviewing" ? toQueue : run.headline)),
    h("td.number", rate && percent(rate.value)),
    h("td.wide", rate && gauge({ ...rate, label: `95% interval ${percent(rate.low)} to ${percent(rate.high)}` })),
    h("td.number", count(run.results)),
    h("td", h("a", { href: taskLink(run.task) }, run.task)),
    h("td.note", moment(run.startedAt)),
  );
}
