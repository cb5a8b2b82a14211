"""Writes through a store. The watch is held up throughout, so what the cache shows came from the answers."""

import asyncio

import pytest

from pykueue.api.meta import Resource
from pykueue.kube import Conflict, Invalid, NotFound, Store, Unreachable
from tests.kube.helpers import CONFIG_MAPS, NAMESPACES, ConfigMap, config_map, until

pytestmark = pytest.mark.cluster

JOBS = Resource("batch", "v1", "Job", "jobs", namespaced=True)
PODS = Resource("", "v1", "Pod", "pods", namespaced=True)
POD_SPEC = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}


@pytest.fixture
async def store(client, proxy, spawn):
    store = Store.typed(client, ConfigMap)
    proxy.watches_flow.clear()
    spawn(store.run())
    await store.synced.wait()
    return store


@pytest.fixture
async def seen(store, namespace):
    return await store.create(config_map(namespace, "a", x="1"))


async def test_writes_show_at_once_and_their_echoes_are_silent(store, proxy, admin, namespace):
    changes = []
    store.subscribe(lambda old, new: changes.append(new and new.data))
    created = await store.create(config_map(namespace, "a", x="1"))
    patched = await store.patch(created, {"data": {"x": "2"}})
    applied = await store.apply(patched, {"data": {"x": "3"}}, manager="other")
    assert store.get(f"{namespace}/a") is applied
    await store.delete(applied)
    assert changes == [{"x": "1"}, {"x": "2"}, {"x": "3"}, None]
    await admin.create(CONFIG_MAPS, config_map(namespace, "last"))
    proxy.watches_flow.set()
    await until(lambda: store.get(f"{namespace}/last"))
    assert changes[4:] == [{}]
    assert not store._turns
    assert not store._cache._tombstones


async def test_of_two_writes_from_one_state_the_second_is_not_sent(store, proxy, seen):
    writes = [store.patch(seen, {"data": {"x": x}}) for x in "23"]
    first, second = await asyncio.gather(*writes, return_exceptions=True)
    assert (first.data, type(second), len(proxy.requests("PATCH"))) == ({"x": "2"}, Conflict, 1)


@pytest.mark.parametrize("verb", ["patch", "apply", "delete"])
@pytest.mark.parametrize("fate", ["changed", "deleted", "recreated"])
async def test_after_a_stale_write_the_cache_tells_the_truth(store, admin, namespace, seen, verb, fate):
    key = seen.metadata.key
    if fate != "changed":
        await admin.delete(CONFIG_MAPS, key)
    if fate != "deleted":
        await admin.apply(CONFIG_MAPS, key, {"data": {"x": "theirs"}}, manager="them")
    writes = {
        "patch": lambda: store.patch(seen, {"data": {"x": "ours"}}),
        "apply": lambda: store.apply(seen, {"data": {"x": "ours"}}, manager="us"),
        "delete": lambda: store.delete(seen),
    }
    with pytest.raises((Conflict, NotFound)):
        await writes[verb]()
    truth = [] if fate == "deleted" else [{"x": "theirs"}]
    assert [item["data"] for item in await admin.list(CONFIG_MAPS, namespace)] == truth
    assert [item.data for item in store.values() if item.metadata.namespace == namespace] == truth


async def test_a_lost_reply_is_a_conflict_with_the_write_in_the_cache(store, proxy, seen):
    proxy.lose_reply("PATCH")
    with pytest.raises(Conflict):
        await store.patch(seen, {"data": {"x": "2"}})
    assert store.get(seen.metadata.key).data == {"x": "2"}


async def test_an_unknown_outcome_is_looked_up_until_the_server_answers(store, proxy, seen):
    proxy.lose_reply("PATCH", times=5)
    proxy.answer("GET", 503, times=12)
    with pytest.raises(Unreachable):
        await store.patch(seen, {"data": {"x": "2"}})
    assert store.get(seen.metadata.key).data == {"x": "2"}


async def test_a_definite_refusal_costs_no_read(store, proxy, seen):
    reads = len(proxy.requests("GET"))
    with pytest.raises(Invalid):
        await store.patch(seen, {"data": {"no good": ""}})
    assert len(proxy.requests("GET")) == reads


async def test_an_object_goes_with_its_last_finalizer(store, namespace):
    key = f"{namespace}/a"
    await store.delete(
        await store.create(config_map(namespace, "a", metadata={"finalizers": ["a.test/a", "a.test/b"]}))
    )
    assert store.get(key).metadata.deleting
    await store.patch(store.get(key), {"metadata": {"finalizers": ["a.test/b"]}})
    await store.patch(store.get(key), {"metadata": {"finalizers": None}})
    assert store.get(key) is None


@pytest.mark.parametrize(
    ("resource", "spec", "lingers"),
    [
        (JOBS, {"template": {"spec": POD_SPEC}}, False),
        (PODS, POD_SPEC, False),
        (PODS, POD_SPEC | {"nodeName": "node"}, True),
        (NAMESPACES, {}, True),
    ],
)
async def test_a_deleted_object_stays_in_the_cache_only_if_it_stays_on_the_server(
    admin, namespace, resource, spec, lingers
):
    store = Store.untyped(admin, resource)
    created = await store.create({"metadata": {"generateName": "a-", "namespace": namespace}, "spec": spec})
    await store.delete(created)
    assert bool(store.get(created.metadata.key)) == lingers
    assert bool(await admin.list(resource, field_selector=f"metadata.name={created.metadata.name}")) == lingers


async def test_status_is_written_as_a_subresource(admin, namespace):
    store = Store.untyped(admin, PODS)
    pod = await store.create({"metadata": {"name": "a", "namespace": namespace}, "spec": POD_SPEC})
    pod = await store.patch(pod, {"status": {"reason": "Patched"}}, subresource="status")
    pod = await store.apply(pod, {"status": {"message": "applied"}}, manager="us", subresource="status")
    assert (pod.body["status"]["reason"], pod.body["status"]["message"]) == ("Patched", "applied")
    assert "managedFields" not in pod.body["metadata"]
    await store.delete(pod)


async def test_a_slow_404_does_not_remove_an_object_created_since(store, proxy, admin, namespace):
    key = f"{namespace}/a"
    proxy.watches_flow.set()
    answered, let_through = proxy.hold_reply("GET")
    refresh = asyncio.create_task(store.refresh(key))
    await answered.wait()
    await admin.create(CONFIG_MAPS, config_map(namespace, "a"))
    await until(lambda: store.get(key))
    let_through.set()
    assert await refresh is not None


async def test_catching_up_brings_others_writes_and_keeps_ours(store, proxy, admin, namespace, seen):
    await admin.create(CONFIG_MAPS, config_map(namespace, "before"))
    answered, let_through = proxy.hold_reply("GET")
    first = asyncio.create_task(store.catch_up())
    await answered.wait()
    await store.patch(seen, {"data": {"x": "2"}})
    await admin.create(CONFIG_MAPS, config_map(namespace, "during"))
    second = asyncio.create_task(store.catch_up())
    let_through.set()
    await first
    assert store.get(f"{namespace}/before")
    assert store.get(seen.metadata.key).data == {"x": "2"}
    await second
    assert store.get(f"{namespace}/during")
