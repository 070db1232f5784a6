// What people decided: a closed review, and approvals.

import { h } from "./dom.js";
import { count, moment } from "./format.js";
import { badge, note, pairs, panel } from "./parts.js";

export function reviewPanel({ panels, verified, closedAt }) {
  const part = ({ findings: [tally, ...rest], reviewers }) => [
    h("b", tally),
    rest.map((finding) => note(`${finding}.`)),
    h("p.facts", pairs(Object.fromEntries(Object.entries(reviewers).map(([name, votes]) => [name, count(votes)])))),
  ];
  const aside = [!verified && badge("names not verified", "wait"), `closed ${moment(closedAt)}`];
  return panel("Review", aside, h(".body", panels.map(part)));
}

export function decisionPanel({ gate, decision, recorded, at, expiresAt, scopes, approvals }) {
  const approval = (each) => [
    h("p", h("b", each.approver), ` accepted ${each.rules.join(", ")} until ${moment(each.expiresAt)}`),
    note(each.reason),
    each.conditions.map((condition) => note(`Condition: ${condition}`)),
  ];
  const term = expiresAt ? `${decision === recorded ? "until" : `${recorded} expired`} ${moment(expiresAt)}` : "";
  return panel(
    ["Decision ", h("span.subject", gate)],
    [scopes.length > 0 && `for ${scopes.join(", ")}`, h("span", term), badge(decision, decision === "noGo" ? "bad" : "wait")],
    h(".body", approvals.length ? approvals.map(approval) : note(`No approval has counted since ${moment(at)}.`)),
  );
}
