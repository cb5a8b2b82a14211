from dataclasses import replace

import pytest

from pykueue.api import keys
from pykueue.api.topology import TopologyRequest
from pykueue.api.workload import PodSet
from pykueue.jobs import JobError, rules
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.topology import group_contradictions
from tests.jobs.builders import ELASTIC, QUEUED, job, pod_spec

PREBUILT = {keys.PREBUILT_WORKLOAD_NAME: "ready-made"}
URGENT = QUEUED | {keys.PRIORITY_CLASS: "high"}
RUNNING = {"suspend": False}


def asking(**annotations):
    annotations = {getattr(keys, f"PODSET_{key.upper()}"): value for key, value in annotations.items()}
    return {"template": {"metadata": {"annotations": annotations}, "spec": pod_spec()}}


def refusal(new, old=None, kind=BATCH_JOB):
    found = rules.violations(job(**new), None if old is None else job(**old), has_default_queue=True, kind=kind)
    return "\n".join(map(str, found))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (None, {"labels": {keys.QUEUE_NAME: "Not_A_Name"}}, keys.QUEUE_NAME),
        (None, {"labels": {keys.MAX_EXEC_TIME_SECONDS: "0"}}, keys.MAX_EXEC_TIME_SECONDS),
        (None, {"annotations": {keys.JOB_MIN_PARALLELISM: "2"}}, keys.JOB_MIN_PARALLELISM),
        (None, {"annotations": ELASTIC | {keys.JOB_MIN_PARALLELISM: "1"}}, keys.JOB_MIN_PARALLELISM),
        (None, {"annotations": ELASTIC, **asking(preferred_topology="rack")}, keys.PODSET_PREFERRED_TOPOLOGY),
        (None, asking(required_topology="a", preferred_topology="b"), keys.PODSET_PREFERRED_TOPOLOGY),
        (None, asking(slice_required_topology="rack", slice_size="3"), keys.PODSET_SLICE_SIZE),
        (None, {"parallelism": "many"}, "spec.parallelism"),
        (RUNNING, {**RUNNING, "labels": {keys.QUEUE_NAME: "other"}}, keys.QUEUE_NAME),
        ({}, {"labels": {}}, keys.QUEUE_NAME),
        ({"labels": URGENT}, {}, keys.PRIORITY_CLASS),
        (RUNNING, {**RUNNING, "labels": URGENT}, keys.PRIORITY_CLASS),
        (RUNNING, {**RUNNING, "annotations": PREBUILT}, keys.PREBUILT_WORKLOAD_NAME),
        ({}, {"annotations": ELASTIC}, keys.ELASTIC_JOB),
        ({"annotations": ELASTIC}, {}, keys.ELASTIC_JOB),
    ],
)
def test_a_refusal_names_the_field(old, new, named):
    assert named in refusal(new, old)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, {"annotations": ELASTIC, **asking(unconstrained_topology="true")}),
        ({}, {"labels": {keys.QUEUE_NAME: "other"}}),
        ({}, {"labels": URGENT}),
        ({**RUNNING, "annotations": ELASTIC}, {**RUNNING, "annotations": ELASTIC | PREBUILT}),
        ({"parallelism": "many"}, {"parallelism": "many", "labels": QUEUED | {"a": "b"}}),
        ({"parallelism": "many"}, {}),
    ],
)
def test_accepted(old, new):
    assert refusal(new, old) == ""


@pytest.mark.parametrize(
    ("switch", "new", "refused"),
    [
        ({"takes_prebuilt": False}, {"annotations": PREBUILT}, True),
        ({"can_be_elastic": False}, {"annotations": ELASTIC}, True),
        ({"checks_groups": True}, asking(group_name="g", required_topology="rack"), True),
        ({"checks_topology": False}, asking(required_topology="a", preferred_topology="b"), False),
    ],
)
def test_a_kind_chooses_its_rules(switch, new, refused):
    assert bool(refusal(new, kind=replace(BATCH_JOB, **switch))) == refused
    assert bool(refusal(new)) != refused


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ([(1, "rack"), (4, "rack")], None),
        ([(1, "rack")], "has 1 pod sets"),
        ([(1, "rack")] * 3, "has 3 pod sets"),
        ([(2, "rack"), (4, "rack")], "no leader"),
        ([(1, "rack"), (4, "block")], "different topologies"),
    ],
)
def test_a_group_is_one_leader_and_its_workers(members, problem):
    pod_sets = [PodSet("x", {}, n, None, TopologyRequest(level, pod_set_group_name="g")) for n, level in members]
    assert [problem in text for _, text in group_contradictions(pod_sets)] == ([True] if problem else [])


@pytest.mark.parametrize(
    ("odd", "field"),
    [
        ({"completions": []}, "spec.completions"),
        ({"template": {"spec": {"containers": [{"env": 5}]}}}, "spec.template.spec.containers[0].env"),
        ({"status": {"conditions": [{"status": "True"}]}}, "status.conditions[0].type"),
    ],
)
def test_malformed_data_is_reported_at_its_field(odd, field):
    with pytest.raises(JobError) as caught:
        job(**odd).outcome or job(**odd).pod_sets()
    assert str(caught.value).startswith(f"{field}: ")
