import pytest

from pykueue.api import keys
from pykueue.jobs import Additions, Field, rules, templates
from pykueue.jobs.job import WORKLOAD_DELETED, Cause
from pykueue.jobs.pods.pod import PLAIN_POD, role_hash
from tests.jobs.builders import NOON, QUEUED, after, pod, pod_spec

OF_TWO = {keys.POD_GROUP_NAME: "g", keys.POD_GROUP_TOTAL_COUNT: "2"}


def test_the_role_hash_is_kueues():
    def role(*args, **spec):
        return role_hash(Field(pod_spec(*args, **spec)))

    assert role() == role(volumes=[{"name": "data"}]) == "dc85db45"
    assert role(nodeSelector={"a": "1", "b": "2"}) == role(nodeSelector={"b": "2", "a": "1"})
    assert role("2") != "dc85db45"


@pytest.mark.parametrize(("parent", "finalizers"), [({}, [keys.MANAGED]), ({keys.POD_SUSPENDING_PARENT: "x"}, [])])
def test_a_new_pod_is_gated_and_ranked(parent, finalizers):
    new = pod(held=False, labels={"rank": "3"}, annotations={keys.POD_GROUP_POD_INDEX_LABEL: "rank"} | parent)
    new.suspend(body := new.draft())
    assert templates.gates_of(body) == [keys.ADMISSION, keys.TOPOLOGY]
    assert body["metadata"]["labels"][keys.POD_GROUP_POD_INDEX] == "3"
    assert body["metadata"]["finalizers"] == finalizers


@pytest.mark.parametrize("gates", [[], [keys.TOPOLOGY]])
def test_the_topology_gate_stays_only_on_a_placed_pod(gates):
    (edit,) = pod(gated=True).start([Additions(1, gates=gates)])
    assert templates.gates_of(edit.body) == gates


@pytest.mark.parametrize(
    ("state", "reason", "deleted"),
    [
        ({"phase": "Running"}, "NotAdmitted", True),
        ({"gated": True}, "NotAdmitted", False),
        ({"phase": "Failed"}, "NotAdmitted", False),
        ({"gated": True}, WORKLOAD_DELETED, True),
        ({"phase": "Running", "deleted": True}, WORKLOAD_DELETED, False),
    ],
)
def test_a_pod_is_told_why_and_then_deleted(state, reason, deleted):
    target, cause = pod(**state), Cause(reason, "", NOON)
    assert not target.stop(())
    warnings = target.forewarn(cause)
    assert bool(warnings) == deleted
    if deleted:
        target = after(target, warnings) if reason != WORKLOAD_DELETED else pod(conditions=["TerminationTarget"])
        assert not target.forewarn(cause)
        assert [edit.body for edit in target.stop(())] == [{}]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (None, {keys.POD_GROUP_NAME: "g"}, keys.POD_GROUP_TOTAL_COUNT),
        (None, {keys.POD_GROUP_TOTAL_COUNT: "2"}, keys.POD_GROUP_NAME),
        (None, OF_TWO | {keys.POD_GROUP_TOTAL_COUNT: "0"}, keys.POD_GROUP_TOTAL_COUNT),
        (None, OF_TWO | {keys.PREBUILT_WORKLOAD_NAME: "h"}, keys.PREBUILT_WORKLOAD_NAME),
        (None, {keys.PODSET_SLICE_SIZE: "4"}, keys.PODSET_SLICE_SIZE),
        (None, {keys.PODSET_SLICE_SIZE: "4", keys.PODSET_SLICE_REQUIRED_TOPOLOGY: "rack"}, None),
        (OF_TWO, OF_TWO | {keys.POD_GROUP_NAME: "h"}, keys.POD_GROUP_NAME),
        (OF_TWO | {keys.RETRIABLE_IN_GROUP: "false"}, OF_TWO, keys.RETRIABLE_IN_GROUP),
        (OF_TWO, OF_TWO | {keys.RETRIABLE_IN_GROUP: "false"}, None),
    ],
)
def test_refusals(old, new, named):
    found = rules.violations(
        pod(annotations=new), old and pod(annotations=old), has_default_queue=False, kind=PLAIN_POD
    )
    assert [named in str(each) for each in found] == ([True] if named else [])


def test_a_pod_cannot_hide_from_the_controller_that_holds_it():
    (violation,) = pod().violations(pod(labels=QUEUED | {keys.MANAGED: "true"}))
    assert keys.MANAGED in str(violation)
