import { h } from "../dom.js";
import { number, words } from "../format.js";
import { live } from "../live.js";
import { empty, icon, pager, ready, select } from "../parts/basics.js";
import { MOODS, workloadTable } from "../parts/workloads.js";
import { refine } from "../router.js";

const ORDERS = {
  "": "Newest first",
  changed: "Latest change",
  longest: "Longest unchanged",
  priority: "Highest priority",
  name: "By name",
};
const PLACES = { localQueue: "LocalQueue", clusterQueue: "ClusterQueue", worker: "Worker" };

const narrow = (changes) => refine({ ...changes, offset: "" });

export function workloads({ params }, { user }) {
  const answer = live("workloads", params);
  return [
    h("header.heading", h("h1", "Workloads")),
    filters(params, answer.data ?? {}, user),
    h(
      "section.card",
      ready(answer, (found) => [states(params, found.counts), results(params, found)]),
    ),
  ];
}

function filters(params, { namespaces = [], users = [] }, me) {
  const field = {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search by name, user, queue, reason or message",
    spellcheck: "false",
    value: params.search ?? "",
    oninput: (event) => narrow({ search: event.target.value }),
  };
  const place = ([name, label]) =>
    params[name] &&
    h("button", { title: "Remove this filter", onclick: () => narrow({ [name]: "" }) }, `${label} ${params[name]} ✕`);
  const choices = (names, chosen) => [...new Set([...names, chosen])].filter(Boolean).map((name) => [name, name]);
  const mine = {
    onclick: () => narrow({ mine: params.mine ? "" : "true", user: "" }),
    "aria-pressed": String(Boolean(params.mine)),
  };
  return h(
    "div.filters",
    h("label.search", icon("search"), h("input", field), h("kbd", "/")),
    Object.entries(PLACES).map(place),
    select("namespace", "Namespace", [["", "All namespaces"], ...choices(namespaces, params.namespace)]),
    (users.length > 0 || params.user) && select("user", "User", [["", "All users"], ...choices(users, params.user)]),
    me && h("button.toggle", { key: "mine", ...mine }, "Mine"),
    select("order", "Order", Object.entries(ORDERS)),
  );
}

function states(params, counts) {
  const all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const choice = (state, count) =>
    h(
      "button",
      { onclick: () => narrow({ state }), "aria-pressed": String(state === (params.state ?? "")) },
      `${words(state) || "All"} `,
      h("span.muted", number(count)),
    );
  const shown = Object.keys(MOODS).filter((state) => state !== "NotQueued" || counts[state] || params.state === state);
  const choices = [choice("", all), shown.map((state) => choice(state, counts[state]))];
  return h("header", h("div.segments", { role: "group", "aria-label": "State" }, choices));
}

function results(params, found) {
  if (found.rows.length) return [workloadTable(found.rows), pager(found)];
  if (Object.keys(params).some((name) => name !== "order")) {
    return empty("No workload matches", h("a", { href: "#/workloads" }, "Clear the search and filters"));
  }
  return empty(
    "No workloads yet",
    "A job appears here as soon as it is submitted to a queue, if you may see its namespace.",
    h("code", "pykueue submit --help"),
  );
}
