"""What gates change in the scheduler's decisions and in the health of nodes, each beside the default."""

import pytest
from msgspec.structs import replace

from pykueue.api.domains import HOSTNAME
from pykueue.queueing.convert import policy_of
from pykueue.queueing.ungating import assignments_of, health_of
from tests.gates.configs import moved
from tests.support.rehearsal import Rehearsal, host, pod_set, quotas
from tests.topology import test_steering as steering
from tests.topology.test_scheduling import add, pods, rehearsal

FAIR = "fairSharing: {preemptionStrategies: [LessThanInitialShare]}"


def cluster_with(*gates, settings=""):
    cluster = Rehearsal(policy_of(moved(*gates, settings=settings)))
    for name in ("a", "b"):
        cluster.flavor(name)
    return cluster


@pytest.mark.parametrize(("gates", "flavor"), [((), "b"), (("FlavorFungibility",), "a")])
def test_a_queue_that_would_rather_not_borrow(gates, flavor):
    cluster = cluster_with(*gates)
    cluster.queue("lender", cohortName="all", resourceGroups=quotas(a=4))
    rules = {"whenCanBorrow": "TryNextFlavor"}
    cluster.queue("q", cohortName="all", resourceGroups=quotas(a=0, b=4), flavorFungibility=rules)
    cluster.submit("w", "q", cpu=2)
    assert cluster.running == {"w": flavor}


@pytest.mark.parametrize(
    ("gates", "running"), [((), {"high": "a", "low": "b"}), (("FlavorFungibility",), {"low": "a", "high": "b"})]
)
def test_a_queue_that_would_rather_preempt(gates, running):
    cluster = cluster_with(*gates)
    rules = {"flavorFungibility": {"whenCanPreempt": "MayStopSearch"}}
    cluster.queue("q", resourceGroups=quotas(a=2, b=2), preemption={"withinClusterQueue": "LowerPriority"}, **rules)
    cluster.submit("low", "q", cpu=2)
    cluster.submit("high", "q", cpu=2, priority=9)
    assert cluster.running == running


@pytest.mark.parametrize("settings", ["", FAIR])
@pytest.mark.parametrize(("gates", "winner"), [((), "urgent"), (("PrioritySortingWithinCohort",), "older")])
def test_the_order_of_heads_in_a_cohort(gates, winner, settings):
    cluster = cluster_with(*gates, settings=settings)
    cluster.cohort("all", resourceGroups=quotas(a=2))
    for name in ("x", "y"):
        cluster.queue(name, cohortName="all", resourceGroups=quotas(a=0))
    cluster.enqueue("older", "x", cpu=2)
    cluster.submit("urgent", "y", cpu=2, priority=9)
    assert list(cluster.running) == [winner]


@pytest.mark.parametrize(("gates", "winner"), [((), "rival"), (("PrioritizePreemptorWorkloads",), "urgent")])
def test_who_gets_what_the_first_victim_frees(gates, winner):
    cluster = cluster_with(*gates)
    cluster.cohort("all", resourceGroups=quotas(a=4))
    rules = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "LowerPriority"}
    rules["borrowWithinCohort"] = {"policy": "LowerPriority"}
    cluster.queue("q", cohortName="all", resourceGroups=quotas(a=0), preemption=rules)
    cluster.queue("other", cohortName="all", resourceGroups=quotas(a=0))
    for name in ("first", "second"):
        cluster.submit(name, "q", cpu=2)
    cluster.enqueue("urgent", "q", cpu=4, priority=1)
    cluster.decide()
    cluster.release("first")
    cluster.enqueue("rival", "other", cpu=2, priority=2)
    cluster.decide()
    cluster.settle()
    assert winner in cluster.running and {"rival", "urgent"} - set(cluster.running)


@pytest.mark.parametrize(("gates", "nodes"), [((), {"a": 3, "b": 2}), (("TASProfileMixed",), {"a": 4, "b": 1})])
def test_where_unconstrained_pods_go(gates, nodes):
    cluster = rehearsal(policy_of(moved(*gates)))
    cluster.submit("w", "q", pods(5, {"unconstrained": True}))
    assert cluster.nodes_of("w") == nodes


def test_without_topology_a_flavor_is_only_its_quota():
    cluster = rehearsal(policy_of(moved("TopologyAwareScheduling")))
    cluster.submit("w", "q", pod_set({"cpu": 10}, 10))
    cluster.submit("beyond", "q", cpu=1)
    assert (cluster.running, cluster.nodes_of("w")) == ({"w": "f"}, None)


@pytest.mark.parametrize(("gates", "evictions"), [((), True), (("TASFailedNodeReplacementFailFast",), False)])
def test_a_failed_node_that_has_no_replacement_yet(gates, evictions):
    cluster = rehearsal(policy_of(moved(*gates)), nodes=(("a", 2),))
    cluster.submit("w", "q", pods(2, {"preferred": HOSTNAME}))
    cluster.scheduler.capacity.set_node("a", None)
    cluster.report("w", unhealthyNodes=[{"name": "a"}])
    cluster.now += 2
    cluster.decide()
    assert ("w" in cluster.leaving) == evictions
    if not evictions:
        add(cluster, "c", 2)
        cluster.wait(60)
        assert cluster.nodes_of("w") == {"c": 2}


UNREADY = replace(host("b", {}, ready="False"), unready_since=100.0)
TAINTED = host("b", {}, spec=steering.TAINTED)


@pytest.mark.parametrize(
    ("gate", "node", "inhabited", "now", "failed", "recheck_at"),
    [
        (None, UNREADY, True, 999, [], None),
        ("TASFailedNodeReplacement", None, False, 999, [], None),
        ("TASReplaceNodeDueToNotReadyOverFixedTime", UNREADY, True, 129, [], 130),
        ("TASReplaceNodeDueToNotReadyOverFixedTime", UNREADY, True, 130, ["b"], None),
        ("TASReplaceNodeDueToNotReadyOverFixedTime", UNREADY, False, 101, ["b"], 130),
        ("TASReplaceNodeOnPodTermination", UNREADY, False, 101, [], 130),
        ("TASReplaceNodeOnPodTermination", UNREADY, True, 130, ["b"], None),
        ("TASReplaceNodeOnPodTermination", TAINTED, True, 0, ["b"], None),
        ("TASReplaceNodeOnNodeTaints", TAINTED, False, 0, [], None),
    ],
)
def test_when_a_node_has_failed(gate, node, inhabited, now, failed, recheck_at):
    hosts, living = {"a": host("a", {}), "b": node}, [steering.pod("x", to="b", on="b")] * inhabited
    assignments, features = list(assignments_of(steering.workload())), moved(*filter(None, [gate])).features
    health = health_of(assignments, steering.steered(*living), hosts.get, lambda _: (), features, now)
    assert (health.failed, health.recheck_at) == (failed, recheck_at)
