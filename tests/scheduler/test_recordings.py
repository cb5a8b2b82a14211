"""The conformance suites that only create and finish Jobs, replayed on the scheduler alone."""

import pytest

from pykueue.api import keys
from pykueue.api.features import Features
from pykueue.api.topology import TopologyRequest
from pykueue.jobs.templates import dig
from pykueue.jobs.topology import topology_request
from pykueue.queueing.convert import WorkloadConverter
from pykueue.scheduler import Policy
from tests.support.recordings import load, recorded_admissions
from tests.support.rehearsal import FAIR, Rehearsal, pod_set

SUITES = {"random-quota": Policy(), "random-preemption": Policy(), "random-fair": FAIR, "random-topology": Policy()}
SUITES |= {"topology-balanced": Policy(balanced_placement=True), "topology-affinity": Policy()}
ON_GPUS = 3, {"cpu": "$-b", "example.com/gpu": "$-gpu"}
KNOWN_DIFFERENCES = {  # the step, and each job's (ours, recorded); conformance/README.md says why
    "random-preemption": {
        "preemption-20": (18, {"j16": (ON_GPUS, None), "j1": (None, ON_GPUS)}),
        "preemption-47": (
            15,
            {
                "j14": ((3, {"cpu": "$-a"}), None),
                "j11": (None, (1, {"cpu": "$-a"})),
                "j13": (None, (2, {"cpu": "$-a"})),
            },
        ),
    }
}
LOOP = {"eviction loop": True}


class Player:
    def __init__(self, policy):
        self.cluster = Rehearsal(policy)
        self.cluster.converter = WorkloadConverter(features=Features(preferred_affinity=True))
        self.priorities, self.queues, self.finished = {}, {}, set()

    def perform(self, action):
        if "finish" in action:
            if (name := action["finish"].removeprefix("Job/")) in self.cluster.grants:
                self.cluster.finish(name)
                self.finished.add(name)
            return
        obj = action["create"]
        name, spec = obj["name"], obj.get("spec", {})
        match obj["kind"]:
            case "ResourceFlavor":
                self.cluster.flavor(name, **spec)
            case "Topology":
                self.cluster.topology(name, *(level["nodeLabel"] for level in spec["levels"]))
            case "Node":
                self.cluster.node(name, obj["status"]["allocatable"], **obj["labels"])
            case "Cohort":
                self.cluster.cohort(name, **spec)
            case "ClusterQueue":
                self.cluster.queue(name, **spec)
            case "LocalQueue":
                self.queues[name] = spec["clusterQueue"]
            case "WorkloadPriorityClass":
                self.priorities[name] = obj["value"]
            case "Job":
                minimum = obj.get("annotations", {}).get(keys.JOB_MIN_PARALLELISM)
                pod = dig(spec, "template", "spec") or {}
                topology = topology_request(dig(spec, "template", "metadata", "annotations"), TopologyRequest())
                pods = pod_set(obj["requests"], obj.get("count", 1), "main", minimum and int(minimum), topology, **pod)
                priority = self.priorities.get(obj.get("priorityClass"), 0)
                self.cluster.enqueue(name, self.queues[obj["queue"]], pods, priority=priority)

    def admissions(self):
        return {
            name: self.cluster.nodes_of(name) or (grant.pods, grant.flavors)
            for name, (grant,) in self.cluster.grants.items()
        }


def first_difference(scenario, recording, policy, pick=list):
    player, facts = Player(policy), {}
    for number, (actions, changes) in enumerate(zip(scenario["steps"], recording, strict=False)):
        before = player.cluster.evictions.copy()
        for action in actions:
            player.perform(action)
        player.cluster.settle(pick)
        assert max((player.cluster.evictions - before).values(), default=0) <= 3
        facts |= changes
        ours = player.admissions()
        theirs = {name: each for name, each in recorded_admissions(facts).items() if name not in player.finished}
        if changes != LOOP and ours != theirs:
            names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
            return number, {name: (ours.get(name), theirs.get(name)) for name in names}
    return None


@pytest.mark.parametrize("pick", [list, lambda victims: list(victims)[:1]], ids=["together", "one-by-one"])
@pytest.mark.parametrize("suite", SUITES)
def test_decisions_agree_with_the_recording_however_victims_stop(suite, pick):
    recordings = load("expected", suite)
    differences = {
        scenario["name"]: difference
        for scenario in load("suites", suite)["scenarios"]
        if (difference := first_difference(scenario, recordings[scenario["name"]], SUITES[suite], pick))
    }
    assert differences == KNOWN_DIFFERENCES.get(suite, {})
