import { h } from "../dom.js";
import { number, plural, words } from "../format.js";
import { live } from "../live.js";
import { age, card, empty, notice, ready } from "../parts/basics.js";
import { columns } from "../parts/detail.js";
import { treeCard } from "../parts/quota.js";
import { dot, workloadList } from "../parts/workloads.js";
import { href, workloadsHref } from "../router.js";
import { localQueueTable, noQueues } from "./queues.js";

const VERBS = {
  NotQueued: "Not queued",
  Waiting: "Queued",
  Reserved: "Reserved quota",
  Running: "Started",
  Inactive: "Deactivated",
};

export function overview({ params }, status) {
  const activity = live("activity");
  const feed = (title, filter, draw) =>
    card(title, ready(activity, draw), h("a", { href: workloadsHref(filter) }, "All"));
  return ready(live("overview"), (data) => [
    h("h1.unseen", "Overview"),
    tiles(status.counts, data, activity.data),
    unqueued(status.counts?.NotQueued),
    alerts(data),
    columns(quota(data, params), [
      feed("Waiting longest", { state: "Waiting", order: "longest" }, waiting),
      feed("Latest", { order: "changed" }, latest),
    ]),
  ]);
}

function tiles(counts, { queueCounts }, activity) {
  const tile = (title, mood, href, value, remark, chart) =>
    h(
      "a.tile",
      { class: mood, href },
      h("h2", title),
      h("b", value == null ? "…" : number(value)),
      h("p.muted", remark),
      chart,
    );
  const ofState = (state, mood, remark) =>
    tile(
      state,
      mood,
      workloadsHref({ state }),
      counts?.[state],
      counts && activity && remark(),
      sparkline(activity?.trend[state]),
    );
  const longest = ([first]) => (first ? ["the longest for ", age(first.since)] : "the line is empty");
  return h(
    "div.tiles",
    ofState("Running", "good", () => [
      plural(activity.pods, "pod"),
      counts.Reserved > 0 && ` · ${number(counts.Reserved)} more reserved`,
    ]),
    ofState("Waiting", "warn", () => longest(activity.longestWaiting)),
    ofState("Succeeded", "busy", () => `${counts.Failed ? number(counts.Failed) : "none"} failed`),
    tile("LocalQueues", "calm", "#/queues", queueCounts.local, `into ${plural(queueCounts.cluster, "ClusterQueue")}`),
  );
}

function sparkline(values = []) {
  if (new Set(values).size < 2) return null;
  const top = Math.max(...values, 1);
  const points = values.map((value, index) => `${(100 * index) / (values.length - 1)},${31 - (29 * value) / top}`);
  return h(
    "svg.sparkline",
    { viewBox: "0 0 100 32", preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path.area", { d: `M0,32 L${points.join(" ")} 100,32Z` }),
    h("path.line", { d: `M${points.join(" ")}` }),
  );
}

function unqueued(count) {
  const title = () => `${plural(count, "job")} cannot be queued`;
  return count > 0 && notice("warn", h("a", { href: workloadsHref({ state: "NotQueued" }) }, title()));
}

function alerts({ alerts: all }) {
  const shown = all.map(({ page, key, title, message }) =>
    notice("warn", h("a", { href: key ? href(page, key) : `#/${page}` }, title), message),
  );
  const rest = shown.splice(3);
  return [
    shown,
    rest.length > 0 && h("details", h("summary", `and ${number(rest.length)} more`), h("div.stack", rest)),
  ];
}

function quota({ tree, localQueues }, params) {
  if (!tree) return card("Your queues", localQueueTable(localQueues));
  return tree.length ? treeCard("Quota", tree, params) : card("Quota", noQueues());
}

function waiting({ longestWaiting: rows }) {
  const remark = (row) => `${row.namespace} · ${words(row.reason) || "In line"}`;
  return rows.length ? workloadList(rows, dot, remark) : empty("Nothing is waiting");
}

function latest({ latest: rows }) {
  const remark = (row) => `${row.namespace} · ${row.preempted ? "Preempted" : (VERBS[row.state] ?? row.state)}`;
  return rows.length ? workloadList(rows, dot, remark) : empty("Nothing has been submitted");
}
