// Workloads in lists.

import { h } from "../dom.js";
import { amount, byScarcity, number, words } from "../format.js";
import { workloadsHref } from "../router.js";
import { age, follow, link, rowLink, state, table } from "./basics.js";

export const MOODS = {
  NotQueued: "bad",
  Waiting: "warn",
  Reserved: "busy",
  Running: "good",
  Inactive: "calm",
  Succeeded: "calm",
  Failed: "bad",
};

export const badge = (row) =>
  row.workerLost ? state("warn", `${row.state}, worker lost`) : state(MOODS[row.state], words(row.state));

export const queueLink = (row) =>
  link("localqueues", row.queue && `${row.namespace}/${row.queue}`, row.queue, row.hasQueue);

/** A ServiceAccount is shown as `namespace:name`. */
export const userLink = (user) =>
  user && h("a", { href: workloadsHref({ user }), title: user }, user.replace(/^system:serviceaccount:/, ""));

export function needs(requests, most = Infinity) {
  const resources = Object.keys(requests).sort(byScarcity).slice(0, most);
  return resources.map((resource) => `${amount(resource, requests[resource])}\u00a0${resource}`).join(" · ");
}

export function workloadTable(rows, { narrow = false } = {}) {
  const twoLines = (first, second, title) => [first, h("p.muted", { title }, second)];
  const remark = (row) => [
    row.state === "NotQueued" ? row.message : words(row.reason),
    row.preempted && `preempted: ${words(row.preempted).toLowerCase()}`,
    row.worker && `on ${row.worker}`,
  ];
  return table(rows, {
    Name: (row) => twoLines(rowLink("workloads", row.key, row.title), `${row.kind} in ${row.namespace}`),
    State: (row) => twoLines(badge(row), remark(row).filter(Boolean).join(" · "), row.message),
    User: !narrow && rows.some((row) => row.user) && ((row) => userLink(row.user)),
    Queue: (row) => twoLines(queueLink(row), row.clusterQueue),
    Needs: (row) => needs(row.requests, 3),
    "#Pods": (row) => row.state !== "NotQueued" && number(row.pods),
    "#Priority": (row) => row.state !== "NotQueued" && twoLines(number(row.priority), row.priorityClass),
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
      row.key
        ? h("div", rowLink("workloads", row.key, row.title), h("p.muted.clipped", { title: row.message }, remark(row)))
        : h("div.muted", "A job that you may not see"),
      h("span.muted.number", age(row.since)),
    );
  return h("ol.brief", rows.map(item));
}

export const dot = (row) => h("span.state.dot", { class: MOODS[row.state] });
