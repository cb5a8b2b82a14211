"""Queue policies for a world, and what they promise. Only seeds from FIRST_SEED on have them, or their CRDs."""

from dataclasses import replace
from datetime import datetime

from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from tests.faults.oracle import require
from tests.faults.workloads import admission, holds, is_active, replaces
from tests.faults.world import PRIORITIES, manifest

FIRST_SEED = 1_000_002
FIRST_GENTLE_SEED = 2_000_004
"""From here on, the policies also change the order, give notice and shrink elastic Jobs."""
FIRST_DATED_SEED = 3_000_006
"""From here on, there are Reservations and quota overrides too. Half of the worlds have the gentle policies."""


def with_policies(world, rng, *, gentle):
    policies = []
    for number, name in enumerate(world.local_queues):
        local = {"order": rng.choice(["Priority", "Submission"]), "maxRunning": rng.choice([1, 2, 9])}
        local |= rng.choice([{}, {"maxResources": {"cpu": world.largest_job}}])
        local |= rng.choice([{}, {"timeLimit": {"maxSeconds": 3000}}])
        least = rng.choice([0, 4])
        cluster = {"minimumRunTime": {"withinClusterQueueSeconds": least, "reclaimWithinCohortSeconds": least}}
        cluster |= rng.choice([{}, {"backfill": {"order": rng.choice(["Queue", "ShortestFirst"])}}])
        if gentle:
            local = {"maxRunning": 9}
            cluster["preemption"] = {"noticeSeconds": rng.choice([0, 3]), "shrinkElasticJobs": True}
            cluster |= rng.choice([{}, {"aging": {"priorityPerHour": 3600}}]) | rng.choice([{}, {"prediction": {}}])
            cluster["order"] = {"by": rng.choice(["Arrival", "SmallestFirst"]), "overdueAfterSeconds": 10}
        policies.append(manifest(LocalQueuePolicy, name, spec=local))
        policies.append(manifest(ClusterQueuePolicy, f"cq-{number}", spec=cluster))
    return replace(_crowded(world) if gentle else world, policies=policies)


def _crowded(world):
    """The first job fills a queue in which priority preempts, and small urgent ones follow it."""
    for resource, body in world.objects:
        if resource.kind == "ClusterQueue":
            body["spec"]["preemption"]["withinClusterQueue"] = "LowerPriority"
    lowest, *higher = sorted(PRIORITIES, key=PRIORITIES.get)
    first, *others = world.plans
    plans = [first._replace(at=0, priority=lowest, pods=world.largest_job)]
    for number, plan in enumerate(others):
        plans.append(plan._replace(at=3 + number, queue=first.queue, priority=higher[number % len(higher)], pods=1))
    return replace(world, plans=plans)


class PolicyOracle:
    """The policies are there before the controller starts, so it has no excuse."""

    def __init__(self, simulation):
        self._objects = simulation.server.objects

    def observe(self, write):
        if write.plural != "workloads" or not (self._objects["localqueuepolicies"] and admission(write.new)):
            return
        if not admission(write.old) and not replaces(write.new):
            self._check_running(write.new["metadata"]["namespace"], write.new["spec"]["queueName"])
        if holds(write.new, "Preempted") and not holds(write.old, "Preempted"):
            policy = self._objects["clusterqueuepolicies"][admission(write.new)["clusterQueue"]]
            ran = _since(write.new, "Preempted") - _since(write.new, "QuotaReserved")
            least = policy["spec"]["minimumRunTime"]["withinClusterQueueSeconds"]
            require(ran.total_seconds() >= least, f"{write.key} was preempted while protected")

    def _check_running(self, namespace, queue):
        charged = {
            key: each
            for key, each in self._objects["workloads"].items()
            if admission(each) and is_active(each) and not holds(each, "Evicted")
        }
        running = charged.keys() - {replaces(each) for each in charged.values()}
        count = sum(charged[key]["spec"]["queueName"] == queue for key in running)
        most = self._objects["localqueuepolicies"][f"{namespace}/{queue}"]["spec"]["maxRunning"]
        require(count <= most, f"maxRunning is exceeded: {queue} runs {count}")


def _since(workload, type):
    (found,) = (each for each in workload["status"]["conditions"] if each["type"] == type)
    return datetime.fromisoformat(found["lastTransitionTime"])
