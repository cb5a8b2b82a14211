"""Limits for each user, and the order among users, in the scheduler alone."""

import random
from collections import Counter

import pytest

from pykueue.scheduler import WaitReason
from pykueue.scheduler.cycle.cycle import MOST_BEHIND_NOTICE
from pykueue.scheduler.queue.limits import Limit
from tests.policies.builders import BY_PRIORITY, one_queue, reserved_start
from tests.scheduler.worlds import World
from tests.support.rehearsal import pod_set

HELD = WaitReason.HELD_BY_USER_LIMIT
BY_USAGE = {"order": "RecentUsage"}


def cluster_with(per_user, kind="local", strategy="BestEffortFIFO", cpu=10):
    """`strategy` may also be `Backfill` or `Submission`."""
    cluster = one_queue(cpu, queueingStrategy="StrictFIFO" if strategy == "StrictFIFO" else "BestEffortFIFO")
    shared = {"backfill": {}} if strategy == "Backfill" else {}
    local = {"order": "Submission"} if strategy == "Submission" else {}
    (local if kind == "local" else shared)["perUser"] = per_user
    cluster.policy("q", **shared)
    if local:
        cluster.local_policy(**local)
    return cluster


def submit(cluster, *names, cpu=1, **options):
    """A job's user is the first letter of its name."""
    for name in names:
        cluster.enqueue(name, "q", cpu=cpu, user=name[0], **options)
    cluster.settle()


def finish(cluster, *names):
    for name in names:
        cluster.finish(name)
    cluster.settle()


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill", "Submission"])
@pytest.mark.parametrize("kind", ["local", "cluster"])
@pytest.mark.parametrize("limit", [{"maxRunning": 2}, {"maxResources": {"cpu": 2}}])
def test_a_held_job_blocks_no_other_user(limit, kind, strategy):
    cluster = cluster_with(limit, kind, strategy)
    submit(cluster, "a1", "a2", "a3", "a4", "b1")
    assert (set(cluster.running), cluster.reasons) == ({"a1", "a2", "b1"}, {"a3": HELD, "a4": HELD})
    finish(cluster, "a1")
    assert set(cluster.running) == {"a2", "a3", "b1"}


def test_a_cluster_queue_counts_a_user_across_its_local_queues():
    cluster = cluster_with({"maxRunning": 3}, "cluster")
    cluster.local_policy(perUser={"maxRunning": 1})
    submit(cluster, "a1", "a2")
    submit(cluster, "a3", "a4", "a5", local_queue="other")
    assert set(cluster.running) == {"a1", "a3", "a4"}
    assert [cluster.obstacles[name][0].describe() for name in ("a2", "a5")] == [
        "user a in LocalQueue main runs at most 1 at a time",
        "user a in ClusterQueue q runs at most 3 at a time",
    ]


def test_an_override_changes_only_what_it_names():
    overrides = [{"name": "a", "maxRunning": 5}, {"name": "c", "maxRunning": 0}]
    cluster = cluster_with({"maxRunning": 1, "maxResources": {"cpu": 3}, "overrides": overrides})
    submit(cluster, "a1", "a2", "a3", "a4", "b1", "b2", "c1")
    assert set(cluster.running) == {"a1", "a2", "a3", "b1"}


def test_workloads_without_a_submitter_have_no_limit():
    cluster = cluster_with({"maxRunning": 1})
    for name in "xyz":
        cluster.submit(name, "q", cpu=1)
    assert len(cluster.running) == 3


def test_a_job_above_the_cap_is_told_so_until_an_edit_lets_it_in():
    cluster = cluster_with({"maxResources": {"cpu": 2}}, "cluster", "StrictFIFO")
    submit(cluster, "a1", cpu=3)
    submit(cluster, "a2")
    assert (set(cluster.running), cluster.reasons) == ({"a2"}, {"a1": WaitReason.EXCEEDS_USER_LIMIT})
    cluster.policy("q", perUser={"maxResources": {"cpu": 4}})
    cluster.settle()
    assert set(cluster.running) == {"a1", "a2"}


@pytest.mark.parametrize(("strategy", "passes"), [("BestEffortFIFO", True), ("StrictFIFO", False)])
def test_a_users_small_job_passes_their_held_one_unless_order_is_strict(strategy, passes):
    cluster = cluster_with({"maxResources": {"cpu": 4}}, strategy=strategy)
    for name, cpu in (("a1", 2), ("a2", 3), ("a3", 1)):
        submit(cluster, name, cpu=cpu)
    assert ("a3" in cluster.running) == passes


def test_a_job_that_can_start_smaller_takes_what_its_user_has_left():
    cluster = cluster_with({"maxResources": {"cpu": 3}})
    cluster.submit("a1", "q", pod_set({"cpu": 1}, count=8, min_count=2), user="a")
    assert cluster.grants["a1"][0].pods == 3


def test_a_users_own_jobs_do_not_take_the_limit_from_under_their_reserved_start():
    cluster = cluster_with({"maxRunning": 1}, "cluster", "Backfill")
    submit(cluster, "x1", cpu=6, limit=100)
    submit(cluster, "a1", cpu=8, limit=100)
    submit(cluster, "a2", "b1", limit=500)
    assert (set(cluster.running), reserved_start(cluster, "a1")) == ({"x1", "b1"}, 1100)


def test_the_reason_follows_the_limit_that_holds_it():
    cluster = cluster_with({"maxRunning": 1})
    cluster.local_policy(maxRunning=1, perUser={"maxRunning": 1})
    submit(cluster, "a1", "b1", "a2")
    assert cluster.reasons == {"a2": HELD, "b1": WaitReason.HELD_BY_LOCAL_QUEUE}
    finish(cluster, "a1")
    assert cluster.reasons == {"a2": WaitReason.HELD_BY_LOCAL_QUEUE}


def test_a_long_line_gets_its_new_reason_at_a_set_rate_and_a_newcomer_at_once(monkeypatch):
    cluster = cluster_with({"maxRunning": 1}, cpu=1000)
    monkeypatch.setattr(cluster.scheduler, "validate", lambda: None)
    submit(cluster, "x", cpu=1000)
    for number in range(151):
        cluster.enqueue(f"a{number}", "q", cpu=1000 - number, user="a")
    cluster.settle()
    finish(cluster, "x")
    submit(cluster, "a-new")
    assert Counter(cluster.reasons.values()) == {HELD: 101, WaitReason.WAITING_FOR_QUOTA: 50}
    cluster.wait(10)
    assert set(cluster.reasons.values()) == {HELD}


def test_a_held_job_preempts_nobody():
    cluster = one_queue(2, preemption=BY_PRIORITY)
    cluster.policy("q", perUser={"maxRunning": 1})
    submit(cluster, "a1", "b1")
    submit(cluster, "a2", priority=9)
    assert not cluster.evictions


def test_held_jobs_do_not_hide_those_that_may_pass_a_preemptor_under_notice():
    cluster = one_queue(100, preemption=BY_PRIORITY)
    per_user = {"overrides": [{"name": "h", "maxRunning": 0}]}
    cluster.policy("q", preemption={"noticeSeconds": 600}, perUser=per_user)
    submit(cluster, "victim", cpu=60)
    submit(cluster, "urgent", cpu=50, priority=9)
    for number in range(MOST_BEHIND_NOTICE + 1):
        cluster.enqueue(f"h{number}", "q", cpu=f"{number + 1}m", user="h")
    submit(cluster, "small")
    assert set(cluster.running) == {"victim", "small"}


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill"])
@pytest.mark.parametrize("kind", ["local", "cluster"])
def test_users_take_turns_and_the_lighter_one_goes_first(kind, strategy):
    cluster = cluster_with(BY_USAGE, kind, strategy, cpu=4)
    submit(cluster, "a1", "a2", "a3", "a4", "a5", "b1", "b2")
    assert set(cluster.running) == {"a1", "a2", "b1", "b2"}
    cluster.wait(600)
    submit(cluster, "c1")
    assert [each.key for each in cluster.scheduler.cluster_queue("q").in_order()] == ["c1", "a3", "a4", "a5"]
    finish(cluster, "a1")
    assert "c1" in cluster.running


def test_usage_fades_and_priority_comes_first():
    cluster = cluster_with(BY_USAGE | {"usageHalfLifeSeconds": 100}, cpu=1)
    submit(cluster, "a1", limit=1000)
    cluster.wait(3000)
    submit(cluster, "b1", limit=10)
    submit(cluster, "b2", "a2", limit=10)
    submit(cluster, "b3", priority=1, limit=10)
    cluster.wait(100)
    assert sorted(["a2", "b2", "b3"], key=cluster.started.get) == ["b3", "a2", "b2"]


@pytest.mark.parametrize("seed", range(10))
def test_what_starts_is_what_a_scan_of_the_whole_queue_would_start(seed):
    rng = random.Random(seed)
    strategy = rng.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"])
    most, cap, whole = rng.randint(1, 4), rng.randint(3000, 7000), rng.choice([None, 6])
    cluster = cluster_with({"maxRunning": most}, "cluster", strategy, cpu=14)
    cluster.local_policy(maxRunning=whole, perUser={"maxResources": {"cpu": f"{cap}m"}})
    waiting, running = {}, {}
    for step in range(30):
        for name in [rng.choice(sorted(running))] if running and step else ():
            del running[name]
            cluster.finish(name)
        for number in range(rng.choice([0, 1]) if step else 50):
            name = f"{rng.choice('abcde')}{step}-{number}"
            waiting[name] = rng.randint(500, 3000)
            cluster.enqueue(name, "q", cpu=f"{waiting[name]}m", user=name[0])
        cluster.settle()
        stopped = set()
        for name, cpu in list(waiting.items()):
            own = [amount for other, amount in running.items() if other[0] == name[0]]
            if name[0] in stopped or len(own) >= most or sum(own) + cpu > cap:
                stopped |= {name[0]} if strategy == "StrictFIFO" else set()
            elif sum(running.values()) + cpu <= 14000 and len(running) != whole:
                running[name] = waiting.pop(name)
            elif strategy == "StrictFIFO":
                break
        assert cluster.running.keys() == running.keys()


@pytest.mark.parametrize("seed", range(8))
def test_no_limit_is_exceeded_among_all_the_other_policies(seed):
    world = World(seed)
    rng, cluster, enqueue = world.random, world.cluster, world.cluster.enqueue
    per_user = {"maxRunning": 2, "maxResources": {"cpu": 8}}
    for name in world.specs:
        cluster.policy(name, backfill=rng.choice([None, {}]), perUser=per_user | rng.choice([{}, BY_USAGE]))
        order = rng.choice(["Priority", "Submission"])
        cluster.local_policy(name, maxRunning=4, order=order, perUser=rng.choice([{}, BY_USAGE, {"maxRunning": 1}]))

    def enqueue_as_somebody(name, queue, *pods, **options):
        enqueue(name, queue, *pods, local_queue=rng.choice([queue, "free"]), user=rng.choice("abc"), **options)

    cluster.enqueue = enqueue_as_somebody
    for _ in range(25):
        world.step()
        cluster.settle(lambda victims: [rng.choice(sorted(victims))])
        jobs, cpus = Counter(), Counter()
        for each in cluster.charged():
            jobs[each.cluster_queue, each.user] += 1
            cpus[each.cluster_queue, each.user] += sum(n for pair, n in each.usage.items() if pair.resource == "cpu")
        assert max(jobs.values(), default=0) <= 2
        assert max(cpus.values(), default=0) <= 8000


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill"])
def test_a_release_tests_no_more_limits_with_more_users_and_jobs(strategy, monkeypatch):
    def checks(users, each):
        cluster = cluster_with({"maxRunning": 1} | BY_USAGE, "cluster", strategy, cpu=users * 50_000)
        monkeypatch.setattr(cluster.scheduler, "validate", lambda: None)
        for number in range(users * each):
            cluster.enqueue(f"j{number}", "q", cpu=100_000 - number, user=f"u{number // each}", limit=10**6)
        cluster.settle()
        calls, check = [], Limit.check
        with monkeypatch.context() as patch:
            patch.setattr(Limit, "check", lambda *arguments: calls.append(0) or check(*arguments))
            for _ in range(10):
                finish(cluster, next(iter(cluster.running)))
        return len(calls)

    assert checks(60, 10) <= 1.5 * checks(10, 10)
