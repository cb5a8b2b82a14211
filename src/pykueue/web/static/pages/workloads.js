import { h } from "../dom.js";
import { number } from "../format.js";
import { live } from "../live.js";
import { empty, icon, ready } from "../parts/basics.js";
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

export function workloads({ params }) {
  const answer = live("workloads", params);
  return [
    h("header.heading", h("h1", "Workloads")),
    filters(params, answer.data?.namespaces ?? []),
    h(
      "section.card",
      ready(answer, (found) => [states(params, found.counts), results(params, found)]),
    ),
  ];
}

function filters(params, namespaces) {
  const select = (name, label, options) =>
    h(
      "select",
      {
        key: name,
        "aria-label": label,
        value: params[name] ?? "",
        onchange: (event) => narrow({ [name]: event.target.value }),
      },
      options.map(([value, text]) => h("option", { key: value, value }, text)),
    );
  const field = {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search by name, queue, reason or message",
    spellcheck: "false",
    value: params.search ?? "",
    oninput: (event) => narrow({ search: event.target.value }),
  };
  const place = ([name, label]) =>
    params[name] &&
    h("button", { title: "Remove this filter", onclick: () => narrow({ [name]: "" }) }, `${label} ${params[name]} ✕`);
  const known = [...new Set([...namespaces, params.namespace])].filter(Boolean);
  return h(
    "div.filters",
    h("label.search", icon("search"), h("input", field), h("kbd", "/")),
    Object.entries(PLACES).map(place),
    select("namespace", "Namespace", [["", "All namespaces"], ...known.map((name) => [name, name])]),
    select("order", "Order", Object.entries(ORDERS)),
  );
}

function states(params, counts) {
  const all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const choice = (state, count) =>
    h(
      "button",
      { onclick: () => narrow({ state }), "aria-pressed": String(state === (params.state ?? "")) },
      `${state || "All"} `,
      h("span.muted", number(count)),
    );
  const choices = [choice("", all), Object.keys(MOODS).map((state) => choice(state, counts[state]))];
  return h("header", h("div.segments", { role: "group", "aria-label": "State" }, choices));
}

function results(params, { rows, offset, total, pageSize }) {
  if (rows.length) {
    const turn = (text, to) =>
      h("button", { disabled: to < 0 || to >= total, onclick: () => refine({ offset: to }) }, text);
    const range = h("span.muted", `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`);
    const pager = h("footer.pager", range, turn("Previous", offset - pageSize), turn("Next", offset + pageSize));
    return [workloadTable(rows), total > pageSize && pager];
  }
  if (Object.keys(params).some((name) => name !== "order")) {
    return empty("No workload matches", h("a", { href: "#/workloads" }, "Clear the search and filters"));
  }
  return empty(
    "No workloads yet",
    "A job appears here as soon as it is submitted to a queue.",
    h("code", "pykueue submit --help"),
  );
}
