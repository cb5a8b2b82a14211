import { h } from "../dom.js";
import { live } from "../live.js";
import { age, chips, empty, ready, state, table } from "../parts/basics.js";
import { count } from "../parts/quota.js";
import { needs } from "../parts/workloads.js";
import { workloadsHref } from "../router.js";

export function workers() {
  return [h("header.heading", h("h1", "Worker clusters")), h("section.card", ready(live("workers"), list))];
}

function list(rows) {
  if (!rows.length) {
    return empty(
      "No worker clusters",
      "Jobs run in this cluster. With MultiKueue, each MultiKueueCluster appears here.",
    );
  }
  const connection = (worker) =>
    worker.problem ? [state("bad", "Not connected"), h("p.muted.prose", worker.problem)] : state("good", "Connected");
  return table(rows, {
    Name: (worker) => h("a.row-link", { href: workloadsHref({ worker: worker.key }) }, worker.key),
    State: connection,
    Since: (worker) => age(worker.since, " ago"),
    Configs: (worker) => chips(worker.configs),
    "In use": (worker) => needs(worker.used, 3),
    "#Running": (worker) => count(worker.running),
    "#Offered": (worker) => count(worker.offered),
  });
}
