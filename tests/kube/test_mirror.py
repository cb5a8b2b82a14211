"""Stores that are filled from somewhere other than a list of the API server."""

import pytest

from pykueue.api.workload import Workload
from pykueue.kube import KubeError, Store
from tests.faults.calm import NAMESPACE, CalmCluster


@pytest.fixture
def calm():
    cluster = CalmCluster()
    for name in ("kept", "edited", "deleted", "replaced"):
        cluster.workload(name, "q")
    yield cluster
    cluster.close()


def change(calm):
    calm.patch("workloads", "edited", {"spec": {"priority": 5}})
    calm.delete("workloads", "deleted")
    calm.delete("workloads", "replaced")
    calm.workload("replaced", "other")
    calm.workload("new", "q")
    calm.settle()


def contents(store):
    return {each.metadata.key: each for each in store.values()}


def test_a_mirror_follows_its_source_in_the_same_memory_until_it_is_cancelled(calm):
    source, mirror = calm.caches.workloads, Store.typed(calm.client, Workload)
    mirroring = calm.loop.create_task(mirror.mirror(source))
    calm.watch()
    change(calm)
    assert mirror.synced.is_set()
    assert contents(mirror) == contents(source)
    assert all(each is source.outline(each.metadata.key) for each in mirror.outlines())
    mirroring.cancel()
    calm.workload("late", "q")
    calm.settle()
    assert contents(source).keys() - contents(mirror).keys() == {f"{NAMESPACE}/late"}


def test_a_store_that_starts_from_an_old_list_learns_the_rest_from_its_watch(calm):
    source, store = calm.caches.workloads, Store.typed(calm.client, Workload)
    with pytest.raises(KubeError, match="not up to date"):
        source.complete_version()
    calm.watch()
    calm.run(store.start_from(source.outlines(), str(source.complete_version())))
    assert store.synced.is_set()
    change(calm)
    calm.spawn(store.run())
    calm.settle()
    kept = f"{NAMESPACE}/kept"
    assert contents(store) == contents(source) | {kept: source.outline(kept)}
