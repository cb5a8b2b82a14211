import random

import click
import msgspec
import pytest

from pykueue.api.policies import ClusterQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.cli._top_view import lines
from pykueue.client.tree import queue_tree

ACTIVE = {
    "type": "Active",
    "status": "True",
    "reason": "Ready",
    "message": "",
    "lastTransitionTime": "2026-01-01T00:00:00Z",
}


def groups(nominal, **limits):
    resources = [{"name": "gpu", "nominalQuota": nominal, **limits}]
    return [{"coveredResources": ["gpu"], "flavors": [{"name": "f", "resources": resources}]}]


def status(used, pending):
    reservation = [{"name": "f", "resources": [{"name": "gpu", "total": used}]}]
    return {"conditions": [ACTIVE], "pendingWorkloads": pending, "flavorsReservation": reservation}


def queue(name, cohort, nominal, used, pending=0, **limits):
    spec = {"cohortName": cohort, "resourceGroups": groups(nominal, **limits)}
    return msgspec.convert({"metadata": {"name": name}, "spec": spec, "status": status(used, pending)}, ClusterQueue)


def cohort(name, parent="", nominal=None, **limits):
    spec = {"parentName": parent, "resourceGroups": [] if nominal is None else groups(nominal, **limits)}
    return msgspec.convert({"metadata": {"name": name}, "spec": spec}, Cohort)


def local(name, cluster_queue, used=0, pending=0):
    body = {"metadata": {"name": name, "namespace": "ns"}, "spec": {"clusterQueue": cluster_queue}}
    return msgspec.convert(body | {"status": status(used, pending)}, LocalQueue)


def figures(roots):
    return {
        node.name: (quota.nominal, quota.used, quota.borrowed, quota.lent)
        for root in roots
        for node in root.walk()
        for quota in node.quotas
    }


@pytest.mark.parametrize(
    ("queues", "cohorts", "expected"),
    [
        pytest.param(
            [queue("a", "c", 4, 10), queue("b", "c", 8, 0), queue("d", "c", 6, 2)],
            [],
            {"c": (18, 12, 0, 0), "a": (4, 10, 6, 0), "b": (8, 0, 0, 4), "d": (6, 2, 0, 2)},
            id="lenders share the loans by what they offer",
        ),
        pytest.param(
            [queue("a", "c", 4, 7), queue("b", "c", 8, 0)],
            [cohort("c", nominal=2)],
            {"c": (14, 7, 0, 0), "a": (4, 7, 3, 0), "b": (8, 0, 0, 1)},
            id="the cohort's own quota goes first",
        ),
        pytest.param(
            [queue("a", "x", 10, 0, lendingLimit=0), queue("b", "x", 0, 5), queue("d", "y", 8, 1)],
            [cohort("x", "top"), cohort("y", "top")],
            {
                "top": (18, 6, 0, 0),
                "x": (10, 5, 5, 0),
                "y": (8, 1, 0, 5),
                "a": (10, 0, 0, 0),
                "b": (0, 5, 5, 0),
                "d": (8, 1, 0, 5),
            },
            id="a cohort borrows past idle quota that is not for lending",
        ),
        pytest.param(
            [queue("a", "c", 8, 0), queue("b", "c", 8, 0), queue("d", "c", 0, 1), queue("z", "c", 1, 0)],
            [],
            {"c": (17, 1, 0, 0), "a": (8, 0, 0, 1), "b": (8, 0, 0, 0), "d": (0, 1, 1, 0), "z": (1, 0, 0, 0)},
            id="a small loan comes from a large lender",
        ),
        pytest.param([queue("a", "", 2, 5)], [], {"a": (2, 5, 0, 0)}, id="over a lowered quota is not borrowing"),
    ],
)
def test_borrowing_and_lending(queues, cohorts, expected):
    assert figures(queue_tree(queues, cohorts)) == expected


def test_loans_add_up_in_any_tree():
    for seed in range(300):
        draw = random.Random(seed)

        def limits(draw=draw):
            return {"lendingLimit": draw.randrange(4)} if draw.random() < 0.3 else {}

        cohorts = [cohort(f"c{n}", f"c{draw.randrange(n)}", draw.randrange(3), **limits()) for n in range(1, 5)]
        queues = [
            queue(f"q{n}", f"c{draw.randrange(5)}", draw.randrange(9), draw.randrange(9), **limits()) for n in range(8)
        ]
        [root] = queue_tree(queues, cohorts)
        for node in root.walk():
            if node.kind == "Cohort" and node.quotas:
                (total,), members = node.quotas, [each.quotas[0] for each in node.children if each.quotas]
                taken = sum(each.borrowed for each in members) + total.lent
                assert taken == sum(each.lent for each in members) + total.own_lent + total.borrowed, seed
                assert total.over == sum(each.over for each in members), seed
            elif node.quotas:
                (quota,) = node.quotas
                assert quota.borrowed + quota.over == max(0, quota.used - quota.nominal), seed
                assert 0 <= quota.lent <= max(0, quota.nominal - quota.used), seed


def shown(*arguments, **settings):
    """The lines of `top` by the name of their node, with single spaces."""
    rows = (click.unstyle(line).lstrip("├└─│ ").split() for line in lines(queue_tree(*arguments, **settings)))
    return {name: " ".join(rest) for name, *rest in rows}


def test_usage_that_nobody_lends_is_over_quota():
    table = shown([queue("a", "c", 4, 8), queue("b", "c", 8, 0, lendingLimit=1), queue("alone", "", 4, 8)])
    assert table["a"].endswith("8/4 borrows 1, 3 over quota")
    assert table["b"].endswith("0/8 lends 1")
    assert table["alone"].endswith("██████████!!!!!!!!!! 8/4 4 over quota")


def test_a_cohort_whose_object_is_hidden_has_no_made_up_quota():
    table = shown([queue("a", "c", 0, 3)], unreadable=["Cohort"])
    assert table["c"].endswith("3/? you may not list Cohorts")
    assert table["a"].endswith("3/0 borrows 3")


def test_the_quota_in_force_outranks_the_spec():
    quotas = [{"flavor": "f", "resource": "gpu", "nominalQuota": "6"}]
    policy = msgspec.convert({"metadata": {"name": "a"}, "status": {"quotas": quotas}}, ClusterQueuePolicy)
    assert figures(queue_tree([queue("a", "", 2, 5)], policies=[policy])) == {"a": (6, 5, 0, 0)}


def test_order_counts_and_nodes_without_an_object():
    roots = queue_tree(
        [queue("z", "c", 1, 0, pending=2), queue("alone", "", 1, 0), queue("a", "sub", 1, 0, pending=3)],
        [cohort("sub", "c")],
        [local("mine", "z", pending=2), local("lost", "unread", used=1, pending=4)],
    )
    assert [(node.name, node.listed, node.pending) for root in roots for node in root.walk()] == [
        *[("c", False, 5), ("sub", True, 3), ("a", True, 3), ("z", True, 2), ("mine", True, 2)],
        *[("alone", True, 0), ("unread", False, 4), ("lost", True, 4)],
    ]


def test_a_cycle_is_shown_once_and_named():
    cohorts = [cohort("a", "b"), cohort("b", "c"), cohort("c", "b"), cohort("self", "self")]
    roots = queue_tree([queue("q", "a", 1, 0)], cohorts)
    assert [[node.name for node in root.walk()] for root in roots] == [["b", "a", "q", "c"], ["self"]]
    assert {node.name for root in roots for node in root.walk() if "leads back" in node.problem} == {"b", "c", "self"}


def test_a_very_deep_tree():
    [root] = queue_tree([queue("q", "c0", 3, 1)], [cohort(f"c{n}", f"c{n + 1}") for n in range(3000)])
    assert (root.name, root.quotas[0].nominal) == ("c3000", 3)
