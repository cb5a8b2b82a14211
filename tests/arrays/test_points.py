"""JobArrays under the real controller, in memory."""

from contextlib import suppress

import pytest

from pykueue.api import keys
from pykueue.api.arrays import parse_indexes
from pykueue.queueing.arrays import LOOKAHEAD
from tests.faults.calm import template
from tests.faults.network import Weather
from tests.faults.server import Refusal


def points(*indexes):
    return {f"a-{index}" for index in indexes}


def status(site):
    return site.get("jobarrays", "a")["status"]


def test_points_are_made_as_others_end_and_know_their_index(site):
    site.array("a", "9,0-6:2", {"maxRunning": 3})
    site.settle()
    assert site.names() == site.running() == points(0, 2, 4)
    job = site.get("jobs", "a-2")
    assert job["spec"]["template"]["spec"]["containers"][0]["env"] == [{"name": "PYKUEUE_INDEX", "value": "2"}]
    assert job["metadata"]["annotations"][keys.SUBMITTER] == "ada"

    site.finish("a-2", "Failed")
    site.delete("jobs", "a-4")
    site.settle()
    assert site.running() == points(0, 6, 9)
    for name in site.running():
        site.finish(name)
    site.settle()
    assert site.condition("jobarrays", "a", "Failed")["message"] == "3 succeeded, 2 failed (2,4)"
    assert not any(each["metadata"].get("finalizers") for each in site.server.objects["jobs"].values())


def test_a_large_array_without_a_limit_makes_few_objects_and_takes_them_along(site):
    site.array("a", "0-99999")
    site.settle()
    assert (len(site.running()), len(site.names()), len(site.names("workloads"))) == (4, 4 + LOOKAHEAD, 4 + LOOKAHEAD)
    assert status(site) == {"points": 100000, "created": 24, "running": 4, "activeIndexes": "0-23"}
    site.delete("jobarrays", "a")
    site.settle()
    assert not site.names() | site.names("workloads")


def test_the_points_of_a_deleted_array_go_without_the_garbage_collector_unless_orphaned(site, monkeypatch):
    monkeypatch.setattr(site, "_collect", lambda uid: None)
    site.array("a", "0-2")
    site.settle()
    site.finish("a-0")
    site.settle()
    site.patch("jobs", "a-1", {"metadata": {"ownerReferences": None}})
    site.delete("jobarrays", "a")
    site.settle()
    assert (site.names(), site.get("jobs", "a-1")["metadata"].get("finalizers")) == (points(1), None)


def test_ended_points_are_cleared_away_down_to_the_history_limits(site):
    site.on_start = lambda name: site.loop.call_later(
        1, site.finish, name, "Complete" if int(name[2:]) % 3 else "Failed"
    )
    site.array("a", "0-11", {"successfulJobsHistoryLimit": 2, "failedJobsHistoryLimit": 3})
    site.settle(20)
    assert site.names() == points(10, 11, 3, 6, 9)
    assert (status(site)["succeeded"], status(site)["failedIndexes"]) == (8, "0-9:3")


def test_a_point_that_runs_out_of_time_has_failed_and_makes_way(site):
    site.array("a", "0-1", {"maxRunning": 1}, labels={keys.MAX_EXEC_TIME_SECONDS: "10"})
    site.settle(15)
    assert (site.running(), status(site)["failedIndexes"]) == (points(1), "0")


def test_a_point_is_preempted_by_itself_and_runs_again(make_site):
    site = make_site(2, preemption={"withinClusterQueue": "LowerPriority"})
    site.create("workloadpriorityclasses", "high", namespace=None, value=10)
    site.array("a", "0-2", {"maxRunning": 2})
    site.settle()
    site.submit("urgent", labels={keys.PRIORITY_CLASS: "high"})
    site.settle()
    assert (len(site.running() & points(0, 1)), status(site)["running"], status(site)["created"]) == (1, 1, 2)
    site.finish("urgent")
    site.settle()
    assert site.running() == points(0, 1)


def test_an_array_is_stopped_and_resumed_as_one_and_a_point_by_itself(site):
    def stop(plural, name, value):
        site.patch(plural, name, {"metadata": {"annotations": {keys.STOPPED: value}}})
        site.settle()
        return site.running()

    site.array("a", "0-5", {"maxRunning": 2})
    site.settle()
    assert stop("jobarrays", "a", "true") == set()
    assert stop("jobarrays", "a", None) == site.names() == points(0, 1)
    assert stop("jobs", "a-0", "true") == points(1)
    assert "failed" not in status(site)


def test_a_refused_point_is_tried_again_and_a_resource_quota_gets_room(site, monkeypatch):
    create, limit = site.server.create, 0

    def limited(author, plural, body):
        if plural == "jobs" and len(site.names()) >= limit:
            raise Refusal(403, "Forbidden", "exceeded quota: jobs")
        return create(author, plural, body)

    monkeypatch.setattr(site.server, "create", limited)
    site.on_start = lambda name: site.loop.call_later(1, site.finish, name)
    site.array("a", "0-5")
    site.settle()
    assert "point 0 was refused, and is tried again: exceeded" in site.condition("jobarrays", "a", "Blocked")["message"]
    limit = 2
    site.settle(60)
    assert [each["type"] for each in status(site)["conditions"]] == ["Complete"]


def test_a_job_with_the_name_of_a_point_is_left_alone(site):
    site.submit("a-1")
    site.finish("a-1")
    site.array("a", "0-1")
    site.settle()
    assert "Job a-1 exists and is not its own" in site.condition("jobarrays", "a", "Blocked")["message"]
    site.delete("jobs", "a-1")
    site.settle(10)
    assert site.running() == points(0, 1)


def test_a_template_cannot_choose_its_submitter(site):
    forged = {"metadata": {"annotations": {keys.SUBMITTER: "bob"}}, "spec": {"template": template(1)}}
    site.array("a", "0", {"jobTemplate": forged})
    site.settle()
    assert site.get("jobs", "a-0")["metadata"]["annotations"][keys.SUBMITTER] == "ada"


def test_a_point_whose_finalizer_was_removed_is_not_run_again(site):
    site.array("a", "0-1")
    site.settle()
    site.kill()
    site.patch("jobs", "a-0", {"metadata": {"finalizers": None}})
    site.delete("jobs", "a-0")
    site.revive()
    site.settle()
    assert (site.starts["a-0"], status(site)["failedIndexes"]) == (1, "0")


@pytest.mark.parametrize("seed", range(8))
def test_each_point_runs_once_through_crashes_lost_replies_and_deletions(make_site, seed):
    site = make_site(3, seed=seed)
    failing = set(site.rng.sample(range(12), 4))

    def end(name):
        site.finish(name, "Failed" if int(name[2:]) in failing else "Complete")
        if site.rng.random() < 0.6:
            with suppress(Refusal):
                site.delete("jobs", name)  # as a time to live of 0 would

    site.on_start = lambda name: site.loop.call_later(site.rng.uniform(0, 2), end, name)
    site.array("a", "0-11", {"successfulJobsHistoryLimit": 0, **({"maxRunning": 2} if seed % 2 else {})})
    site.crash_rate, site.weather = 0.05, Weather(site.loop.now + 200, 0.1, 0.05, [], [])
    while not site.condition("jobarrays", "a", "Failed"):
        site.settle(1)
        assert site.loop.now < 2000
        assert len(site.running()) <= (2 if seed % 2 else 3)
    site.crash_rate = 0
    site.settle(30)
    assert site.crashes
    assert site.starts == dict.fromkeys(points(*range(12)), 1)
    assert (status(site)["succeeded"], set(parse_indexes(status(site)["failedIndexes"]))) == (8, failing)
    assert site.names() <= points(*failing)
