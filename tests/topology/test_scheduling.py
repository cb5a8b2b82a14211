"""Topology in the scheduler: flavors, preemption, cycles, wake-ups and second passes."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from pykueue.api.domains import HOSTNAME
from pykueue.queueing.messages import why_waiting
from pykueue.scheduler import AssignNodes, Placed, PlacementDelay, PlacementFailed, Policy, Reserved, Wait
from pykueue.scheduler.slices import split_placement
from tests.support.rehearsal import CLASSICAL, FAIR, Rehearsal, pod_set, quotas
from tests.topology.sites import ask, spread

ONE_RACK, ONE_NODE = {"required": "rack"}, {"required": HOSTNAME}
PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}
CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "check"}]}}


def pods(count, topology=ONE_NODE, cpu=1, **fields):
    return pod_set({"cpu": cpu}, count, topology=topology, **fields)


def rehearsal(policy=CLASSICAL, nodes=(("a", 4), ("b", 2)), **spec):
    """Flavors f and g have the same nodes, all in one rack. ClusterQueue q has f."""
    cluster = Rehearsal(policy)
    for name, cpu in nodes:
        add(cluster, name, cpu)
    cluster.topology("t", "rack", HOSTNAME)
    for flavor in "fg":
        cluster.flavor(flavor, nodeLabels={"pool": "p"}, topologyName="t")
    cluster.flavor("plain")
    cluster.queue("q", **{"resourceGroups": quotas(f=100)} | spec)
    return cluster


def add(cluster, name, cpu, rack="r1", pool="p"):
    cluster.node(name, {"cpu": cpu}, rack=rack, pool=pool)


def message(cluster, name):
    return why_waiting(Wait(name, "q", cluster.reasons[name], cluster.obstacles[name]))


def test_placement_is_implied_only_where_every_flavor_has_a_topology():
    cluster = rehearsal()
    cluster.queue("mixed", resourceGroups=quotas(f=100, plain=100))
    cluster.submit("implied", "q", cpu=2)
    cluster.submit("silent", "mixed", cpu=2)
    assert (cluster.nodes_of("implied"), cluster.nodes_of("silent")) == ({"b": 1}, None)
    assert cluster.running["silent"] == "plain"


@pytest.mark.parametrize(
    ("flavor", "wanted", "words"),
    [
        ("plain", pods(1), "ask for a topology and it has none"),
        ("f", pods(1, {"required": "zone"}), "has no level zone, only rack, kubernetes.io/hostname"),
        ("f", pods(1, {"unconstrained": False}), "name no required or preferred level"),
        ("f", pod_set({}, topology=ONE_NODE), "requests nothing from a flavor with a Topology"),
        ("plain", pod_set({}, topology=ONE_NODE), "requests nothing from a flavor with a Topology"),
    ],
)
def test_a_request_that_no_flavor_suits(flavor, wanted, words):
    cluster = rehearsal(resourceGroups=quotas(**{flavor: 100}))
    cluster.submit("w", "q", wanted)
    assert cluster.reasons["w"] == "NoMatchingFlavor"
    assert words in message(cluster, "w")


def group_of(resource, flavor):
    resources = [{"name": resource, "nominalQuota": 100}]
    return {"coveredResources": [resource], "flavors": [{"name": flavor, "resources": resources}]}


def test_one_pod_set_cannot_have_two_topology_flavors_but_may_count_pods_in_a_plain_one():
    cluster = rehearsal(resourceGroups=[group_of("cpu", "f"), group_of("memory", "g"), group_of("pods", "plain")])
    cluster.submit("one", "q", pods(1))
    cluster.submit("two", "q", pod_set({"cpu": 1, "memory": 1}, topology=ONE_NODE))
    assert cluster.nodes_of("one") == {"b": 1}
    assert "placed by f and g at once" in message(cluster, "two")


def test_pods_that_request_nothing_are_placed_by_the_pod_limit():
    cluster = rehearsal(resourceGroups=[group_of("pods", "f")])
    cluster.node("a", {"pods": 2}, rack="r1", pool="p")
    cluster.submit("w", "q", pod_set({}, 2, topology=ONE_NODE))
    assert cluster.nodes_of("w") == {"a": 2}


def test_the_reason_is_told_again_only_when_a_lasting_cause_changes():
    cluster = rehearsal()
    cluster.submit("w", "q", pods(7, ONE_RACK))
    assert message(cluster, "w") == (
        "It does not fit the nodes of ClusterQueue q, even with no other Workload:"
        " pod set main needs room for 7 pods within one rack of flavor f"
    )
    first = cluster.obstacles["w"]
    cluster.scheduler.capacity.add_foreign("b", {"cpu": 2000})
    cluster.submit("other", "q", pods(1))
    cluster.finish("other")
    cluster.settle()
    assert cluster.obstacles["w"] is first
    cluster.node("c", {"cpu": 8}, pool="p")
    cluster.settle()
    assert message(cluster, "w").endswith("(not counting nodes that lack the label rack)")


def test_nothing_is_tried_until_the_topology_is_known():
    cluster = rehearsal()
    cluster.scheduler.set_topology("t", None)
    cluster.submit("w", "q", pods(1))
    assert (cluster.grants, cluster.reasons) == ({}, {})
    cluster.topology("t", HOSTNAME)
    cluster.settle()
    assert cluster.nodes_of("w") == {"b": 1}


def test_the_next_flavor_is_tried_and_the_failure_of_the_first_is_not_told():
    cluster = rehearsal(resourceGroups=quotas(f=100, large=100))
    cluster.flavor("large", nodeLabels={"pool": "large"}, topologyName="t")
    add(cluster, "z", 8, pool="large")
    cluster.enqueue("w", "q", pods(8))
    assert not any(isinstance(decision, Wait) for decision in cluster.decide())
    assert cluster.nodes_of("w") == {"z": 8}


def test_partial_admission_shrinks_to_the_nodes():
    cluster = rehearsal()
    cluster.submit("w", "q", pods(10, min_count=1))
    assert cluster.nodes_of("w") == {"a": 4}


@pytest.mark.parametrize("cohort", ["", "shared"])
def test_flavors_that_share_nodes_do_not_overbook_them_and_wake_each_other(cohort):
    cluster = rehearsal(cohortName=cohort)
    cluster.queue("r", resourceGroups=quotas(g=100), cohortName=cohort)
    cluster.queue("s", resourceGroups=quotas(g=100), cohortName=cohort)
    for name, queue in (("first", "q"), ("second", "r"), ("third", "s")):
        cluster.enqueue(name, queue, pods(2, cpu=1 + (name == "third")))
    cluster.settle()
    assert (cluster.nodes_of("first"), cluster.nodes_of("second")) == ({"b": 2}, {"a": 2})
    assert "waits for other Workloads to leave the nodes" in message(cluster, "third")
    cluster.finish("second")
    cluster.decide()
    assert cluster.nodes_of("third") == {"a": 2}


def test_a_head_that_lost_its_nodes_to_a_passing_hold_is_tried_again():
    cluster = rehearsal(nodes=[("a", 4)], cohortName="shared")
    cluster.queue("r", resourceGroups=quotas(f=100), cohortName="shared")
    cluster.submit("running", "q", pods(1))
    cluster.enqueue("large", "q", pods(4))
    cluster.submit("small", "r", pods(1))
    assert set(cluster.grants) == {"running", "small"}


def test_new_nodes_and_ended_foreign_pods_wake_the_parked_together_and_the_most_urgent_first():
    cluster = rehearsal(nodes=[])
    cluster.queue("r", resourceGroups=quotas(g=100))
    cluster.submit("routine", "q", pods(2))
    cluster.submit("urgent", "r", pods(2), priority=1)
    cluster.scheduler.capacity.add_foreign("a", {"cpu": 4000})
    for name, cpu in (("a", 4), ("b", 1), ("c", 2)):
        add(cluster, name, cpu)
        assert cluster.decide() == []
    cluster.settle()
    assert {name: cluster.nodes_of(name) for name in cluster.grants} == {"urgent": {"c": 2}}
    cluster.scheduler.capacity.add_foreign("a", {"cpu": -4000})
    cluster.settle()
    assert cluster.nodes_of("routine") == {"a": 2}


def test_a_crowd_of_new_nodes_is_not_cut_short_by_another_flavors_wake_up():
    cluster = rehearsal(nodes=[])
    cluster.flavor("g", nodeLabels={"pool": "other"}, topologyName="t")
    cluster.queue("r", resourceGroups=quotas(g=100))
    cluster.submit("elsewhere", "r", pods(2))
    cluster.submit("w", "q", pods(2))
    for name, cpu, pool in (("z", 2, "other"), ("roomy", 4, "p"), ("tight", 2, "p")):
        add(cluster, name, cpu, pool=pool)
        cluster.decide()
        cluster.now += 0.75
        cluster.decide()
    cluster.settle()
    assert cluster.nodes_of("w") == {"tight": 2}


@pytest.mark.parametrize("policy", [CLASSICAL, FAIR])
def test_only_those_in_the_way_are_preempted(policy):
    cluster = rehearsal(policy, **PREEMPTS)
    cluster.submit("in-the-way", "q", pods(3))
    cluster.submit("spared", "q", pods(2))
    cluster.submit("never", "q", pods(5), priority=1)
    cluster.submit("urgent", "q", pods(4), priority=1)
    assert cluster.evictions == {"in-the-way": 1}
    assert (cluster.nodes_of("urgent"), cluster.reasons["never"]) == ({"a": 4}, "TopologyPlacementFailed")


@pytest.mark.parametrize("withdrawn", [False, True])
def test_nodes_that_are_being_cleared_are_held_against_other_trees(withdrawn):
    cluster = rehearsal(nodes=[("a", 4)], **PREEMPTS)
    cluster.queue("r", resourceGroups=quotas(g=100))
    for name, queue in (("quick", "q"), ("slow", "q"), ("neighbour", "r")):
        cluster.submit(name, queue, pods(2))
    cluster.enqueue("urgent", "q", pods(4), priority=1)
    cluster.decide()
    cluster.finish("quick")
    cluster.now += 10
    cluster.decide()
    assert set(cluster.grants) == {"slow"}
    if withdrawn:
        cluster.finish("urgent")
    cluster.settle()
    assert set(cluster.grants) == ({"slow", "neighbour"} if withdrawn else {"urgent"})


def test_a_head_held_back_for_others_pods_is_placed_anew_if_its_node_vanishes():
    cluster = rehearsal(Policy(block_admission=True))
    cluster.submit("first", "q", pods(1, cpu=3))
    cluster.submit("held", "q", pods(2))
    cluster.scheduler.capacity.set_node("b", None)
    cluster.finish("first")
    cluster.settle()
    assert cluster.nodes_of("held") == {"a": 2}


def test_a_new_slice_of_an_elastic_job_keeps_the_nodes_of_the_old():
    cluster = rehearsal()
    cluster.submit("old", "q", pods(2, {"unconstrained": True}))
    cluster.enqueue("new", "q", pods(5, {"unconstrained": True}))
    waiting = cluster.submitted["new"]
    cluster.scheduler.put(replace(waiting, shape=replace(waiting.shape, replaces="old")), cluster.now)
    cluster.settle()
    cluster.submit("rest", "q", pods(1))
    assert (cluster.nodes_of("new"), cluster.nodes_of("rest")) == ({"a": 3, "b": 2}, {"a": 1})


def check(state, **selector):
    updates = [{"name": "main", "nodeSelector": selector}]
    return [{"name": "check", "state": state, "lastTransitionTime": "2030-01-01T00:00:00Z", "podSetUpdates": updates}]


def provisioned(delay=PlacementDelay.PROVISIONING, **spec):
    cluster = rehearsal(**CHECKED, **spec)
    cluster.scheduler.set_check("check", delay)
    return cluster


def test_a_delayed_pod_set_is_placed_once_its_check_is_ready_and_its_nodes_exist():
    cluster = provisioned()
    cluster.submit("w", "q", pods(2))
    assert cluster.grants["w"][0].delayed
    cluster.report("w", admitted=False, admissionChecks=check("Pending"))
    assert cluster.scheduler.next_wake == float("inf")

    cluster.report("w", admitted=False, admissionChecks=check("Ready", rack="new"))
    waits, told = [], []
    for _ in range(7):
        waits.append(cluster.scheduler.next_wake - cluster.now)
        cluster.now += waits[-1]
        told += cluster.decide()
    assert waits == [1, 2, 4, 8, 16, 30, 30]
    assert [type(decision) for decision in told] == [PlacementFailed]
    add(cluster, "c", 8, rack="new")
    cluster.now += 30
    assert [type(decision) for decision in cluster.decide()] == [AssignNodes]
    assert cluster.nodes_of("w") == {"c": 2}


def test_a_check_on_another_flavor_delays_nothing():
    rules = {"admissionChecks": [{"name": "check", "onFlavors": ["g"]}]}
    cluster = rehearsal(resourceGroups=quotas(f=100, g=100), admissionChecksStrategy=rules)
    cluster.scheduler.set_check("check", PlacementDelay.PROVISIONING)
    cluster.submit("w", "q", pods(2))
    assert cluster.nodes_of("w") == {"b": 2}


def test_a_manager_of_other_clusters_never_places_and_needs_no_topology():
    cluster = provisioned(PlacementDelay.DISPATCH)
    cluster.scheduler.set_topology("t", None)
    cluster.submit("w", "q", pods(50))
    cluster.report("w", admitted=False, admissionChecks=check("Ready"))
    cluster.now += 1
    assert cluster.decide() == []
    assert cluster.grants["w"][0].delayed


def test_a_delayed_pod_set_preempts_for_nodes_alone_and_its_victims_cannot_come_back_first():
    cluster = provisioned(nodes=[("a", 4)], resourceGroups=quotas(f=7), **PREEMPTS)
    cluster.queue("r", resourceGroups=quotas(g=100))
    for name, count, priority in (("low", 2, 0), ("spared", 1, 1), ("urgent", 3, 2)):
        cluster.submit(name, "q", pods(count), priority=priority)
        cluster.report(name, admitted=False, admissionChecks=check("Ready"))
        cluster.now += 1
        cluster.decide()
    assert set(cluster.leaving) == {"low"}
    cluster.submit("neighbour", "r", pods(1))
    assert cluster.nodes_of("urgent") == {"a": 3}
    assert (cluster.evictions, cluster.reasons["neighbour"]) == ({"low": 1}, "WaitingForQuota")


def test_a_failed_node_is_replaced_or_else_the_workload_is_evicted():
    cluster = rehearsal(nodes=[("a", 4), ("b", 2), ("c", 2)], **PREEMPTS)
    cluster.submit("w", "q", pods(6, ONE_RACK), priority=1)
    cluster.scheduler.capacity.set_node("b", None)
    cluster.report("w", unhealthyNodes=[{"name": "b"}])
    cluster.settle()
    assert cluster.nodes_of("w") == {"a": 4, "c": 2}

    add(cluster, "d", 2)
    cluster.submit("safe", "q", pods(2))
    cluster.scheduler.capacity.set_node("c", None)
    cluster.report("w", unhealthyNodes=[{"name": "c"}])
    cluster.now += 1
    cluster.decide()
    assert cluster.leaving == {"w": "NodeFailures"}


def test_a_node_that_recovers_in_time_is_kept():
    cluster = rehearsal()
    cluster.submit("w", "q", pods(2))
    cluster.report("w", unhealthyNodes=[{"name": "b"}])
    cluster.report("w")
    cluster.now += 60
    assert cluster.decide() == []


def random_world(rng):
    cpus = {f"n{number}": rng.randint(1, 6) for number in range(rng.randint(2, 6))}
    cluster = rehearsal(rng.choice([CLASSICAL, FAIR]), nodes=[])
    for name, cpu in cpus.items():
        add(cluster, name, cpu, rack=f"r{rng.randrange(2)}")
    for name in "qrst":
        rules = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": rng.choice(["Never", "Any"])}
        flavors = {flavor: rng.randint(2, 12) for flavor in rng.sample("fg", rng.randint(1, 2))}
        cluster.queue(name, cohortName=rng.choice(["x", "x", "y"]), resourceGroups=quotas(**flavors), preemption=rules)
    return cluster, cpus


@pytest.mark.parametrize("seed", range(100))
def test_no_node_is_overbooked_even_while_victims_still_run_and_no_room_is_lost(seed):
    rng = random.Random(seed)
    cluster, cpus = random_world(rng)
    decide, size = cluster.decide, {}

    def checked():
        decisions, used = decide(), Counter()
        for name in cluster.grants:
            used.update({node: count * size[name] for node, count in cluster.nodes_of(name).items()})
        assert all(used[node] <= cpu for node, cpu in cpus.items())
        return decisions

    cluster.decide = checked
    for step in range(20):
        if cluster.grants and rng.random() < 0.3:
            cluster.finish(rng.choice(sorted(cluster.grants)))
        for name in (f"w{step}-{number}" for number in range(rng.choice([0, 1, 4]))):
            size[name] = rng.randint(1, 2)
            wanted = pods(rng.randint(1, 3), rng.choice([ONE_RACK, ONE_NODE, None]), size[name])
            cluster.enqueue(name, rng.choice("qrst"), wanted, priority=rng.randrange(3))
        cluster.settle(lambda victims: [rng.choice(sorted(victims))])

    for name in list(cluster.submitted):
        cluster.finish(name)
    cluster.queue("all", resourceGroups=quotas(f=100))
    size["everything"] = 1
    cluster.submit("everything", "all", pods(sum(cpus.values()), None))
    assert cluster.nodes_of("everything") == cpus


@pytest.mark.parametrize(("trim", "kept"), [(False, {"a": 3, "b": 3}), (True, {"a": 3, "b": 1})])
def test_a_smaller_slice_keeps_all_its_nodes_or_those_of_its_first_ranks(trim, kept):
    placed = Placed("main", "f", (), (HOSTNAME,), ((("a",), 3), (("b",), 3)))
    running = Reserved("w", "uid", "q", "main", 0, 0, 0, {}, placed=(placed,))
    found, [added] = split_placement([ask(4, {})], running, trim=trim)
    assert (spread(found["main"]), added.pods) == (kept, 0)
