"""Queue policies for a world, and what they promise. Only seeds from FIRST_SEED on have them, or their CRDs."""

from dataclasses import replace
from datetime import datetime

from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from tests.faults.oracle import require
from tests.faults.workloads import admission, holds, is_active, replaces
from tests.faults.world import manifest

FIRST_SEED = 1_000_002


def with_policies(world, rng):
    policies = []
    for number, name in enumerate(world.local_queues):
        local = {"order": rng.choice(["Priority", "Submission"]), "maxRunning": rng.choice([1, 2, 9])}
        local |= rng.choice([{}, {"maxResources": {"cpu": world.largest_job}}])
        local |= rng.choice([{}, {"timeLimit": {"maxSeconds": 3000}}])
        least = rng.choice([0, 4])
        cluster = {"minimumRunTime": {"withinClusterQueueSeconds": least, "reclaimWithinCohortSeconds": least}}
        cluster |= rng.choice([{}, {"backfill": {"order": rng.choice(["Queue", "ShortestFirst"])}}])
        policies.append(manifest(LocalQueuePolicy, name, spec=local))
        policies.append(manifest(ClusterQueuePolicy, f"cq-{number}", spec=cluster))
    return replace(world, policies=policies)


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
