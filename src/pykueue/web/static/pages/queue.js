// One ClusterQueue, LocalQueue or cohort.

import { h } from "../dom.js";
import { amount, number, words } from "../format.js";
import { SLOWLY, live } from "../live.js";
import { card, empty, facts, link, notice, ready, table } from "../parts/basics.js";
import { columns, conditions, detail } from "../parts/detail.js";
import { ownQuotaTable, quotaTable, treeCard } from "../parts/quota.js";
import { needs, workloadList, workloadTable } from "../parts/workloads.js";
import { workloadsHref } from "../router.js";
import { clusterQueueLink, clusterQueueTable, health, localQueueTable } from "./queues.js";

const home = () => h("a", { href: "#/queues" }, "Queues");

export function clusterQueue(here) {
  return ready(live(here.path), (queue) => {
    const trail = [home(), ...queue.ancestors.map((name) => link("cohorts", name))];
    const quotas = quotaTable(queue.quotas, undefined, { limits: queue.inCohort });
    const quota = card("Quota", queue.quotas.length ? quotas : empty("It has no quota"));
    return detail(here, { kind: "ClusterQueue", name: queue.key, badge: health(queue), trail }, () =>
      body(here, queue, { clusterQueue: queue.key }, quota, card("LocalQueues", localQueueTable(queue.localQueues))),
    );
  });
}

export function localQueue(here) {
  return ready(live(here.path), (queue) => {
    const [namespace, name] = queue.key.split("/");
    const trail = [home(), clusterQueueLink(queue)];
    const usage = table(queue.usage, {
      Flavor: (each) => link("resourceflavors", each.flavor),
      Resource: (each) => each.resource,
      "#In use": (each) => amount(each.resource, each.used),
      "#Admitted": (each) => amount(each.resource, each.admitted),
    });
    return detail(here, { kind: "LocalQueue", name: queue.key, badge: health(queue), trail }, () =>
      body(here, queue, { namespace, localQueue: name }, queue.usage.length > 0 && card("Usage", usage)),
    );
  });
}

export function cohort(here) {
  return ready(live(here.path), ({ key, problem, tree, ancestors, stored, own, settings, clusterQueues }) => {
    const trail = [home(), ...ancestors.map((name) => link("cohorts", name))];
    return detail(here, { kind: "Cohort", name: key, trail, stored }, () => [
      problem && notice("warn", "Nothing is admitted in this cohort", problem),
      columns(
        [treeCard("Quota", tree, here.params), own.length > 0 && card("Its own quota", ownQuotaTable(own))],
        card("Settings", facts(settings)),
      ),
      clusterQueues.length > 0 && card("ClusterQueues", clusterQueueTable(clusterQueues)),
    ]);
  });
}

function body(here, queue, filter, quota, more) {
  const all = (state) => h("a", { href: workloadsHref({ ...filter, state }) }, "All");
  const running = live("workloads", { ...filter, state: "Running", pageSize: 10 });
  const runners = ({ rows }) => (rows.length ? workloadTable(rows, { narrow: true }) : empty("Nothing is running"));
  return [
    queue.problem && notice("warn", "This queue admits nothing", queue.problem),
    queue.excess && notice("warn", "This queue is over its quota", queue.excess),
    columns(
      [quota, card("Running", ready(running, runners), all("Running")), more, conditions(queue.conditions)],
      [card("Next in line", line(here, queue), all("Waiting")), card("Settings", facts(queue.settings))],
    ),
  ];
}

function line(here, queue) {
  const place = (row) => h("span.place", row.position == null ? "–" : number(row.position + 1));
  const remark = (row) => [needs(row.requests, 1), words(row.reason)].filter(Boolean).join(" · ");
  const draw = (rows) => (rows.length ? workloadList(rows, place, remark) : empty("Nobody is in line"));
  return [
    ready(live(`${here.path}/line`, { waiting: queue.waiting }, SLOWLY), draw),
    queue.blocked > 0 && h("footer.muted.prose", `${number(queue.blocked)} blocked, and in no line yet`),
  ];
}
