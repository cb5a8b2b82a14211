"""The pure parts: Slurm's indexes, copies for worker clusters, and grouping into pipelines."""

import random

import pytest

from pykueue.api import dependencies, keys
from pykueue.api.arrays import JobArray, format_indexes, parse_array, parse_indexes
from pykueue.api.dependencies import Predecessor
from pykueue.api.meta import ObjectMeta, OwnerReference, Untyped
from pykueue.api.workload import Workload
from pykueue.client.pipelines import pipelines
from pykueue.jobs import compose
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.remote import remote_job
from pykueue.multikueue.copies import copy_of
from pykueue.multikueue.ownership import Manager
from tests.faults.calm import template


@pytest.mark.parametrize(
    ("text", "indexes", "limit"),
    [
        ("7", [7], None),
        ("0-3%2", [0, 1, 2, 3], 2),
        ("9,1,4-6,5", [1, 4, 5, 6, 9], None),
        ("0-10:4,1%1", [0, 1, 4, 8], 1),
    ],
)
def test_slurms_lists_ranges_and_steps(text, indexes, limit):
    found, found_limit = parse_array(text)
    assert (list(parse_indexes(found)), found_limit) == (indexes, limit)


@pytest.mark.parametrize(
    "text",
    ["", "%3", "3-1", "0-5:0", "1,,2", "-1", "a", "0-3%0", "0-3%", "0-3%2%1", "1:2", "0-100000", "0-999999999", "٣"],
)
def test_what_is_no_array(text):
    with pytest.raises(ValueError, match=";"):
        parse_array(text)


def test_indexes_are_written_compactly_and_read_back():
    assert format_indexes([*range(0, 99999, 3), 100001, 100002]) == "0-99996:3,100001,100002"
    rng = random.Random(0)
    for _ in range(300):
        indexes = sorted(rng.sample(range(30), rng.randrange(30)))
        assert list(parse_indexes(format_indexes(indexes))) == indexes


def after(*uids):
    return dependencies.changes({}, [Predecessor(keys.AFTER, f"job.batch/{uid}", uid) for uid in uids])


def test_a_worker_cluster_hears_nothing_of_dependencies():
    metadata = {"name": "j", "annotations": {keys.AFTER: "job/a", **after("a")}}
    job = BATCH_JOB.read(Untyped.of({"metadata": metadata, "spec": {"template": template(1)}}), lambda *_: None)
    workload = compose.workload_for(BATCH_JOB.resource, job, job.pod_sets(), compose.Priority(), ())
    assert dependencies.why_waiting(workload.metadata.annotations)
    sent = copy_of(workload, Manager("origin", "id")).metadata.annotations
    sent |= remote_job(BATCH_JOB, job, workload, {})["metadata"]["annotations"]
    assert dependencies.without(sent) == sent


def test_jobs_are_grouped_into_arrays_and_pipelines():
    def workload(job, annotations=None, labels=None):
        owners = (OwnerReference("batch/v1", "Job", job, job, True),)
        return Workload(
            ObjectMeta(job, "ns", labels=labels or {}, annotations=annotations or {}, owner_references=owners)
        )

    points = [workload(f"sweep-{index}", labels={keys.ARRAY: "sweep", keys.ARRAY_UID: "sweep"}) for index in range(3)]
    array = JobArray(ObjectMeta("sweep", "ns", "sweep", annotations=after("gone")))
    found = pipelines([workload("report", after("sweep", "gone")), workload("alone"), *points], [array])
    assert [[(step.job, len(step.workloads)) for step in each.steps] for each in found] == [
        [("job.batch/gone", 0), ("jobarray.pykueue.dev/sweep", 3), ("job.batch/report", 1)],
        [("job.batch/alone", 1)],
    ]
