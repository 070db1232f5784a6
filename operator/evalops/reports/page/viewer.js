// The viewer: a page for each address.

import { ask, currentRoute, queueLink, runLink, serverSource, taskLink } from "./api.js";
import { fill, h, latestOnly } from "./dom.js";
import { moment } from "./format.js";
import { problem, topBar } from "./parts.js";
import { queuePage } from "./queue.js";
import { runPage } from "./run.js";
import { homePage, taskPage } from "./runs.js";

const listRuns = (parameters) => ask("/runs", { limit: parameters.get("limit") });

// By the first part of the address. Each gives a title, the page, and what joins the top bar.
const ROUTES = {
  home: async (_, parameters) => ({ title: "Runs", page: homePage(await listRuns(parameters)) }),
  tasks: async (task, parameters) => ({
    title: task,
    page: taskPage(await listRuns(parameters), task),
    bar: h("span.crumb", task),
  }),
  async reviews(uid) {
    const queue = await ask(`/runs/${encodeURIComponent(uid)}/review`);
    const bar = h("a.crumb", { href: runLink(queue.uid) }, queue.name);
    return { title: `Review ${queue.name}`, page: () => queuePage(queue), bar };
  },
  async runs(uid, parameters) {
    const source = serverSource(uid, parameters.get("baseline"));
    const [run, { runs }] = await Promise.all([source.overview(), listRuns(parameters)]);
    return {
      title: `${run.name}: ${run.headline}`,
      page: [
        run.standing === "reviewing" &&
          h("p.notice.wait", "This run waits for people. ", h("a", { href: queueLink(run.uid) }, "Open the review queue")),
        runPage(run, source),
      ],
      bar: [
        h("a.crumb", { href: taskLink(run.task) }, run.task),
        baselineChoice(run, runs, parameters.get("baseline")),
      ],
    };
  },
};

function baselineChoice(run, runs, chosen) {
  const option = ({ uid, name, startedAt }) =>
    h("option", { value: uid, selected: uid === chosen ? "" : null }, `${name}, ${moment(startedAt)}`);
  const onchange = ({ target }) => (location.hash = runLink(run.uid, target.value || null));
  const own = h("option", { value: "" }, run.comparison || chosen ? "its own baseline" : "no other run");
  const others = runs.filter((other) => other.uid !== run.uid).map(option);
  return h("label.choice", "Compare with", h("select", { onchange }, own, others));
}

const [stage, crumbs, forRoute] = [h("main"), h(".crumbs"), latestOnly()];

async function routed() {
  const { parts, parameters } = currentRoute();
  return (Object.hasOwn(ROUTES, parts[0]) ? ROUTES[parts[0]] : ROUTES.home)(parts[1], parameters);
}

function navigate() {
  document.onkeydown = null;
  fill(crumbs);
  fill(stage, h("p.empty.waiting", "Reading… A large run takes a while, the first time."));
  const show = ({ title, page, bar }) => {
    document.title = `${title} · evalops`;
    fill(crumbs, bar);
    fill(stage, page instanceof Function ? page() : page); // the queue takes the keys only once it is shown
  };
  forRoute(routed(), show, (error) => fill(stage, problem(error)));
}

document.body.append(topBar(h("a.crumb", { href: "#/" }, "Runs"), crumbs), stage);
addEventListener("hashchange", navigate);
navigate();
