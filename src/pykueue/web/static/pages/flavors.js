import { h } from "../dom.js";
import { number } from "../format.js";
import { live } from "../live.js";
import { card, chips, empty, facts, ready, rowLink, state, table } from "../parts/basics.js";
import { columns, detail } from "../parts/detail.js";
import { quotaTable } from "../parts/quota.js";
import { needs } from "../parts/workloads.js";

const NODE_SECONDS = 30; // nodes are many and large, and seldom change

const labels = (flavor) => (flavor.labels.length ? chips(flavor.labels) : h("span.muted", "any node"));

export function flavors() {
  return [h("header.heading", h("h1", "Flavors")), h("section.card", ready(live("resourceflavors"), list))];
}

export function flavor(here) {
  return ready(live(here.path), (data) => {
    const trail = [h("a", { href: "#/resourceflavors" }, "Flavors")];
    const owner = ["ClusterQueue", "clusterQueue", "clusterqueues"];
    const quotas = data.quotas.length
      ? quotaTable(data.quotas, owner)
      : empty("No ClusterQueue has quota in this flavor");
    const settings = facts([
      ["Node labels", labels(data)],
      ["Taints", data.taints.length > 0 && chips(data.taints)],
      ["Tolerations", data.tolerations.length > 0 && chips(data.tolerations)],
      ["Topology", data.topology],
    ]);
    return detail(here, { kind: "ResourceFlavor", name: data.key, trail }, () =>
      columns(
        [card("Quota", quotas), card("Nodes", ready(live(`${here.path}/nodes`, {}, NODE_SECONDS), nodes))],
        card("Settings", settings),
      ),
    );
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
    Name: (flavor) => rowLink("resourceflavors", flavor.key),
    "Node labels": labels,
    Taints: (flavor) => chips(flavor.taints),
    Topology: rows.some((flavor) => flavor.topology) && ((flavor) => flavor.topology),
    ClusterQueues: (flavor) => chips(flavor.clusterQueues),
  });
}

function nodes({ rows, total }) {
  if (!rows.length) return empty("No node has these labels");
  const list = table(rows, {
    Name: (node) => node.key,
    State: (node) => state(node.state === "Ready" ? "good" : "warn", node.state),
    Allocatable: (node) => needs(node.allocatable),
    Taints: rows.some((node) => node.taints.length) && ((node) => chips(node.taints)),
  });
  return [list, total > rows.length && h("footer.muted", `and ${number(total - rows.length)} more`)];
}
