// Quota as bars: a tree of cohorts and queues for one resource, or every resource of one of them.

import { h } from "../dom.js";
import { amount, byScarcity, number } from "../format.js";
import { refine } from "../router.js";
import { card, follow, link, rowLink, table } from "./basics.js";

/** `nodes` come from top to bottom. The `guides` of each say, level by level, whether more siblings follow. */
export function treeCard(title, nodes, params) {
  const counted = nodes.flatMap((node) => node.quotas.map((quota) => ({ ...quota, kind: node.kind })));
  const holders = Map.groupBy(counted, (quota) => quota.resource);
  const queues = (resource) => holders.get(resource).filter((quota) => quota.kind !== "Cohort").length;
  const resources = [...holders.keys()].sort(
    (left, right) =>
      right.includes("/") - left.includes("/") || queues(right) - queues(left) || byScarcity(left, right),
  );
  const unreadable = nodes.find((node) => node.unreadable)?.unreadable;
  const chosen = resources.includes(params.resource) ? params.resource : resources[0];
  const choice = (resource) =>
    h("button", { onclick: () => refine({ resource }), "aria-pressed": String(resource === chosen) }, resource);
  const head = h(
    "div.branch.labels",
    ["Cohort or queue", "Flavor", "", "In use", "", "Running", "Waiting"].map((text) => h("span", text)),
  );
  return card(
    title,
    [
      h(
        "div.scroll",
        h(
          "div.tree",
          head,
          nodes.map((each) => branch(each, chosen)),
        ),
      ),
      unreadable && h("footer.muted", `You may not list ${unreadable}s, so the cohorts' figures are incomplete.`),
      legend(counted),
    ],
    h("div.segments", { role: "group", "aria-label": "Resource" }, resources.map(choice)),
  );
}

/** The rows are grouped by `field`, which names an object of `page`. */
export function quotaTable(quotas, group, { limits = false } = {}) {
  const optional = (name, always) => (always || quotas.some((quota) => quota[name] != null)) && limit(name);
  const unadmitted = quotas.some((quota) => quota.admitted < quota.used);
  const rows = table(quotas, {
    ...groupColumn(quotas, group),
    Resource: (quota) => quota.resource,
    Usage: bar,
    "#In use": fraction,
    "": exchange,
    "#Admitted": unadmitted && optional("admitted"),
    "#Borrowing limit": optional("borrowingLimit", limits),
    "#Lending limit": optional("lendingLimit", limits),
  });
  return [rows, legend(quotas)];
}

/** What cohorts have in their own specs, beside their members' quota. */
export function ownQuotaTable(quotas, group) {
  return table(quotas, {
    ...groupColumn(quotas, group),
    Resource: (quota) => quota.resource,
    "#Own quota": (quota) => h("b", amount(quota.resource, quota.nominal)),
    "#Lent": (quota) => (quota.lent == null ? "?" : amount(quota.resource, quota.lent)),
    "#Borrowing limit": limit("borrowingLimit"),
    "#Lending limit": limit("lendingLimit"),
  });
}

function groupColumn(quotas, [heading, field, page] = ["Flavor", "flavor", "resourceflavors"]) {
  const opensGroup = (quota) => quotas[quotas.indexOf(quota) - 1]?.[field] !== quota[field];
  return { [heading]: (quota) => opensGroup(quota) && link(page, quota[field]) };
}

function limit(name) {
  return (quota) => (quota[name] == null ? h("span.muted", "Unlimited") : amount(quota.resource, quota[name]));
}

function branch(node, resource) {
  const isCohort = node.kind === "Cohort";
  const quotas = node.quotas.filter((quota) => quota.resource === resource);
  const lines = quotas.map((quota) => [
    h("span.muted.flavor", quota.flavor),
    node.unreadable ? [h("span"), unknown(quota, node), h("span")] : [bar(quota), fraction(quota), exchange(quota)],
  ]);
  return h(
    "div.branch",
    { key: `${node.kind} ${node.key}`, class: isCohort && "cohort", onclick: follow },
    h(
      "span.twig",
      node.guides.map((more) => h("i.guide", { class: more && "more" })),
      h(
        "span.label",
        { class: node.hasMembers && "parent" },
        rowLink(isCohort ? "cohorts" : "clusterqueues", node.key),
        node.problem && h("span.chip.inactive", { title: node.problem }, "inactive"),
      ),
    ),
    h("div.lines", quotas.length ? lines : h("span.muted.nothing", "no quota of this resource")),
    count(node.running),
    waiting(node),
  );
}

export function count(value) {
  return h("span.number", { class: !value && "faint" }, number(value));
}

/** Those that are blocked are in no line, so `top` and the metric do not count them as pending. */
export function waiting({ waiting: all, blocked }) {
  if (!blocked) return count(all);
  const title = `${number(all - blocked)} in line, and ${number(blocked)} held back by another job, a gate or a LocalQueue`;
  return h("span.number", { title }, number(all), h("small.muted.blocked", `${number(blocked)} blocked`));
}

function bar({ resource, nominal, used, borrowed, lent, over }) {
  const whole = Math.max(nominal, used, 1);
  const part = (name, value) => h("i", { class: name, style: `width: ${(100 * value) / whole}%` });
  const label = `${amount(resource, used)} of ${amount(resource, nominal)} ${resource} in use`;
  const percent = nominal ? ` (${Math.round((100 * used) / nominal)}%)` : "";
  const props = { role: "img", "aria-label": label, title: label + percent };
  const parts = { own: used - borrowed - over, borrowed, over, lent };
  return h(
    "span.bar",
    props,
    Object.entries(parts).map(([name, value]) => part(name, value)),
  );
}

function fraction({ resource, nominal, used }) {
  return h("span.number", h("b", amount(resource, used)), h("span.muted", ` / ${amount(resource, nominal)}`));
}

function unknown({ resource, used }, { unreadable }) {
  return h("span.number", h("b", unreadable === "Cohort" ? amount(resource, used) : "?"), h("span.muted", " / ?"));
}

function exchange({ resource, borrowed, lent, over }) {
  return h(
    "span.exchange",
    borrowed > 0 && h("span.borrowed", `borrows ${amount(resource, borrowed)}`),
    lent > 0 && h("span.lent", `lends ${amount(resource, lent)}`),
    over > 0 && h("span.over", `${amount(resource, over)} over quota`),
  );
}

function legend(quotas) {
  const entries = { own: "Own quota", borrowed: "Borrowed", lent: "Lent", free: "Idle" };
  if (quotas.some((quota) => quota.over)) entries.over = "Over quota";
  return h(
    "footer.legend",
    Object.entries(entries).map(([name, text]) => h("span", h("i", { class: name }), text)),
  );
}
