// The HTML report: a run's page over the results that are in the file.

import { h } from "./dom.js";
import { count } from "./format.js";
import { topBar } from "./parts.js";
import { PAGE } from "./results.js";
import { runPage } from "./run.js";

function embeddedSource({ overview, results: pairsOfCards }) {
  const cards = pairsOfCards.map(([card, before]) => ({ ...card, before }));
  const { all, passed } = overview.counts;
  const notPassed = cards.filter((card) => card.outcome !== "passed").length;
  return {
    partial:
      cards.length < all &&
      `This file holds ${count(cards.length)} of the run's ${count(all)} results, the most urgent ones, with ` +
        `${count(notPassed)} of the ${count(all - passed)} that did not pass. Counts and charts cover the whole run. ` +
        `To search every result: evalops view ${overview.uid}`,
    async page({ group, cluster, by, slice, search, offset }) {
      const words = search.toLowerCase();
      const kept = cards.filter(
        (card) =>
          card.groups.includes(group) &&
          (cluster == null || card.cluster === cluster) &&
          (by == null || card.slices[by].includes(slice)) &&
          card.words.includes(words),
      );
      return { total: kept.length, lines: kept.slice(offset, offset + PAGE) };
    },
    result: async (seq) => cards.find((card) => card.seq === seq),
  };
}

const embedded = JSON.parse(document.getElementById("data").textContent);
document.body.append(
  topBar(h("span.crumb", embedded.overview.name)),
  h("main", runPage(embedded.overview, embeddedSource(embedded))),
);
