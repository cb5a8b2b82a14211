"""Quota that follows the clock and the nodes, and schedules across daylight-saving changes."""

from datetime import datetime
from itertools import islice

import msgspec
import pytest

from pykueue.api.clock import as_text
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.policies import ClusterQueuePolicy, ClusterQueuePolicySpec
from pykueue.api.queues import ClusterQueue, Cohort
from pykueue.api.reasons import WaitReason
from pykueue.api.reservations import ReservationSpec
from pykueue.explain.estimates import estimate
from pykueue.queueing.node_quota import excess_quota, node_totals
from tests.policies.builders import one_queue, outcome
from tests.support.rehearsal import FAIR, Rehearsal, host, quotas

PAIR = {"flavor": "a", "resource": "cpu"}
NIGHT = {"hours": "20:00-06:00", "timeZone": "Europe/Berlin"}


def at(text):
    return datetime.fromisoformat(text).timestamp()


def repeats(start, end, count=3, **repeat):
    spec = {
        "from": {"clusterQueue": "q"},
        "start": start,
        "end": end,
        "repeat": {"timeZone": "Europe/Berlin", **repeat},
    }
    spans = islice(msgspec.convert(spec, ReservationSpec).occurrences(0), count)
    return [f"{as_text(start)[5:16]} {(end - start) / 3600:g}h" for start, end in spans]


@pytest.mark.parametrize(
    ("start", "end", "schedule", "expected"),
    [
        ("03-27T09:00:00+01:00", "03-27T11:00:00+01:00", "0 9 * * *", ["03-27T08:00 2h", "03-28T07:00 2h"]),
        ("03-26T20:00:00+01:00", "03-27T06:00:00+01:00", "0 20 * * *", ["03-26T19:00 10h", "03-27T19:00 9h"]),
        ("10-29T20:00:00+02:00", "10-30T06:00:00+02:00", "0 20 * * *", ["10-29T18:00 10h", "10-30T18:00 11h"]),
        ("03-27T02:30:00+01:00", "03-27T03:00:00+01:00", "30 2 * * *", ["03-27T01:30 0.5h", "03-28T01:00 0.5h"]),
        (
            "10-30T02:15:00+02:00",
            "10-30T02:45:00+02:00",
            "15 2 * * *",
            ["10-30T00:15 0.5h", "10-31T00:15 0.5h", "11-01T01:15 0.5h"],
        ),
    ],
    ids=["same hour", "short night", "long night", "skipped hour", "repeated hour"],
)
def test_repeats_keep_to_the_wall_clock_across_a_daylight_saving_change(start, end, schedule, expected):
    assert repeats(f"2027-{start}", f"2027-{end}", len(expected), schedule=schedule) == expected


def test_repeats_stop_and_never_overlap():
    found = repeats("2027-01-01T00:00:00Z", "2027-01-01T01:30:00Z", 9, schedule="@hourly", until="2027-01-01T03:00:00Z")
    assert found == ["01-01T00:00 1.5h", "01-01T01:30 1h", "01-01T02:30 1h"]


def test_a_repeating_reservation_holds_its_hour_after_the_clocks_change():
    cluster = one_queue(8)
    cluster.now = first = at("2027-03-27T09:00+01:00")
    cluster.reserve("class", first, first + 3600, repeat={"schedule": "0 9 * * *", "timeZone": "Europe/Berlin"})
    cluster.wait(22 * 3600)
    cluster.submit("job", "q", cpu=1, limit=2 * 3600)
    cluster.wait(5 * 3600)
    assert cluster.started == {"job": at("2027-03-28T10:00+02:00")}


def test_more_quota_at_night_starts_jobs_and_its_end_evicts_nobody():
    cluster = one_queue(4)
    cluster.now = at("2027-03-27T12:00+01:00")
    cluster.policy("q", quotas=[{**PAIR, "nominalQuota": 10, "during": NIGHT}])
    cluster.submit("big", "q", cpu=8, limit=20 * 3600)
    cluster.submit("too-big", "q", cpu=11)
    assert cluster.reasons == {"big": WaitReason.WAITING_FOR_QUOTA, "too-big": WaitReason.EXCEEDS_MAX_QUOTA}
    assert outcome(estimate(cluster.scheduler, cluster.submitted["big"], cluster.now)).at == at(
        "2027-03-27T20:00+01:00"
    )
    cluster.wait(at("2027-03-28T05:59+02:00") - cluster.now)
    cluster.submit("last", "q", cpu=1)
    cluster.wait(60)
    cluster.submit("late", "q", cpu=1)
    assert cluster.running.keys() == {"big", "last"}


def test_the_first_entry_that_applies_wins_field_by_field():
    cluster = one_queue(4, cohortName="all")
    dates = {"start": "2027-01-02T00:00:00Z", "end": "2027-01-03T00:00:00Z"}
    weekend = {"nominalQuota": 6, "borrowingLimit": 1, "during": {"days": ["Sat", "Sun"]}}
    cluster.policy("q", quotas=[{**PAIR, "nominalQuota": 9, "during": dates}, {**PAIR, **weekend}])
    seen = []
    for day in (1, 2, 3, 4):
        cluster.scheduler.advance(at(f"2027-01-0{day}T12:00Z"))
        (limits,) = cluster.scheduler.cluster_queue("q").quotas.values()
        seen.append((limits.nominal // 1000, limits.borrowing == 1000))
    assert seen == [(4, False), (9, True), (6, True), (4, False)]


def test_after_a_shrink_the_usual_rules_reclaim_and_shares_follow():
    cluster = Rehearsal(FAIR, tick=0)
    cluster.flavor("a")
    for name, day, later in (("q", 8, 2), ("p", 0, 6)):
        cluster.queue(name, cohortName="all", resourceGroups=quotas(a=day), preemption={"reclaimWithinCohort": "Any"})
        cluster.policy(name, quotas=[{**PAIR, "nominalQuota": later, "during": {"start": as_text(2000)}}])
    cluster.submit("old", "q", cpu=8)
    cluster.wait(1000)
    assert not cluster.evictions
    assert cluster.scheduler.cluster_queue("q").weighted_share() == 750
    cluster.submit("owner", "p", cpu=6)
    assert cluster.running.keys() == {"owner"}


def test_a_reservation_is_kept_of_the_quota_that_there_will_be_then():
    cluster = one_queue(8)
    cluster.policy("q", quotas=[{**PAIR, "nominalQuota": 16, "during": {"end": as_text(1100)}}])
    cluster.reserve("r", 1200, 1300, cpu=6)
    for name, cpu, limit in (("long", 3, 300), ("beside", 2, 300), ("short", 14, 200)):
        cluster.submit(name, "q", cpu=cpu, limit=limit)
    assert cluster.running.keys() == {"beside", "short"}


def flavor(name, **labels):
    return msgspec.convert({"metadata": {"name": name}, "spec": {"nodeLabels": labels}}, ResourceFlavor)


NODES = [
    host("one", {"cpu": 8}, pool="a"),
    host("two", {"cpu": 2}, pool="a"),
    host("down", {"cpu": 8}, ready="False", pool="a"),
    host("cordoned", {"cpu": 8}, spec={"unschedulable": True}, pool="a"),
    host("other", {"cpu": 8}, pool="b"),
]


def test_a_share_is_of_the_ready_nodes_of_the_flavor_and_waits_until_they_are_counted():
    cluster = one_queue(100)
    spec = msgspec.convert({"quotas": [{**PAIR, "percentOfNodes": 50}]}, ClusterQueuePolicySpec)
    cluster.scheduler.set_cluster_queue_policy("q", spec)
    cluster.submit("six", "q", cpu=6)
    cluster.submit("five", "q", cpu=5)
    assert not cluster.running
    cluster.scheduler.set_cluster_queue_policy("q", spec, node_totals(spec, [flavor("a", pool="a")], NODES))
    cluster.settle()
    assert cluster.running.keys() == {"five"}


def test_quota_beyond_the_nodes_is_found_over_all_queues_as_it_is_in_force():
    def owner(kind, name, cpu, **spec):
        return msgspec.convert({"metadata": {"name": name}, "spec": {"resourceGroups": quotas(a=cpu), **spec}}, kind)

    def found(*queues, in_force=(), nodes=NODES):
        policy = msgspec.convert({"metadata": {"name": "q"}, "status": {"quotas": in_force}}, ClusterQueuePolicy)
        return [*map(str, excess_quota(queues, [owner(Cohort, "all", 2)], [policy], [flavor("a", pool="a")], nodes))]

    assert found(owner(ClusterQueue, "q", 8)) == []
    assert found(owner(ClusterQueue, "q", 9)) == ["Flavor a has quota for 11 cpu, but its ready nodes have 10"]
    assert found(owner(ClusterQueue, "q", 9), in_force=[{**PAIR, "nominalQuota": 5}]) == []
    assert found(owner(ClusterQueue, "q", 9), nodes=[]) == []
    assert found(owner(ClusterQueue, "q", 9, admissionChecksStrategy={"admissionChecks": [{"name": "x"}]})) == []
