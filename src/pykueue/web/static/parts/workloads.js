// Workloads in lists.

import { h } from "../dom.js";
import { amount, byScarcity, number, shortName, words } from "../format.js";
import { age, follow, link, rowLink, state, table } from "./basics.js";

export const MOODS = {
  Waiting: "warn",
  Reserved: "busy",
  Running: "good",
  Inactive: "calm",
  Succeeded: "calm",
  Failed: "bad",
};

export const badge = (row) => state(MOODS[row.state], row.state);

export function needs(requests, most = Infinity) {
  const resources = Object.keys(requests).sort(byScarcity).slice(0, most);
  return resources.map((resource) => `${amount(resource, requests[resource])}\u00a0${shortName(resource)}`).join(" · ");
}

export function workloadTable(rows) {
  const twoLines = (first, second, title) => [first, h("p.muted.clipped", { title }, second)];
  const remark = (row) => [
    words(row.reason),
    row.preempted && `preempted: ${words(row.preempted).toLowerCase()}`,
    row.worker && `on ${row.worker}`,
  ];
  return table(rows, {
    Name: (row) => twoLines(rowLink("workloads", row.key, row.title), `${row.kind} in ${row.namespace}`),
    State: (row) => twoLines(badge(row), remark(row).filter(Boolean).join(" · "), row.message),
    Queue: (row) =>
      twoLines(link("localqueues", row.queue && `${row.namespace}/${row.queue}`, row.queue), row.clusterQueue),
    Needs: (row) => needs(row.requests, 3),
    "#Pods": (row) => number(row.pods),
    "#Priority": (row) => twoLines(number(row.priority), row.priorityClass),
    "#Age": (row) => age(row.created),
  });
}

/** A narrow list, with `remark(row)` under each name and `mark(row)` before it. */
export function workloadList(rows, mark, remark) {
  const item = (row) =>
    h(
      "li",
      { key: row.key, onclick: follow },
      mark(row),
      h("div", rowLink("workloads", row.key, row.title), h("p.muted.clipped", { title: row.message }, remark(row))),
      h("span.muted.number", age(row.since)),
    );
  return h("ol.brief", rows.map(item));
}

export const dot = (row) => h("span.state.dot", { class: MOODS[row.state] });
