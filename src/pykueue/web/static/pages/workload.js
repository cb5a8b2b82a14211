import { h } from "../dom.js";
import { number, plural, words } from "../format.js";
import { SLOWLY, live, status } from "../live.js";
import { actionButtons } from "../parts/actions.js";
import { age, card, chips, empty, facts, link, notice, pager, ready, state, table } from "../parts/basics.js";
import { columns, conditions, detail } from "../parts/detail.js";
import { EXPLAIN_SECONDS, explanation } from "../parts/explanation.js";
import { logView } from "../parts/logs.js";
import { badge, needs, queueLink, userLink } from "../parts/workloads.js";
import { query, refine, route, workloadsHref } from "../router.js";

const PHASES = { Running: "good", Pending: "warn", Failed: "bad" };
const ANSWERS = { Ready: "good", Pending: "warn", Retry: "warn", Rejected: "bad" };

const share = (count, asked) => (count === asked ? number(count) : `${number(count)} of ${number(asked)}`);
const flavorLinks = (names) => names.map((name) => [link("resourceflavors", name), " "]);

export function workload(here) {
  return ready(live(here.path), (data) => {
    const { row } = data;
    // With the version in the address, a change of the Workload has these asked again at once.
    const ask = (part, seconds = SLOWLY, params = {}) =>
      live(`${here.path}/${part}`, { version: data.version, ...params }, seconds);
    const tools = actionButtons(row, ask("actions", EXPLAIN_SECONDS).data);
    const namespace = h("a", { href: workloadsHref({ namespace: row.namespace }) }, row.namespace);
    const trail = [h("a", { href: workloadsHref({}) }, "Workloads"), namespace];
    return detail(here, { kind: row.kind, name: row.title, badge: badge(row), trail, tools }, () => [
      row.workerLost &&
        notice("warn", `Worker ${row.worker} is not connected`, "Whether the job still runs is unknown."),
      columns(
        [
          why(row, ask("explanation", EXPLAIN_SECONDS)),
          row.state !== "NotQueued" && log(row, here.params),
          checks(data.checks),
          podSets(data.podSets),
          pods(row, ask("pods", SLOWLY, { offset: here.params.offset })),
          conditions(data.conditions),
        ],
        [card("Details", about(data)), card("History", ready(ask("history"), history))],
      ),
    ]);
  });
}

function why(row, answer) {
  const { data, error } = answer;
  const title = ["Waiting", "NotQueued"].includes(row.state) ? "Why it waits" : "How it stands";
  if (data)
    return card(
      title,
      ready(answer, () => explanation(data, row)),
    );
  const note = error ? `There is no full explanation. ${error.message}` : "Asking the scheduler…";
  return card(title, [h("p.verdict", row.message || row.state), h("div.part", h("p.muted.prose", note))]);
}

function about({ row, podSets, timeLimit, nominated }) {
  const flavors = new Set(podSets.flatMap((podSet) => podSet.flavors));
  const asked = podSets.reduce((sum, podSet) => sum + podSet.asked, 0);
  const isQueued = row.hasWorkload;
  return facts([
    ["Workload", isQueued && row.name],
    ["Submitted by", userLink(row.user)],
    ["LocalQueue", queueLink(row)],
    ["ClusterQueue", link("clusterqueues", row.clusterQueue)],
    ["Pods", isQueued && share(row.pods, asked)],
    ["Needs", needs(row.requests)],
    ["Flavors", flavors.size > 0 && flavorLinks([...flavors])],
    ["Priority", isQueued && number(row.priority) + (row.priorityClass && ` (${row.priorityClass})`)],
    ["Submitted", age(row.created, " ago")],
    ["Time limit", timeLimit],
    ["Evicted", row.evictions > 0 && plural(row.evictions, "time")],
    [
      "Worker",
      status().hidden.includes("workers") ? row.worker : row.worker && h("a", { href: "#/workers" }, row.worker),
    ],
    ["Offered to", nominated.length > 0 && chips(nominated)],
  ]);
}

function log(row, { log: isOpen, pod }) {
  const toggle = {
    onclick: () => refine({ log: isOpen ? "" : "1", pod: "" }),
    "aria-expanded": String(Boolean(isOpen)),
  };
  const tools = h("div.tools", pod && h("span.chip", pod), h("button", toggle, isOpen ? "Hide" : "Show"));
  return card("Log", isOpen && logView(row.key, pod), tools);
}

function checks(list) {
  const rows = table(list, {
    Check: (check) => check.name,
    Answer: (check) => state(ANSWERS[check.state], check.state),
    Message: (check) => h("span.prose", check.message),
    "#For": (check) => age(check.lastTransitionTime),
  });
  return list.length > 0 && card("Admission checks", rows);
}

function podSets(list) {
  const rows = table(list, {
    Name: (podSet) => podSet.name,
    Flavors: list.some((podSet) => podSet.flavors.length) && ((podSet) => flavorLinks(podSet.flavors)),
    "#Pods": ({ count, asked }) => share(count, asked),
  });
  return list.length > 1 && card("Pod sets", rows);
}

function pods(row, answer) {
  const draw = (page) => {
    const { rows } = page;
    if (!rows.length) return empty("No pods", row.worker && `They run in the worker cluster ${row.worker}.`);
    const list = table(rows, {
      Name: (pod) => pod.key,
      Phase: (pod) => [state(PHASES[pod.phase] ?? "calm", pod.phase), h("p.muted.prose", pod.reason)],
      Node: (pod) => pod.node,
      "#Age": (pod) => age(pod.created),
      "#Log": (pod) =>
        h("a", { href: `#/${route().path}${query({ ...route().params, log: "1", pod: pod.key })}` }, "Show"),
    });
    return [list, pager(page)];
  };
  return (answer.data?.total > 0 || row.state === "Running") && card("Pods", ready(answer, draw));
}

function history({ moments, gap }) {
  const moment = ({ time, reason, message, warning, count }) =>
    h(
      "li",
      { class: warning && "warning" },
      h("div", h("strong", words(reason), count > 1 && ` ×${number(count)}`), h("span.muted", age(time, " ago"))),
      h("p.muted.prose", message),
    );
  return [
    h("ol.timeline", moments.map(moment)),
    gap && h("footer.muted.prose", `This lacks what only Events tell. ${gap}`),
  ];
}
