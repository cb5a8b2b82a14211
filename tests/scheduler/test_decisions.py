"""Rules of scheduling that the random recordings do not reach, each in its smallest form."""

from fractions import Fraction

import pytest
from msgspec.structs import replace

from pykueue.scheduler import FlavorResource, Policy, PreemptionReason, UsageDecay, WaitReason
from tests.support.rehearsal import FAIR, Rehearsal, pod_set, quotas

BY_USAGE = {"admissionMode": "UsageBasedAdmissionFairSharing"}


def cluster_with(policy=None, **queues):
    cluster = Rehearsal(policy or Policy())
    for flavor in "abc":
        cluster.flavor(flavor)
    for name, spec in queues.items():
        cluster.queue(name, **spec)
    return cluster


def member(flavors, **spec):
    return {"cohortName": "pool", "resourceGroups": quotas(**flavors), **spec}


def test_lending_and_borrowing_limits_bound_what_is_free():
    cluster = cluster_with(FAIR, x=member({"a": (10, None, 4)}), y=member({"a": (6, 3)}))
    cluster.submit("w", "x", cpu=8)
    x, y = (cluster.scheduler.cluster_queue(name).account(FlavorResource("a", "cpu")) for name in "xy")
    assert (x.free(), y.free(), x.max_available, y.max_available) == (8000, 8000, 16000, 9000)
    cluster.submit("v", "y", cpu=8)
    assert cluster.scheduler.cluster_queue("y").weighted_share() == 200


@pytest.mark.parametrize(
    ("pods", "reason"),
    [
        (pod_set({"cpu": 3}), WaitReason.WAITING_FOR_QUOTA),
        (pod_set({"cpu": 5}), WaitReason.EXCEEDS_MAX_QUOTA),
        (pod_set({"cpu": 1}, nodeSelector={"pool": "other"}), WaitReason.NO_MATCHING_FLAVOR),
        (pod_set({"memory": 1}), WaitReason.NO_MATCHING_FLAVOR),
    ],
)
def test_a_failed_attempt_says_why(pods, reason):
    cluster = cluster_with(q={"resourceGroups": quotas(a=4)})
    cluster.flavor("a", nodeLabels={"pool": "main"})
    cluster.submit("first", "q", cpu=2)
    cluster.submit("w", "q", pods)
    assert cluster.reasons == {"w": reason}


@pytest.mark.parametrize(
    ("expressions", "flavor"),
    [
        ([{"key": "pool", "operator": "In", "values": ["b"]}], "b"),
        ([{"key": "pool", "operator": "NotIn", "values": ["a", "b"]}], "c"),
        ([{"key": "zone", "operator": "In", "values": ["east"]}], "a"),
    ],
)
def test_affinity_rules_out_flavors_only_by_labels_that_they_set(expressions, flavor):
    cluster = cluster_with(q={"resourceGroups": quotas(a=1, b=1, c=1)})
    for name in "ab":
        cluster.flavor(name, nodeLabels={"pool": name})
    required = {"nodeSelectorTerms": [{"matchExpressions": expressions}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    cluster.submit("w", "q", pod_set({"cpu": 1}, affinity=affinity))
    assert cluster.running == {"w": flavor}


def test_later_pod_sets_see_what_earlier_ones_took():
    cluster = cluster_with(q={"resourceGroups": quotas(a=3, b=3)})
    cluster.submit("w", "q", pod_set({"cpu": 2}, name="leader"), pod_set({"cpu": 2}, name="workers"))
    assert [grant.flavors["cpu"] for grant in cluster.grants["w"]] == ["a", "b"]


def test_a_scan_that_goes_round_for_ever_does_not_block_the_queue():
    cluster = cluster_with(q={"resourceGroups": quotas(a=4, b=4)})
    cluster.submit("hopeless", "q", *(pod_set({"cpu": 3}, name=name) for name in "xyz"))
    cluster.submit("small", "q", cpu=1)
    assert cluster.running.keys() == {"small"}


def test_a_job_that_is_submitted_again_is_told_why_again():
    cluster = cluster_with(q={"resourceGroups": quotas(a=4)})
    cluster.submit("first", "q", cpu=5)
    cluster.finish("first")
    cluster.submit("second", "q", cpu=5)
    assert cluster.reasons["second"] is WaitReason.EXCEEDS_MAX_QUOTA


def test_a_preemptor_that_lost_its_quota_to_a_check_may_preempt_the_same_victim_again():
    cluster = cluster_with(q={"resourceGroups": quotas(a=4), "preemption": {"withinClusterQueue": "LowerPriority"}})
    cluster.submit("victim", "q", cpu=4)
    cluster.submit("preemptor", "q", cpu=4, priority=9)
    for dormant in (True, False):
        cluster.scheduler.put(
            replace(cluster.submitted["preemptor"], ineligible=dormant, stale_reason=True), cluster.now
        )
        cluster.settle()
    assert cluster.evictions == {"victim": 2}


def test_a_veto_passes_over_one_workload_and_not_its_shape():
    cluster = cluster_with(q={"resourceGroups": quotas(a=4)})
    for name in ("vetoed", "twin"):
        cluster.enqueue(name, "q", cpu=2)
    cluster.scheduler.put(replace(cluster.submitted["vetoed"], check_failed=True), cluster.now)
    cluster.settle()
    assert (cluster.running.keys(), cluster.reasons) == ({"twin"}, {"vetoed": WaitReason.VETOED})
    cluster.scheduler.put(cluster.submitted["vetoed"], cluster.now)
    cluster.settle()
    assert cluster.running.keys() == {"twin", "vetoed"}


def test_undeclared_resources_can_be_ignored():
    cluster = cluster_with(Policy(ignore_undeclared=True), q={"resourceGroups": quotas(a=1)})
    cluster.submit("w", "q", pod_set({"cpu": 1, "memory": 5}))
    assert cluster.grants["w"][0].amounts == {"cpu": 1000}


def test_a_wake_up_tries_one_workload_of_each_shape():
    cluster = cluster_with(q={"resourceGroups": quotas(a=4)})
    cluster.submit("running", "q", cpu=4)
    for number in range(500):
        cluster.enqueue(f"w{number}", "q", cpu=3 + number % 2)
    cluster.settle()
    assert cluster.reasons.keys() == {"w0", "w1"}
    cluster.finish("running")
    assert [decision.key for decision in cluster.decide()] == ["w0", "w2"]


def test_victims_on_their_way_back_are_tried_before_parked_workloads():
    cluster = cluster_with(q={"resourceGroups": quotas(a=6), "preemption": {"withinClusterQueue": "LowerPriority"}})
    cluster.submit("large", "q", cpu=4, priority=1)
    cluster.submit("small", "q", cpu=2, priority=0)
    cluster.submit("parked", "q", cpu=3, priority=1)
    cluster.enqueue("urgent", "q", cpu=5, priority=2)
    cluster.decide()
    cluster.release("large")
    assert not any(decision.key == "parked" for decision in cluster.decide())
    cluster.release("small")
    cluster.settle()
    assert cluster.running.keys() == {"urgent"}


def test_a_victim_does_not_take_back_what_its_preemptor_waits_for():
    reclaiming = {"reclaimWithinCohort": "LowerPriority", "borrowWithinCohort": {"policy": "LowerPriority"}}
    cluster = cluster_with(x=member({"a": 2}), y=member({"a": 0}, preemption=reclaiming), lender=member({"a": 2}))
    for name in ("v1", "v2"):
        cluster.submit(name, "x", cpu=2)
    cluster.enqueue("urgent", "y", cpu=2, priority=1)
    cluster.settle()
    assert cluster.running.keys() == {"v1", "urgent"}
    assert cluster.evictions == {"v2": 1}


def test_a_claim_is_restored_from_the_reason_that_the_preemptor_shows():
    cluster = cluster_with(q={"resourceGroups": quotas(a=4)})
    cluster.enqueue("newcomer", "q", cpu=3, priority=9)
    cluster.enqueue("preemptor", "q", cpu=3, priority=1)
    cluster.scheduler.remove("preemptor", cluster.now)
    cluster.scheduler.put(replace(cluster.submitted["preemptor"], preempting=True), cluster.now)
    cluster.settle()
    assert cluster.running.keys() == {"preemptor"}


def test_a_flavor_that_borrows_one_resource_still_preempts_for_another():
    def both(cpu, memory):
        resources = [{"name": "cpu", "nominalQuota": cpu}, {"name": "memory", "nominalQuota": memory}]
        return [{"coveredResources": ["cpu", "memory"], "flavors": [{"name": "a", "resources": resources}]}]

    fungibility = {"whenCanBorrow": "TryNextFlavor", "preference": "PreemptionOverBorrowing"}
    own = {"flavorFungibility": fungibility, "preemption": {"withinClusterQueue": "LowerPriority"}}
    cluster = cluster_with(
        x={"cohortName": "pool", "resourceGroups": both(0, 2), **own},
        y={"cohortName": "pool", "resourceGroups": both(4, 0)},
    )
    cluster.submit("low", "x", pod_set({"memory": 2}))
    cluster.enqueue("high", "x", pod_set({"cpu": 1, "memory": 2}), priority=1)
    cluster.decide()
    assert cluster.leaving == {"low": PreemptionReason.IN_CLUSTER_QUEUE}


def test_a_queue_that_leaves_a_cohort_wakes_those_that_it_kept_waiting():
    cluster = cluster_with(x=member({"a": 4}), y=member({"a": 0}))
    cluster.submit("borrower", "y", cpu=4)
    cluster.submit("owner", "x", cpu=4)
    cluster.queue("y", resourceGroups=quotas(a=0))
    cluster.settle()
    assert cluster.running.keys() == {"borrower", "owner"}


def usage_based(half_life=100.0):
    policy = Policy(usage_decay=UsageDecay(half_life, interval=100.0))
    cluster = cluster_with(policy, q={"resourceGroups": quotas(a=4), "admissionScope": BY_USAGE})
    for name in ("/busy", "/idle"):
        cluster.scheduler.fair_usage.track(name, 1.0, {}, cluster.now)
    return cluster


def test_the_very_next_head_already_sees_a_reservations_penalty():
    cluster = usage_based()
    for name in ("busy1", "busy2", "idle1"):
        cluster.enqueue(name, "q", cpu=2, priority=name.startswith("busy"), local_queue=name[:-1])
    cluster.settle()
    assert cluster.running.keys() == {"busy1", "idle1"}


def test_usage_halves_with_each_half_life():
    cluster = usage_based()
    cluster.now -= 1
    cluster.submit("w", "q", cpu=4, local_queue="busy")
    record = cluster.scheduler.fair_usage.records["/busy"]
    assert record.consumed_resources == {"cpu": 2}
    cluster.scheduler.sample("q", "/busy", cluster.now + 100)
    assert record.consumed_resources == {"cpu": 3}
    cluster.scheduler.remove("w", cluster.now + 100)
    cluster.scheduler.sample("q", "/busy", cluster.now + 200)
    assert record.consumed_resources == {"cpu": Fraction(3, 2)}


def test_a_local_queue_of_no_weight_comes_last():
    cluster = usage_based()
    cluster.scheduler.fair_usage.track("/idle", 0.0, {}, cluster.now)
    cluster.enqueue("idle1", "q", cpu=4, priority=9, local_queue="idle")
    cluster.submit("busy1", "q", cpu=4, local_queue="busy")
    assert cluster.running.keys() == {"busy1"}


def test_a_held_back_head_is_reserved_as_decided_once_all_pods_are_ready():
    cluster = cluster_with(Policy(block_admission=True), q={"resourceGroups": quotas(a=4)})
    cluster.submit("first", "q", cpu=1)
    cluster.submit("held", "q", cpu=1)
    cluster.submit("urgent", "q", cpu=1, priority=9)
    assert cluster.reasons == {"held": WaitReason.WAITING_FOR_PODS_READY}
    cluster.scheduler.put(replace(cluster.scheduler.get("first"), pods_ready=True), cluster.now)
    cluster.settle()
    assert cluster.running.keys() == {"first", "held"}


def test_a_slice_needs_only_the_difference_and_its_undoing_charges_the_old_one_again():
    cluster = cluster_with(q={"resourceGroups": quotas(a=6)})
    cluster.submit("old", "q", cpu=4)
    cluster.enqueue("new", "q", cpu=6)
    waiting = cluster.submitted["new"]
    waiting = replace(waiting, shape=replace(waiting.shape, replaces="old"))
    cluster.scheduler.put(waiting, cluster.now)
    cluster.settle()
    assert cluster.scheduler.counts("q").reserved_usage == {FlavorResource("a", "cpu"): 6000}
    cluster.scheduler.put(replace(waiting, ineligible=True), cluster.now)
    assert cluster.scheduler.counts("q").reserved_usage == {FlavorResource("a", "cpu"): 4000}


def test_a_long_cycle_pauses_after_every_head():
    cluster = cluster_with(**{f"q{number}": member({"a": 1}) for number in range(50)})
    cluster.settle()
    for number in range(50):
        cluster.enqueue(f"w{number}", f"q{number}", cpu=1)
    *pauses, decisions = cluster.scheduler.cycle(cluster.now)
    assert (len(pauses), len(decisions)) == (100, 50)


def test_a_veto_leaves_a_parked_workload_parked_until_it_would_fit():
    cluster = Rehearsal()
    cluster.flavor("f")
    cluster.queue("q", resourceGroups=quotas(f=3))
    for name in "ab":
        cluster.submit(name, "q", cpu=2)
    cluster.scheduler.put(replace(cluster.submitted["b"], check_failed=True), cluster.now)
    cluster.settle()
    assert cluster.reasons["b"] is WaitReason.WAITING_FOR_QUOTA
    cluster.finish("a")
    cluster.settle()
    assert (cluster.reasons["b"], cluster.running) == (WaitReason.VETOED, {})
