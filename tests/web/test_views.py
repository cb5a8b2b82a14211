"""Rows, searches and histories, which are pure."""

import msgspec
import pytest

from pykueue.api.queues import Cohort, LocalQueue
from pykueue.api.workload import Workload
from pykueue.client.tree import queue_tree
from pykueue.web.rows import Row
from pykueue.web.views.queues import branches
from pykueue.web.views.workloads import Query, history, search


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


class Held:
    """What a ClusterCache would hold. Only the LocalQueue of namespace `a` exists."""

    def __init__(self, *workloads):
        self.rows = lambda: [Row.of(each) for each in workloads]

    def find(self, kind, key):
        return msgspec.convert({"spec": {"clusterQueue": "shared"}}, LocalQueue) if key == "a/main" else None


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
        (workload(status={"admission": {"podSetAssignments": [{"resourceUsage": {"cpu": "1"}}]}}), {"cpu": 1000}),
        (workload(cpu="lots"), {}),
        (workload(cpu=["1"]), {}),
    ],
)
def test_requests(given, requests):
    assert Row.of(given).requests() == requests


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
    held = Held(
        workload("train", condition("Admitted"), status={"clusterName": "west"}),
        workload("tune", condition("QuotaReserved", status="False", message="No GPUs"), second=1, priority=5),
        workload("eval", namespace="b", second=2),
    )
    assert [row["title"] for row in search(held, query)["rows"]] == titles.split()


def test_the_counts_ignore_the_chosen_state():
    found = search(Held(workload("x"), workload("y", condition("Admitted"))), Query(state="Running"))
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
    told = history(evicted, events, {"u1": "b/urgent"})
    assert [(each.time.second, each.reason, each.count) for each in told] == [
        (7, "Evicted", 1),
        (2, "Started", 2),
        (0, "Submitted", 1),
    ]
    assert told[0].message == "It made way for b/urgent"
    assert history(evicted, events, {})[0].message == words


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
