import { h } from "../dom.js";
import { number } from "../format.js";
import { live } from "../live.js";
import { card, chips, empty, link, ready, rowLink, state, table } from "../parts/basics.js";
import { count, waiting } from "../parts/quota.js";
import { needs } from "../parts/workloads.js";

const COUNTS = {
  "#Running": (queue) => count(queue.running),
  "#Reserved": (queue) => count(queue.reserved),
  "#Waiting": waiting,
};

export const clusterQueueLink = (queue) =>
  link("clusterqueues", queue.clusterQueue, queue.clusterQueue, queue.hasClusterQueue);

export function queues() {
  const cohorts = live("cohorts").data ?? [];
  return [
    h("header.heading", h("h1", "Queues")),
    card("ClusterQueues", ready(live("clusterqueues"), clusterQueueTable)),
    card("LocalQueues", ready(live("localqueues"), localQueueTable)),
    cohorts.length > 0 && card("Cohorts", cohortTable(cohorts)),
  ];
}

export function health({ problem }) {
  return h("span", { title: problem }, problem ? state("warn", "Inactive") : state("good", "Active"));
}

export function noQueues() {
  const advice = "A ClusterQueue holds quota, and a LocalQueue lets the jobs of one namespace use it.";
  return empty("No ClusterQueues yet", advice, h("code", "pykueue create clusterqueue --help"));
}

export function clusterQueueTable(rows) {
  if (!rows.length) return noQueues();
  return table(rows, {
    Name: (queue) => rowLink("clusterqueues", queue.key),
    State: health,
    Cohort: (queue) => link("cohorts", queue.cohort),
    Flavors: (queue) => chips(queue.flavors),
    Preempts: (queue) => h("span.prose", queue.preempts),
    "#Share": rows.some((queue) => queue.share != null) && ((queue) => number(queue.share ?? 0)),
    ...COUNTS,
  });
}

export function localQueueTable(rows) {
  if (!rows.length) {
    return empty(
      "No LocalQueues yet",
      "Jobs need one in their namespace.",
      h("code", "pykueue create localqueue --help"),
    );
  }
  return table(rows, {
    Name: (queue) => rowLink("localqueues", queue.key),
    State: health,
    ClusterQueue: clusterQueueLink,
    "In use": (queue) => needs(queue.used, 3),
    ...COUNTS,
  });
}

function cohortTable(rows) {
  const isCounted = rows.every((cohort) => cohort.unreadable !== "ClusterQueue");
  return table(rows, {
    Name: (cohort) => rowLink("cohorts", cohort.key),
    State: rows.some((cohort) => cohort.problem) && health,
    Parent: (cohort) => link("cohorts", cohort.parent),
    Members: (cohort) => chips(cohort.members),
    "#Running": isCounted && COUNTS["#Running"],
    "#Waiting": isCounted && COUNTS["#Waiting"],
  });
}
