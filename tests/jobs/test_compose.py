import pytest

from pykueue.api import keys
from pykueue.jobs import compose
from pykueue.jobs.batch import BATCH_JOB
from tests.jobs.builders import ELASTIC, QUEUED, admitted, job, pod_spec, workload

TOLERANT = {"spec": pod_spec(tolerations=[{"operator": "Exists"}])}


def test_names_are_kueues():
    assert compose.workload_name(BATCH_JOB.resource, "demo", "1234") == "job-demo-80713"
    assert len(compose.workload_name(BATCH_JOB.resource, "x" * 300, "1234")) == 253


def test_only_an_elastic_jobs_name_follows_its_generation():
    for annotations, names in (({}, 1), (ELASTIC, 2)):
        assert len({workload(job(annotations=annotations, generation=n)).metadata.name for n in (1, 2)}) == names


def test_only_chosen_metadata_is_copied():
    source = job(
        labels=QUEUED | {"team": "a", "other": "b", keys.MAX_EXEC_TIME_SECONDS: "60"},
        annotations={"note": "x", f"{keys.PROVREQ_PREFIX}ttl": "5"},
    )
    made = compose.workload_for(BATCH_JOB.resource, source, source.pod_sets(), compose.Priority(7), ["team", "absent"])
    assert made.metadata.labels == {"team": "a", keys.JOB_UID: "uid-demo"}
    assert made.metadata.annotations == {f"{keys.PROVREQ_PREFIX}ttl": "5"}
    assert (made.spec.queue_name, made.spec.priority, made.spec.maximum_execution_time_seconds) == ("main", 7, 60)


@pytest.mark.parametrize(
    ("edit", "while_waiting", "once_admitted"),
    [
        ({}, True, True),
        ({"template": {"spec": pod_spec("1000m")}}, True, True),
        ({"template": {"spec": pod_spec(nodeSelector={"a": "b"})}}, False, True),
        ({"template": {"spec": pod_spec(affinity={"nodeAffinity": {"a": "b"}})}}, False, True),
        ({"template": {"spec": pod_spec(runtimeClassName="boxed")}}, False, True),
        ({"template": {"spec": pod_spec(priorityClassName="high")}}, False, True),
        ({"template": {"spec": pod_spec(resources={"requests": {"cpu": "2"}})}}, False, True),
        ({"template": {"spec": pod_spec(schedulingGates=[{"name": "mine"}])}}, False, True),
        ({"template": {"spec": pod_spec(), "metadata": {"labels": {"a": "b"}}}}, False, True),
        ({"template": {"spec": pod_spec(), "metadata": {"labels": {keys.PODSET: "main"}}}}, True, True),
        ({"template": TOLERANT}, False, True),
        ({"template": {"spec": pod_spec("2")}}, False, False),
        ({"parallelism": 3}, False, False),
        ({"labels": QUEUED | {keys.MAX_EXEC_TIME_SECONDS: "5"}}, False, False),
    ],
)
def test_which_edits_make_a_workload_stale(edit, while_waiting, once_admitted):
    original, edited = workload(job()), job(**edit)
    assert compose.is_equivalent(original, edited, edited.pod_sets()) == while_waiting
    assert compose.is_equivalent(admitted(original), edited, edited.pod_sets()) == once_admitted
