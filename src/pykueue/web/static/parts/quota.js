// Quota as bars: a tree of cohorts and queues for one resource, or every resource of one of them.

import { h } from "../dom.js";
import { amount, byScarcity, number, shortName } from "../format.js";
import { refine } from "../router.js";
import { card, follow, link, rowLink, table } from "./basics.js";

/** `nodes` come from top to bottom. The `guides` of each say, level by level, whether more siblings follow. */
export function treeCard(title, nodes, params) {
  const resources = [...new Set(nodes.flatMap((node) => node.quotas.map((quota) => quota.resource)))].sort(byScarcity);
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
      legend(),
    ],
    h("div.segments", { role: "group", "aria-label": "Resource" }, resources.map(choice)),
  );
}

/** The rows are grouped by `field`, which names an object of `page`. */
export function quotaTable(quotas, [heading, field, page] = ["Flavor", "flavor", "resourceflavors"]) {
  const opensGroup = (quota) => quotas[quotas.indexOf(quota) - 1]?.[field] !== quota[field];
  const optional = (name) =>
    quotas.some((quota) => quota[name] != null) &&
    ((quota) => (quota[name] == null ? h("span.muted", "none") : amount(quota.resource, quota[name])));
  const unadmitted = quotas.some((quota) => quota.admitted < quota.used);
  const rows = table(quotas, {
    [heading]: (quota) => opensGroup(quota) && link(page, quota[field]),
    Resource: (quota) => shortName(quota.resource),
    Usage: bar,
    "#In use": fraction,
    "": exchange,
    "#Admitted": unadmitted && optional("admitted"),
    "#Borrowing limit": optional("borrowingLimit"),
    "#Lending limit": optional("lendingLimit"),
  });
  return [rows, legend()];
}

function branch(node, resource) {
  const isCohort = node.kind === "Cohort";
  const quotas = node.quotas.filter((quota) => quota.resource === resource);
  const lines = quotas.map((quota) => [
    h("span.muted.flavor", quota.flavor),
    bar(quota),
    fraction(quota),
    exchange(quota),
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
    count(node.waiting),
  );
}

export function count(value) {
  return h("span.number", { class: !value && "faint" }, number(value));
}

function bar({ resource, nominal, used, borrowed, lent }) {
  const whole = Math.max(nominal, used, 1);
  const part = (name, value) => h("i", { class: name, style: `width: ${(100 * value) / whole}%` });
  const label = `${amount(resource, used)} of ${amount(resource, nominal)} ${resource} in use`;
  const percent = nominal ? ` (${Math.round((100 * used) / nominal)}%)` : "";
  const props = { role: "img", "aria-label": label, title: label + percent };
  return h("span.bar", props, part("own", used - borrowed), part("borrowed", borrowed), part("lent", lent));
}

function fraction({ resource, nominal, used }) {
  return h("span.number", h("b", amount(resource, used)), h("span.muted", ` / ${amount(resource, nominal)}`));
}

function exchange({ resource, borrowed, lent }) {
  if (borrowed) return h("span.exchange.borrowed", `borrows ${amount(resource, borrowed)}`);
  return h("span.exchange.lent", lent > 0 && `lends ${amount(resource, lent)}`);
}

function legend() {
  const entries = { own: "Own quota", borrowed: "Borrowed", lent: "Lent", free: "Idle" };
  return h(
    "footer.legend",
    Object.entries(entries).map(([name, text]) => h("span", h("i", { class: name }), text)),
  );
}
