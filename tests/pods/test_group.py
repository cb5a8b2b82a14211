import random

import msgspec
import pytest

from pykueue.api import keys
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import PodSet, Workload, WorkloadSpec, WorkloadStatus
from pykueue.jobs import Additions, JobError
from pykueue.jobs.pods.group import PodGroup, is_live
from tests.jobs.builders import NOON, pod

PAIR = Workload(spec=WorkloadSpec((PodSet("worker", {}, 2),)))
RUNS, DONE, FAILED, GATED = {"phase": "Running"}, {"phase": "Succeeded"}, {"phase": "Failed"}, {"gated": True}
DELETED = {"deleted": True}
EVICTED = {"deleted": True, "conditions": ["TerminationTarget"]}
FINAL = {"annotations": {keys.RETRIABLE_IN_GROUP: "false"}}
FAST = {"annotations": {keys.POD_GROUP_FAST_ADMISSION: "true"}}
SERVING = {"annotations": {keys.POD_GROUP_SERVING: "true"}}
DRIVER = {"annotations": {keys.ROLE_HASH: "driver"}}


def group(*states, workload=PAIR, seconds=0):
    common = {keys.POD_GROUP_NAME: "g", keys.POD_GROUP_TOTAL_COUNT: "2", keys.ROLE_HASH: "worker"}
    pods = [
        pod(name, **state | {"annotations": common | state.get("annotations", {})})
        for name, state in zip("abcdefgh", states, strict=False)
    ]
    return PodGroup(pods, workload, NOON.timestamp() + seconds)


def names(pods):
    return "".join(sorted(each.metadata.name for each in pods))


@pytest.mark.parametrize(
    ("states", "excess", "replaced", "lacks"),
    [
        ([RUNS, RUNS], "", "", False),
        ([GATED, RUNS, RUNS], "a", "", False),
        ([RUNS | {"held": False}, GATED, GATED], "a", "", False),
        ([DONE | {"held": False}, RUNS, GATED], "c", "", False),
        ([RUNS, FAILED], "", "", True),
        ([RUNS | FAST, FAILED], "", "", False),
        ([RUNS, FAILED, GATED], "", "b", False),
        ([FAILED | {"held": False}, FAILED, GATED], "", "a", True),
        ([RUNS, RUNS | DELETED], "", "", False),
        ([RUNS, GATED | DELETED], "", "", True),
        ([RUNS, GATED | DRIVER], "", "", True),
    ],
)
def test_membership(states, excess, replaced, lacks):
    made = group(*states)
    assert (names(made.membership.excess), names(made.membership.replaced), made.lacks_pods) == (
        excess,
        replaced,
        lacks,
    )


def test_every_pod_has_one_place_and_no_more_start_than_were_admitted():
    chance = random.Random(4)
    for _ in range(300):
        states = [
            chance.choice([RUNS, DONE, FAILED, GATED]) | chance.choice([{}, {}, DELETED, DRIVER, {"held": False}])
            for _ in range(chance.randint(1, 8))
        ]
        made = group(*states)
        membership = made.membership
        assert names(
            [*membership.members, *membership.excess, *membership.replaced, *membership.unknown_role]
        ) == names(made.pods)
        started = made.start([Additions(2, labels={keys.PODSET: "worker"})])
        assert len(started) + sum(is_live(each) and not each.gated for each in membership.members) <= 2


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([DONE, DONE], "Pods succeeded: 2/2."),
        ([DONE, FAILED, DONE], "Pods succeeded: 2/2."),
        ([DONE, FAILED], None),
        ([DONE, FAILED | FINAL], "Pods succeeded: 1/2."),
        ([RUNS, FAILED | FINAL], None),
        ([DONE | SERVING, DONE | SERVING], None),
    ],
)
def test_outcome(states, message):
    assert group(*states).outcome == (message and (True, message))


@pytest.mark.parametrize(
    ("states", "abandoned"),
    [
        ([GATED | DELETED, GATED | DELETED], True),
        ([GATED | DELETED, GATED], False),
        ([FAILED | DELETED, FAILED | DELETED], True),
        ([FAILED | DELETED, RUNS | DELETED], False),
        ([FAILED | EVICTED, FAILED | EVICTED], False),
        ([FAILED | EVICTED, GATED | DELETED], True),
    ],
)
def test_deleting_every_pod_ends_the_group(states, abandoned):
    assert group(*states).abandoned == abandoned


def test_a_group_is_ready_at_the_size_that_its_parent_gives_it():
    ready, one = RUNS | {"conditions": ["Ready"]}, WorkloadSpec((PodSet("worker", {}, 1),))
    shrunk = Workload(ObjectMeta(annotations={keys.JOB_OWNER_GVK: "apps/v1, Kind=StatefulSet"}), one)
    assert [each.pods_ready for each in (group(ready, ready), group(ready, RUNS), group(ready))] == [True, False, False]
    assert group(ready, workload=shrunk).pods_ready


def test_a_pod_that_is_overdue_no_longer_holds_quota():
    assert [group(RUNS | DELETED, FAILED, seconds=seconds).active for seconds in (29, 30)] == [True, False]


@pytest.mark.parametrize(
    ("states", "counts"),
    [
        ([GATED, GATED | DRIVER], [("driver", 1), ("worker", 1)]),
        ([GATED, GATED, GATED], [("worker", 2)]),
        ([GATED | FAST], [("worker", 2)]),
    ],
)
def test_pod_sets(states, counts):
    assert [(each.name, each.count) for each in group(*states, workload=None).pod_sets()] == counts


def test_no_workload_until_the_pods_are_complete_and_agree():
    with pytest.raises(JobError, match="all of its 2 pods"):
        group(GATED, FAILED, workload=None).pod_sets()
    with pytest.raises(JobError, match=keys.QUEUE_NAME):
        group(GATED, GATED | {"labels": {keys.QUEUE_NAME: "other"}}, workload=None).require_agreement(())


def test_a_pod_that_succeeded_and_was_deleted_leaves_no_place_without_quota():
    reserved = {"type": "QuotaReserved", "status": "True", "reason": "R", "message": "", "lastTransitionTime": NOON}
    status = {
        "conditions": [reserved],
        "admission": {"clusterQueue": "q", "podSetAssignments": []},
        "reclaimablePods": [{"name": "worker", "count": 1}],
    }
    workload = Workload(spec=PAIR.spec, status=msgspec.convert(status, WorkloadStatus))
    going_on = group(RUNS, GATED, workload=workload)
    assert (names(going_on.membership.excess), going_on.lacks_pods, going_on.outcome) == ("b", False, None)
    assert names(group(DONE, GATED, workload=workload).membership.members) == "ab"
