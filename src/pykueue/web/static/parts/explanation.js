// The scheduler's own account of a Workload, as `pykueue explain` gives it.

import { h } from "../dom.js";
import { number, plural, secondsSince, span } from "../format.js";
import { status } from "../live.js";
import { actionButton } from "./actions.js";
import { age, facts, link, table } from "./basics.js";

export const EXPLAIN_SECONDS = 15; // each answer has the controller run its scheduler several times

export function explanation(told, row) {
  const { flavors = [], remedies = [], holders = [], ahead = [], notes = [], eviction } = told;
  const part = (title, shown, body) => shown && h("div.part", { key: title }, h("h3", title), body());
  const remedy = (each, index) =>
    h(
      "li",
      h("span.prose", each.text),
      h("span.chip", each.by),
      told.applicable.includes(index) && actionButton(row, "remedy", each),
    );
  return [
    h("p.verdict", told.summary),
    (told.position || told.estimatedStart) && facts(outlook(told)),
    part("What would admit it", remedies.length > 0, () => h("ul.remedies", remedies.map(remedy))),
    part("What it needs", flavors.length > 0, () => fits(flavors)),
    part("Last eviction", eviction, () =>
      h("p.prose", eviction.text, eviction.time && [" · ", h("span.muted", age(eviction.time, " ago"))]),
    ),
    part("Ahead in line", ahead.length > 0, () => peers(ahead)),
    part(`Quota held by ${plural(told.holderCount || holders.length, "workload")}`, holders.length > 0, () =>
      peers(holders),
    ),
    part("Notes", notes.length > 0, () => notes.map((note) => h("p.muted.prose", note))),
  ];
}

function outlook({ position, estimatedStart, estimateBasis = [] }) {
  const wait = -secondsSince(estimatedStart);
  const start = !estimatedStart ? "unknown" : wait < 1 ? "now" : `in about ${span(wait)}`;
  const basis =
    estimateBasis.length > 0 && h("p.muted.basis", estimatedStart && "Assuming: ", estimateBasis.join(". "));
  return [
    ["Place in line", position && `${number(position.inClusterQueue + 1)} of ${number(position.waiting)}`],
    ["Estimated start", (estimatedStart || basis) && [start, basis]],
  ];
}

function fits(flavors) {
  const rows = flavors.flatMap(({ flavor, needs = [], problem }) => [
    ...(problem ? [{ flavor, limit: problem }] : []),
    ...needs.map((need) => ({ flavor, ...need })),
  ]);
  return table(rows, {
    Flavor: (row) => link("resourceflavors", row.flavor),
    Resource: (row) => row.resource,
    "#Needed": (row) => h("b", row.needed),
    "#Free": (row) => row.free,
    "#At most": (row) => row.most,
    "In the way": (row) => (row.limit ? h("span.blocking.prose", row.limit) : h("span.muted", "nothing")),
  });
}

function peers(list) {
  const name = ({ job }) => {
    if (!job) return h("span.muted", "in another namespace");
    const key = `${job.namespace}/${job.kind === "Workload" ? "" : `${job.kind.toLowerCase()}:`}${job.name}`;
    return link("workloads", key, `${job.namespace}/${job.name}`, ["", job.namespace].includes(status().namespace));
  };
  const usage = (peer) => Object.entries(peer.usage ?? {}).map(([resource, held]) => `${held} ${resource}`);
  return table(list, {
    Job: name,
    ClusterQueue: (peer) => link("clusterqueues", peer.clusterQueue),
    Holds: list.some((peer) => peer.usage) && ((peer) => usage(peer).join(" · ")),
    "#Priority": (peer) => number(peer.priority ?? 0),
  });
}
