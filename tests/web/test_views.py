"""Rows, searches and histories, which are pure."""

import itertools
import random
from types import SimpleNamespace

import msgspec
import pytest

from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, Cohort
from pykueue.api.workload import Workload
from pykueue.client.tree import queue_tree
from pykueue.explain.redaction import Viewer
from pykueue.web.cache import ClusterCache
from pykueue.web.kinds import Node
from pykueue.web.rights import Rights
from pykueue.web.row_index import Line, RowIndex
from pykueue.web.rows import Row
from pykueue.web.viewer import Visible
from pykueue.web.views.history import history
from pykueue.web.views.overview import overview
from pykueue.web.views.queues import branches
from pykueue.web.views.workloads import Query, detail, search
from tests.support.rehearsal import quotas

GIVEN = {"name": "main", "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": "3"}}
DONE = {"name": "main", "count": 2}


def at(second):
    return f"2025-01-01T00:00:{second:02}Z"


def condition(type, second=9, status="True", reason="Why", message=""):
    return {"type": type, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(second)}


def workload(name="w", *conditions, namespace="a", second=0, cpu="500m", status=None, **spec):
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}}
    fields = {
        "metadata": {"name": name, "namespace": namespace, "creationTimestamp": at(second)},
        "spec": {"queueName": "main", "podSets": [{"name": "main", "count": 3, "template": template}], **spec},
        "status": {"conditions": conditions, **(status or {})},
    }
    return msgspec.convert(fields, Workload)


def held(*workloads):
    """A cache with these. Only the LocalQueue of namespace `a` exists."""
    cache = ClusterCache(None, "", None)
    cache.store(Workload).synced.set()
    cache.index.set_lines({"a/main": Line("shared")})
    for each in workloads:
        cache.index.workload_changed(None, each)
    return Visible(cache, Rights(owns_cache=True))


@pytest.mark.parametrize(
    ("given", "state", "second"),
    [
        (workload(), "Waiting", 0),
        (workload("w", condition("QuotaReserved", status="False")), "Waiting", 0),
        (workload("w", condition("Evicted", 5)), "Waiting", 5),
        (workload(active=False), "Inactive", 0),
        (workload("w", condition("QuotaReserved", 2)), "Reserved", 2),
        (workload("w", condition("QuotaReserved", 2), condition("Admitted", 3)), "Running", 3),
        (workload("w", condition("Admitted", 3), condition("Finished", 4, reason="Succeeded")), "Succeeded", 4),
        (workload("w", condition("Finished", 4, reason="OutOfSync")), "Failed", 4),
    ],
)
def test_the_state_and_since_when(given, state, second):
    row = Row.of(given)
    assert (row.state, row.since.second) == (state, second)


@pytest.mark.parametrize(
    ("given", "requests"),
    [
        (workload(), {"cpu": 1500}),
        (workload(status={"resourceRequests": [{"name": "main", "resources": {"credits": "7"}}]}), {"credits": 7}),
        (workload(status={"admission": {"podSetAssignments": [GIVEN]}}), {"cpu": 3000}),
        (workload(status={"admission": {"podSetAssignments": [GIVEN]}, "reclaimablePods": [DONE]}), {"cpu": 1000}),
        (workload(status={"reclaimablePods": [DONE]}), {"cpu": 500}),
        (workload(cpu="lots"), {}),
        (workload(cpu=["1"]), {}),
    ],
)
def test_requests(given, requests):
    assert Row.of(given).requests == requests


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        (Query(), "eval tune train"),
        (Query(order="name"), "eval train tune"),
        (Query(order="priority"), "tune train eval"),
        (Query(order="changed"), "train eval tune"),
        (Query(state="Running"), "train"),
        (Query(namespace="b"), "eval"),
        (Query(cluster_queue="shared"), "tune train"),
        (Query(worker="west"), "train"),
        (Query(search="  NO   gpus "), "tune"),
        (Query(search="shared waiting"), "tune"),
        (Query(search="b/ev"), "eval"),
        (Query(search=".*"), ""),
        (Query(page_size=2), "eval tune"),
        (Query(page_size=2, offset=2), "train"),
        (Query(page_size=2, offset=40), "train"),  # the list has shrunk under the reader
    ],
)
def test_searching(query, titles):
    cache = held(
        workload("train", condition("Admitted"), status={"clusterName": "west"}),
        workload("tune", condition("QuotaReserved", status="False", message="No GPUs"), second=1, priority=5),
        workload("eval", namespace="b", second=2),
    )
    assert [row["title"] for row in search(cache, query)["rows"]] == titles.split()


def test_the_counts_ignore_the_chosen_state():
    found = search(held(workload("x"), workload("y", condition("Admitted"))), Query(state="Running"))
    assert (found["total"], found["counts"]["Waiting"]) == (1, 1)


def test_a_history_tells_each_thing_once_and_names_only_a_visible_preemptor():
    words = "It made way for a Workload (UID: u1, JobUID: j1) which goes first"
    evicted = workload("w", condition("Evicted", 7, message=words))
    events = [
        {"reason": "Preempted", "message": words, "lastTimestamp": at(7)},
        {"reason": "Stopped", "message": words, "lastTimestamp": None, "eventTime": "2025-01-01T00:00:07.500000Z"},
        {"reason": "SuccessfulCreate", "message": "Created pod", "lastTimestamp": at(3)},
        {"reason": "Started", "eventTime": at(1), "series": {"count": 2, "lastObservedTime": at(2)}},
    ]
    told = history(evicted, events, {"u1": "b/urgent"}.get)
    assert [(each.time.second, each.reason, each.count) for each in told] == [
        (7, "Preempted", 1),
        (2, "Started", 2),
        (0, "Submitted", 1),
    ]
    assert told[0].message == "It made way for b/urgent"
    assert history(evicted, events, {}.get)[0].message == "It made way for a job that is gone, or of another namespace"


@pytest.mark.parametrize(
    ("reason", "terms"), [("PreemptionNotice", f"It has notice until {at(50)}"), ("Shrunk", "It is cut to 2 pods")]
)
def test_a_notice_or_a_cut_is_no_eviction_and_has_no_uid(reason, terms):
    words = f"{terms} to make way for a Workload (UID: u1, JobUID: j1) which goes first"
    plain = f"{terms} to make way for {{}}, which goes first".format
    victim = workload("w", condition(f"pykueue.dev/{reason}", message=words))
    told, _ = history(victim, [{"reason": reason, "message": words, "lastTimestamp": at(7)}], {"u1": "job/b"}.get)
    assert (told.reason, told.message) == (reason, plain("job/b"))
    assert detail(cache := held(victim), cache.rows()[0])["conditions"][0].message == plain("another job")
    preemptor = msgspec.convert({"metadata": {"name": "x", "namespace": "b", "uid": "u1"}, "spec": {}}, Workload)
    explained = Viewer(SimpleNamespace(outlines=lambda: [preemptor]), "a", sees_all=False).with_names(words)
    assert explained == plain("a job of another namespace")


def test_a_workload_without_a_reason_has_that_of_its_like():
    index, told = RowIndex(), workload("told", condition("QuotaReserved", 1, "False", "ExceedsMaxQuota"), cpu="99")
    for each in (workload("twin", cpu="99"), workload("small"), workload("elsewhere", namespace="b", cpu="99"), told):
        index.workload_changed(None, each)

    def reasons():
        return [index.rows[key].why.reason for key in ("a/twin", "a/small", "b/elsewhere")]

    index.set_lines({"a/main": Line("q"), "b/main": Line("q")})
    assert reasons() == ["ExceedsMaxQuota", "WaitingForQuota", "WaitingForQuota"]
    index.workload_changed(told, None)
    index.set_lines({"a/main": Line("q"), "b/main": Line("q", strict=True)})
    assert reasons() == ["WaitingForQuota", "WaitingForQuota", "BehindInLine"]


@pytest.mark.parametrize("template", [{}, {"spec": None}, {"spec": {"containers": "x"}}, {"spec": {"containers": [7]}}])
def test_a_malformed_template_gets_a_row(template):
    (row,) = search(held(workload(podSets=[{"name": "main", "count": 1, "template": template}])), Query())["rows"]
    assert (row["state"], row["requests"]) == ("Waiting", {})


def test_the_index_is_the_same_whatever_the_changes_that_led_to_it():
    states = [(), [condition("Admitted")], [condition("QuotaReserved", 3, "False", "ExceedsMaxQuota")]]
    states.append([condition("QuotaReserved", 3, "False", "OnHold")])

    def built(changes):
        index = RowIndex()
        index.set_lines({"d/main": Line("q")})
        orders = {order: index.in_order(order) for order in ("created", "since", "priority", "name")}
        for old, new in changes:
            index.workload_changed(old, new)
        for (order, rows), some in itertools.product(orders.items(), range(5)):
            scopes = {*sorted(index.counts)[:some], "workloads/empty"}
            assert index.in_order(order, scopes) == [row for row in rows if row.scope in scopes]
        return orders, index.counts, index.waiting, index.blocked

    for seed in range(20):
        draw, now, changes = random.Random(seed), {}, []
        for name in (draw.choice("pqrstuvwxyzabc") for _ in range(60)):
            fields = {"namespace": name if name in "abc" else "d", "cpu": draw.choice("12")}
            new = workload(name, *draw.choice(states), **fields, priority=draw.randrange(2))
            changes.append((now.get(name), new if draw.random() < 0.8 or not now.get(name) else None))
            now[name] = changes[-1][1]
        assert built(changes) == built((None, each) for each in now.values() if each), seed


def cohorts(parents):
    fields = [{"metadata": {"name": name}, "spec": {"parentName": parent}} for name, parent in parents.items()]
    return queue_tree([], msgspec.convert(fields, list[Cohort]))


def test_the_guides_of_a_tree():
    drawn = branches(cohorts({"a": "root", "a1": "a", "b": "root"}))
    assert [(each["key"], each["guides"]) for each in drawn] == [
        ("root", []),
        ("a", [True]),
        ("a1", [True, False]),
        ("b", [False]),
    ]


def test_a_very_deep_tree_can_be_sent():
    drawn = list(branches(cohorts({f"c{level + 1}": f"c{level}" for level in range(2000)})))
    assert len(drawn) == 2001
    assert len(msgspec.json.encode(drawn)) < 300 * len(drawn)


async def test_the_overview_warns_of_more_quota_than_the_nodes_have():
    cache, ready = ClusterCache(None, "", None), {"type": "Ready", "status": "True"}
    for kind, fields in (
        (ClusterQueue, {"spec": {"resourceGroups": quotas(a=9)}}),
        (ResourceFlavor, {}),
        (Node, {"status": {"allocatable": {"cpu": "8"}, "conditions": [ready]}}),
    ):
        await cache.store(kind).start_from([msgspec.convert({"metadata": {"name": "a"}, **fields}, kind)], "1")
        cache.store(kind).synced.set()
    alerts = overview(Visible(cache, Rights(owns_cache=True)))["alerts"]
    assert "Flavor a has quota for 9 cpu, but its ready nodes have 8." in [each["message"] for each in alerts]
