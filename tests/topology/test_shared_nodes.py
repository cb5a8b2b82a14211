"""Flavors that share nodes never overbook them, whatever their last level."""

import pytest

from pykueue.api.domains import HOSTNAME
from tests.support.rehearsal import Rehearsal, pod_set, quotas

LAST_LEVELS = [("rack", "rack"), ("rack", HOSTNAME), (HOSTNAME, "rack"), (HOSTNAME, HOSTNAME)]


def add_queue(cluster, name, level, **labels):
    cluster.topology(name, level)
    cluster.flavor(name, nodeLabels={"pool": "p", **labels}, topologyName=name)
    cluster.queue(name, resourceGroups=quotas(**{name: 100}))


def two_nodes():
    cluster = Rehearsal()
    cluster.node("a", {"cpu": 4}, pool="p", rack="r", disk="ssd")
    cluster.node("b", {"cpu": 4}, pool="p", rack="r")
    return cluster


def pods(count):
    return pod_set({"cpu": 1}, count)


@pytest.mark.parametrize(("first", "second"), LAST_LEVELS)
@pytest.mark.parametrize("late", [False, True], ids=["together", "second-flavor-added-later"])
def test_a_job_waits_for_nodes_that_another_flavor_has_filled(first, second, late):
    cluster = two_nodes()
    add_queue(cluster, "one", first)
    if not late:
        add_queue(cluster, "two", second)
    cluster.submit("x", "one", pods(6))
    if late:
        add_queue(cluster, "two", second)
    cluster.submit("y", "two", pods(6))
    assert set(cluster.running) == {"x"}
    cluster.submit("z", "one", pods(6))
    cluster.finish("x")
    cluster.settle()
    assert len(cluster.running) == 1
    cluster.finish(*cluster.running)
    cluster.settle()
    assert len(cluster.running) == 1


def test_a_pool_loses_only_the_nodes_that_it_shares():
    cluster = two_nodes()
    add_queue(cluster, "ssd", "rack", disk="ssd")
    add_queue(cluster, "all", "rack")
    cluster.submit("x", "ssd", pods(4))
    cluster.submit("too-many", "all", pods(5))
    cluster.submit("y", "all", pods(4))
    assert set(cluster.running) == {"x", "y"}
