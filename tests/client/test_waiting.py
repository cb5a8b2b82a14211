import dataclasses

import msgspec
import pytest

from pykueue.api.meta import ObjectMeta, Resource, Untyped
from pykueue.api.resources import POD
from pykueue.api.workload import Workload
from pykueue.client.objects import Target
from pykueue.client.related import FoundJob, pods_query
from pykueue.client.summary import summarize
from pykueue.client.waiting import _awaited


def summary(name="w", active=True, deleted=False, **conditions):
    """Each condition is `status/reason`."""
    listed = [
        {"type": type, "status": text.split("/")[0], "reason": text.split("/")[1], "message": ""}
        | {"lastTransitionTime": "2026-01-01T00:00:00Z"}
        for type, text in conditions.items()
    ]
    body = {"metadata": {"name": name}, "spec": {"active": active}, "status": {"conditions": listed}}
    return dataclasses.replace(summarize(msgspec.convert(body, Workload)), deleted=deleted)


RUNNING = {"QuotaReserved": "True/QuotaReserved", "Admitted": "True/Admitted"}


@pytest.mark.parametrize(
    ("batch", "until", "expected"),
    [
        ([], "Finished", None),
        ([summary(**RUNNING)], "Finished", None),
        ([summary(QuotaReserved="True/QuotaReserved")], "Admitted", None),
        ([summary(Finished="True/Failed")], "Admitted", "w"),
        ([summary(Finished="True/Succeeded", deleted=True)], "Finished", "w"),
        ([summary(**RUNNING), summary(deleted=True, **RUNNING)], "Admitted", None),
        ([summary("old", Finished="True/WorkloadSliceReplaced"), summary("new", **RUNNING)], "Finished", None),
        ([summary(Finished="True/OwnerNotFound")], "Finished", None),
        ([summary(Finished="True/OwnerNotFound", deleted=True)], "Admitted", None),
        ([summary("a", **RUNNING), summary("b")], "Admitted", None),
        ([summary("a", Finished="True/Succeeded"), summary("b", Finished="True/Failed")], "Finished", "b"),
        ([summary(active=False, **RUNNING)], "Finished", None),
        ([summary(active=False, Evicted="True/Deactivated", **RUNNING)], "Finished", "w"),
        ([summary(QuotaReserved="False/Pending", Evicted="True/Preempted")], "Finished", None),
    ],
)
def test_what_ends_a_wait(batch, until, expected):
    found = _awaited({}, batch, until)
    assert (found and found.name) == expected


@pytest.mark.parametrize(
    ("group", "body", "selector"),
    [
        ("apps", {"spec": {"selector": {"matchLabels": {"a": "b", "c": "d"}}}}, "a=b,c=d"),
        ("jobset.x-k8s.io", {}, "jobset.sigs.k8s.io/jobset-name=train"),
        ("ray.io", {"status": {"rayClusterName": "train-x"}}, "ray.io/cluster=train-x"),
        ("ray.io", {"status": {"activeServiceStatus": {"rayClusterName": "train-y"}}}, "ray.io/cluster=train-y"),
    ],
)
async def test_the_pods_of_other_kinds(group, body, selector):
    job = FoundJob(Target(Resource(group, "v1", "Kind", "kinds", True), "train", "ns"), Untyped.of(body))
    assert (await pods_query(None, job)).labels == selector


async def test_a_pod_group_by_label_or_annotation():
    mark = {"kueue.x-k8s.io/pod-group-name": "a,b"}
    job = FoundJob(Target(POD, "p", "ns"), Untyped.of({"metadata": {"annotations": mark}}))
    accepts = (await pods_query(None, job)).accepts
    assert [accepts(pod) for pod in (ObjectMeta(labels=mark), ObjectMeta(annotations=mark), ObjectMeta())] == [
        True,
        True,
        False,
    ]
    assert job.workloads.fields == "metadata.name=a\\,b"
