"""Finding, adopting, rewriting and replacing a job's Workload, on the in-memory server."""

import pytest

from pykueue.api import keys
from tests.faults.calm import template

PREBUILT = {keys.PREBUILT_WORKLOAD_NAME: "built"}


@pytest.fixture(autouse=True)
def queue(calm):
    calm.queue("a", 1)
    calm.start()


def workloads(calm):
    calm.settle()
    return list(calm.server.objects["workloads"].values())


def is_suspended(calm):
    calm.settle()
    return calm.get("jobs", "j")["spec"]["suspend"]


def test_a_job_gets_one_workload_and_starts_in_three_writes(calm):
    job = calm.job("j", "a")
    (workload,) = workloads(calm)
    assert [owner["uid"] for owner in workload["metadata"]["ownerReferences"]] == [job["metadata"]["uid"]]
    assert not is_suspended(calm)
    assert len(calm.server.history["workloads"]) + len(calm.server.history["jobs"][1:]) == 3


def test_an_edit_of_a_waiting_job_rewrites_its_workload_in_place(calm):
    calm.job("j", "a", cpu=5)
    (before,) = workloads(calm)
    calm.patch("jobs", "j", {"spec": {"template": template(3)}})
    (after,) = workloads(calm)
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["spec"]["podSets"][0]["template"]["spec"] == template(3)["spec"]


def test_a_running_job_that_outgrows_its_workload_is_stopped_before_that_is_replaced(calm):
    calm.job("j", "a")
    (before,) = workloads(calm)
    calm.patch("jobs", "j", {"spec": {"parallelism": 2}})
    (after,) = workloads(calm)
    assert after["metadata"]["uid"] != before["metadata"]["uid"]
    stop = next(write for write in calm.server.history["jobs"][2:] if write.new["spec"]["suspend"])
    deletion = next(write for write in calm.server.history["workloads"] if write.new is None)
    assert stop.version < deletion.version


def test_a_second_workload_of_the_same_job_is_deleted(calm):
    calm.job("j", "a")
    (first,) = workloads(calm)
    owners = {"ownerReferences": first["metadata"]["ownerReferences"]}
    calm.create("workloads", "double", metadata=owners, spec=first["spec"])
    assert workloads(calm) == [first]


def test_a_new_job_of_the_same_name_does_not_inherit_the_old_one_s_workload(calm):
    calm.job("j", "a")
    calm.settle()
    calm.delete("jobs", "j")
    job = calm.job("j", "a")
    (workload,) = workloads(calm)
    assert workload["metadata"]["labels"][keys.JOB_UID] == job["metadata"]["uid"]


def test_a_job_waits_for_its_prebuilt_workload_and_adopts_it(calm):
    job = calm.job("j", "a", labels=PREBUILT, suspend=False)
    assert (workloads(calm), is_suspended(calm)) == ([], True)
    calm.workload("built", "a")
    (workload,) = workloads(calm)
    assert workload["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    assert not is_suspended(calm)


def test_a_prebuilt_workload_that_another_job_owns_is_not_adopted(calm):
    calm.workload("built", "a")
    owner = calm.job("first", "a", labels=PREBUILT)
    calm.settle()
    calm.job("j", "a", labels=PREBUILT)
    assert is_suspended(calm)
    assert [each["uid"] for each in workloads(calm)[0]["metadata"]["ownerReferences"]] == [owner["metadata"]["uid"]]


def test_a_prebuilt_workload_that_does_not_match_is_finished(calm):
    calm.workload("built", "a")
    calm.job("j", "a", cpu=2, labels=PREBUILT)
    assert is_suspended(calm)
    assert calm.condition("workloads", "built", "Finished")["reason"] == "OutOfSync"
