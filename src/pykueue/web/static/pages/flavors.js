import { h } from "../dom.js";
import { live, status } from "../live.js";
import { card, chips, empty, facts, notice, pager, ready, rowLink, state, table } from "../parts/basics.js";
import { columns, detail } from "../parts/detail.js";
import { ownQuotaTable, quotaTable } from "../parts/quota.js";
import { needs } from "../parts/workloads.js";

const leaving = (flavor) => flavor.deleting && state("warn", "Being deleted");
const labels = (flavor) => (flavor.labels.length ? chips(flavor.labels) : h("span.muted", "any node"));

export function flavors() {
  return [h("header.heading", h("h1", "Flavors")), h("section.card", ready(live("resourceflavors"), list))];
}

export function flavor(here) {
  return ready(live(here.path), (data) => {
    const trail = [h("a", { href: "#/resourceflavors" }, "Flavors")];
    const owner = ["ClusterQueue", "clusterQueue", "clusterqueues"];
    const hidden = (kind) =>
      data.unreadable.includes(kind) && empty("You may not see this", `You may not list ${kind}s.`);
    const quotas = data.quotas.length
      ? quotaTable(data.quotas, owner)
      : hidden("ClusterQueue") || empty("No ClusterQueue has quota in this flavor");
    const cohortQuotas = data.cohortQuotas.length
      ? ownQuotaTable(data.cohortQuotas, ["Cohort", "cohort", "cohorts"])
      : hidden("Cohort");
    const settings = facts([
      ["Node labels", labels(data)],
      ["Taints", data.taints.length > 0 && chips(data.taints)],
      ["Tolerations", data.tolerations.length > 0 && chips(data.tolerations)],
      ["Topology", data.topology],
    ]);
    return detail(here, { kind: "ResourceFlavor", name: data.key, badge: leaving(data), trail }, () => [
      data.deleting && notice("warn", "This flavor is being deleted", "It goes once no ClusterQueue names it."),
      columns(
        [
          card("Quota", quotas),
          cohortQuotas && card("Quota of cohorts", cohortQuotas),
          card("Nodes", ready(live(`${here.path}/nodes`, { offset: here.params.offset }), nodes)),
        ],
        card("Settings", settings),
      ),
    ]);
  });
}

function list(rows) {
  if (!rows.length) {
    return empty(
      "No ResourceFlavors yet",
      "Quota is given for each kind of node.",
      h("code", "pykueue create resourceflavor --help"),
    );
  }
  return table(rows, {
    Name: (flavor) => [rowLink("resourceflavors", flavor.key), leaving(flavor)],
    "Node labels": labels,
    Taints: (flavor) => chips(flavor.taints),
    Topology: rows.some((flavor) => flavor.topology) && ((flavor) => flavor.topology),
    ClusterQueues: !status().hidden.includes("clusterqueues") && ((flavor) => chips(flavor.clusterQueues)),
  });
}

function nodes(page) {
  const { rows } = page;
  if (!rows.length) return empty("No node has these labels");
  const list = table(rows, {
    Name: (node) => node.key,
    State: (node) => state(node.state === "Ready" ? "good" : "warn", node.state),
    Allocatable: (node) => needs(node.allocatable),
    Taints: rows.some((node) => node.taints.length) && ((node) => chips(node.taints)),
  });
  return [list, pager(page)];
}
