"""Reservations and quota overrides in the real controller, on a virtual clock."""

import asyncio

import pytest

from pykueue.api.clock import as_text
from pykueue.controller.leader import Leader
from tests.faults.calm import NAMESPACE, CalmCluster
from tests.faults.loop import EPOCH

PAIR = {"flavor": "default", "resource": "cpu"}


@pytest.fixture
def calm():
    cluster = CalmCluster()
    cluster.queue("q", 8)
    cluster.create("localqueues", "b", spec={"clusterQueue": "q"})
    cluster.start()
    yield cluster
    cluster.close()


def reserve(calm, name, start, end, owner="b", **spec):
    spec = {"from": {"clusterQueue": "q"}, "start": as_text(EPOCH + start), "end": as_text(EPOCH + end), **spec}
    spec |= {"for": {"localQueue": {"namespace": NAMESPACE, "name": owner}}} if owner else {}
    calm.create("reservations", name, namespace=None, spec={"resources": {"cpu": 6}, **spec})


def until(calm, seconds):
    calm.settle(seconds - calm.loop.now)


def running(calm):
    return {job["metadata"]["name"] for job in calm.server.objects["jobs"].values() if not job["spec"]["suspend"]}


def restart(calm, back_at):
    calm._tasks.pop().cancel()
    calm.run(asyncio.sleep(back_at - calm.loop.now))
    calm.leader = Leader(calm.client, calm.caches, calm.config, lambda: EPOCH + calm.loop.now)
    calm.spawn(calm.leader.run())


@pytest.mark.parametrize("restarts", [False, True])
def test_a_job_in_the_way_is_listed_then_evicted_and_runs_again_after_the_end(calm, restarts):
    calm.job("old", "q", 4)
    calm.settle()
    reserve(calm, "r", 100, 200)
    calm.job("own", "b", 6)
    until(calm, 99)
    (victim,) = (status := calm.get("reservations", "r")["status"])["victims"]
    assert (status["phase"], running(calm), victim["name"][:7]) == ("Upcoming", {"old"}, "job-old")
    if restarts:
        restart(calm, 101)
    until(calm, 105)
    evicted = calm.condition("workloads", victim["name"], "Evicted")
    assert (evicted["reason"], evicted["message"]) == ("Reservation", "It made way for Reservation r")
    assert running(calm) == {"own"}
    calm.delete("jobs", "own")
    calm.delete("workloads", next(name for name in calm.admitted()))
    until(calm, 199)
    status = calm.get("reservations", "r")["status"]
    assert (status["phase"], status.get("victims"), running(calm)) == ("Active", None, set())
    assert "Reservation r holds from" in calm.condition("workloads", victim["name"], "QuotaReserved")["message"]
    if restarts:
        restart(calm, 200)
    until(calm, 201)
    assert (calm.get("reservations", "r")["status"]["phase"], running(calm)) == ("Ended", {"old"})


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        ({}, "Ready", "ClusterQueue q"),
        ({"from": {"clusterQueue": "gone"}}, "ClusterQueueNotFound", "gone does not exist"),
        ({"from": {"cohort": "gone"}}, "CohortNotFound", "gone does not exist"),
        ({"flavor": "gone"}, "FlavorNotFound", "no flavor gone"),
        ({"resources": {"gpu": 1}}, "ResourceNotFound", "no quota for gpu"),
        ({"resources": {"cpu": 9}}, "ExceedsQuota", "asks for 9 cpu, and ClusterQueue q has 8"),
        ({"resources": {"cpu": -1}}, "Invalid", "spec.resources[cpu]"),
        ({"owner": "gone"}, "LocalQueueNotFound", "team/gone"),
        ({"repeat": {"schedule": "weekly"}}, "Invalid", "spec.repeat.schedule"),
        ({"repeat": {"schedule": "@daily", "timeZone": "../Mars"}}, "Invalid", "spec.repeat.timeZone"),
    ],
)
def test_the_status_says_what_is_wrong(calm, spec, reason, words):
    reserve(calm, "r", 100, 200, **spec)
    calm.settle()
    ready = calm.condition("reservations", "r", "Ready")
    assert (ready["reason"], ready["status"] == "True") == (reason, reason == "Ready")
    assert words in ready["message"]


def test_the_later_reservation_is_overbooked_until_the_earlier_is_deleted(calm):
    reserve(calm, "z-first", 150, 300)
    calm.settle()
    reserve(calm, "a-second", 100, 200, owner=None)
    calm.settle()
    assert [calm.condition("reservations", name, "Overbooked")["status"] for name in ("z-first", "a-second")] == [
        "False",
        "True",
    ]
    calm.delete("reservations", "z-first")
    calm.settle()
    assert calm.condition("reservations", "a-second", "Overbooked")["status"] == "False"


def test_a_policy_shows_the_quota_in_force_and_leaves_the_cluster_queue_alone(calm):
    calm.patch("clusterqueues", "q", {"spec": {"cohortName": "all"}})
    during = {"start": as_text(EPOCH + 100), "end": as_text(EPOCH + 200)}
    calm.create(
        "clusterqueuepolicies", "q", namespace=None, spec={"quotas": [{**PAIR, "nominalQuota": 12, "during": during}]}
    )
    calm.workload("big", "q", 10)
    spec, seen = calm.get("clusterqueues", "q")["spec"], []
    for time in (99, 103, 203):
        until(calm, time)
        (usage,) = calm.get("clusterqueues", "q")["status"]["flavorsUsage"][0]["resources"]
        seen.append(
            (
                calm.get("clusterqueuepolicies", "q")["status"]["quotas"][0]["nominalQuota"],
                usage["total"],
                usage["borrowed"],
            )
        )
    assert seen == [("8", "0", "0"), ("12", "10", "0"), ("8", "10", "2")]
    assert calm.get("clusterqueues", "q")["spec"] == spec


def test_quota_follows_the_ready_nodes(calm):
    def node(ready):
        return {"allocatable": {"cpu": "8"}, "conditions": [{"type": "Ready", "status": ready}]}

    for name in ("one", "two"):
        calm.create("nodes", name, namespace=None)
        calm.patch("nodes", name, {"status": node("True" if name == "one" else "False")}, "status")
    calm.create("clusterqueuepolicies", "q", namespace=None, spec={"quotas": [{**PAIR, "percentOfNodes": 75}]})
    calm.settle(0.05)  # before the nodes are counted
    calm.workload("big", "q", 7)
    calm.settle()
    assert calm.get("clusterqueuepolicies", "q")["status"]["quotas"] == [{**PAIR, "nominalQuota": "6"}]
    assert calm.admitted() == set()
    calm.patch("nodes", "two", {"status": node("True")}, "status")
    calm.settle()
    assert calm.admitted() == {"big"}


def test_an_entry_for_a_missing_flavor_is_named(calm):
    quotas = [{"flavor": "gone", "resource": "cpu", "nominalQuota": 1}]
    calm.create("clusterqueuepolicies", "q", namespace=None, spec={"quotas": quotas})
    calm.settle()
    active = calm.condition("clusterqueuepolicies", "q", "Active")
    assert (active["reason"], active["message"][:14]) == ("InvalidQuota", "spec.quotas[0]")


def test_a_victim_has_notice_over_a_restart_and_stops_a_grace_period_early(calm):
    calm.create("clusterqueuepolicies", "q", namespace=None, spec={"preemption": {"noticeSeconds": 120}})
    calm.job("old", "q", 4)
    calm.settle()
    reserve(calm, "r", 1000, 2000)
    until(calm, 860)
    (victim,) = calm.get("reservations", "r")["status"]["victims"]
    notice = calm.condition("workloads", victim["name"], "pykueue.dev/PreemptionNotice")
    assert notice["message"] == f"It has notice until {as_text(EPOCH + 970)} to make way for Reservation r"
    restart(calm, 900)
    until(calm, 969)
    assert calm.condition("workloads", victim["name"], "pykueue.dev/PreemptionNotice") == notice
    assert calm.get("jobs", "old")["metadata"]["annotations"]["pykueue.dev/preempt-at"] == as_text(EPOCH + 970)
    assert running(calm) == {"old"}
    until(calm, 972)
    assert running(calm) == set()
