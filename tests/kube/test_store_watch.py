"""A store stays true to the cluster through the faults that a real one has."""

import asyncio
import subprocess

import pytest

from pykueue.api.meta import Object, Resource
from pykueue.kube import NotFound, Request, Store, connect
from pykueue.local import ControlPlane
from tests.kube.helpers import CONFIG_MAPS, CRDS, ConfigMap, config_map, until, warnings
from tests.support.proxy import admin_token, write_kubeconfig

pytestmark = pytest.mark.cluster

EVENTS = Resource("", "v1", "Event", "events", namespaced=True)  # watched straight from etcd, so compaction shows


@pytest.fixture
def watch(spawn, namespace):
    async def watch(client, resource=CONFIG_MAPS, **selectors):
        store = Store.untyped(client, resource, field_selector=f"metadata.namespace={namespace}", **selectors)
        spawn(store.run())
        await store.synced.wait()
        return store

    return watch


def names(store):
    return sorted(item.metadata.name for item in store.values())


def full_lists(proxy):
    return [request for request in proxy.requests("GET") if request.query.get("limit") != "1"]


def event(namespace, name):
    return {"metadata": {"namespace": namespace, "name": name}, "involvedObject": {"namespace": namespace}}


def compact(control_plane, written):
    folder = control_plane.ca_file.parent
    flags = [f"--cacert={control_plane.ca_file}", f"--cert={folder}/tls.crt", f"--key={folder}/tls.key"]
    etcdctl = [control_plane.binary("etcdctl"), f"--endpoints={control_plane.etcd_url}", *flags]
    subprocess.run([*etcdctl, "compact", "--physical", written["metadata"]["resourceVersion"]], check=True)


async def test_a_cut_watch_resumes_without_a_list(client, proxy, admin, watch, namespace):
    store = await watch(client)
    await admin.create(CONFIG_MAPS, config_map(namespace, "a"))
    await until(lambda: names(store) == ["a"])
    proxy.cut_watches()
    await admin.create(CONFIG_MAPS, config_map(namespace, "b"))
    await until(lambda: names(store) == ["a", "b"])
    assert (len(full_lists(proxy)), len(proxy.requests("WATCH"))) == (1, 2)


async def test_a_silent_watch_is_replaced(client, proxy, admin, watch, namespace, monkeypatch):
    monkeypatch.setattr("pykueue.kube.watcher.WATCH_SECONDS", 1)
    monkeypatch.setattr("pykueue.kube.http.GRACE_SECONDS", 0.2)
    proxy.watches_flow.clear()
    store = await watch(client)
    await admin.create(CONFIG_MAPS, config_map(namespace, "a"))
    await until(lambda: len(proxy.requests("WATCH")) == 2)
    proxy.watches_flow.set()
    await until(lambda: names(store) == ["a"])


async def test_an_event_of_several_mebibytes(admin, watch, namespace):
    store = await watch(admin)
    text = "<" * 1_000_000  # the server sends each as six bytes
    await admin.create(CONFIG_MAPS, config_map(namespace, "a", text=text))
    await until(lambda: names(store) == ["a"])
    assert store.get(f"{namespace}/a").body["data"] == {"text": text}
    await admin.delete(CONFIG_MAPS, f"{namespace}/a")


async def test_an_object_leaves_the_selector(admin, watch, namespace):
    store = await watch(admin, label_selector="ours")
    for name in "ab":
        ours = await store.create(config_map(namespace, name, metadata={"labels": {"ours": ""}}))
    await store.patch(ours, {"metadata": {"labels": None}})
    await until(lambda: names(store) == ["a"])


async def test_compaction_under_a_watch(control_plane, client, proxy, admin, watch, namespace, caplog):
    for name in ("kept", "removed"):
        await admin.create(EVENTS, event(namespace, name))
    proxy.watches_flow.clear()
    store = await watch(client, EVENTS)
    changes = []
    store.subscribe(lambda old, new: changes.append((old and old.metadata.name, new and new.metadata.name)))
    await until(lambda: proxy.watches)
    await admin.delete(EVENTS, f"{namespace}/removed")
    compact(control_plane, await admin.create(EVENTS, event(namespace, "added")))
    proxy.cut_watches()
    await until(lambda: len(proxy.requests("WATCH")) >= 2)
    proxy.watches_flow.set()
    await until(lambda: names(store) == ["added", "kept"])
    assert changes == [("removed", None), (None, "added")]
    assert len(full_lists(proxy)) == 2
    assert [line for line in warnings(caplog) if "cannot reach the API server" not in line] == []  # only the cut


@pytest.mark.parametrize("reader", ["store", "client"])
async def test_compaction_between_pages(control_plane, client, proxy, admin, watch, namespace, monkeypatch, reader):
    async def read():
        if reader == "store":
            return names(await watch(client, EVENTS))
        return [item["metadata"]["name"] for item in await client.list(EVENTS, namespace)]

    monkeypatch.setattr("pykueue.kube.client.PAGE_SIZE", 2)
    for name in "abc":
        await admin.create(EVENTS, event(namespace, name))
    answered, let_through = proxy.hold_reply("GET")
    reading = asyncio.create_task(read())
    await answered.wait()
    compact(control_plane, await admin.create(EVENTS, event(namespace, "d")))
    let_through.set()
    assert await reading == list("abcd")


async def test_the_api_server_restarts(control_plane, admin, watch, namespace, caplog):
    store = await watch(admin)
    before = await store.create(config_map(namespace, "before"))
    await asyncio.to_thread(control_plane.restart_api_server)
    await admin.create(CONFIG_MAPS, config_map(namespace, "after"))
    await admin.delete(CONFIG_MAPS, before.metadata.key)
    await until(lambda: names(store) == ["after"])
    assert sum("cannot reach the API server" in line for line in warnings(caplog)) == 1


@pytest.fixture
def younger_plane():
    with ControlPlane() as plane:
        yield plane


async def test_versions_go_backwards_as_after_a_restore(younger_plane, client, proxy, admin, spawn, namespace):
    async with connect(younger_plane.admin_kubeconfig) as other:
        restored = await other.create(CONFIG_MAPS, config_map("default", "restored"))
    store = Store.typed(client, ConfigMap)
    spawn(store.run())
    lost = await store.create(config_map(namespace, "lost"))
    while int(lost.metadata.resource_version) < int(restored["metadata"]["resourceVersion"]) + 50:
        lost = await store.patch(lost, {"data": {"after": lost.metadata.resource_version}})
    await until(lambda: proxy.watches and store._cache.position >= int(lost.metadata.resource_version))
    proxy.upstream = younger_plane
    proxy.cut_watches()
    await until(lambda: store.get("default/restored"))
    assert store.get(lost.metadata.key) is None


async def test_missing_permission_is_one_clear_line(control_plane, spawn, tmp_path, caplog):
    cluster = {"server": control_plane.url, "certificate-authority": str(control_plane.ca_file)}
    user = {"token": admin_token(control_plane), "as": "newcomer"}
    async with connect(write_kubeconfig(tmp_path / "config", cluster, user)) as client:
        running = spawn(Store.typed(client, ConfigMap).run())
        await until(lambda: warnings(caplog))
        await asyncio.sleep(0.5)  # long enough for several more attempts
        running.cancel()
    [line] = warnings(caplog)
    assert 'User "newcomer" cannot list resource "configmaps"' in line
    assert line.endswith("grant this with a Role or ClusterRole")


class Widget(Object, frozen=True):
    resource = Resource("kube.test", "v1", "Widget", "widgets", namespaced=False)
    size: int = 0
    parts: list = []


def widget_crd(**properties):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": "kube.test", "names": {"kind": "Widget", "plural": "widgets"}, "scope": "Cluster"}
    return {"metadata": {"name": "widgets.kube.test"}, "spec": spec | {"versions": [version]}}


async def remove_widget_crd(admin):
    await admin.delete(CRDS, "widgets.kube.test")
    while await admin.list(CRDS, field_selector="metadata.name=widgets.kube.test"):
        await asyncio.sleep(0.05)


async def test_the_life_of_a_custom_kind(admin, spawn, caplog):
    store = Store.typed(admin, Widget)
    spawn(store.run())
    with pytest.raises(NotFound, match="install its CustomResourceDefinition"):
        await store.refresh("a")
    await asyncio.sleep(0.3)
    [line] = warnings(caplog)
    assert line.startswith("cannot watch widgets (kube.test/v1)")
    await admin.create(CRDS, widget_crd())
    await store.synced.wait()

    caplog.clear()
    await store.create({"metadata": {"name": "a"}, "size": 1})
    await admin.patch(Widget.resource, "a", {"size": "large"})
    deep = b'{"apiVersion":"kube.test/v1","kind":"Widget","metadata":{"name":"deep"},"parts":%s%s}'
    await admin.write(Request("POST", "/apis/kube.test/v1/widgets", body=deep % (b"[" * 3000, b"]" * 3000)))
    await admin.create(Widget.resource, {"metadata": {"name": "b"}})
    await until(lambda: store.get("b"))
    assert warnings(caplog)[0] == "skipping Widget a until it is corrected: Expected `int`, got `str` - at `$.size`"
    await store.catch_up()
    assert (store.get("a").size, store.get("b").size) == (1, 0)

    metadata = (await admin.get(CRDS, "widgets.kube.test"))["metadata"]
    await admin.replace(CRDS, widget_crd(size={"type": "integer"}) | {"metadata": metadata})
    await admin.patch(Widget.resource, "a", {"size": 2})
    await until(lambda: store.get("a").size == 2)

    await remove_widget_crd(admin)
    await until(lambda: not store.values())
    await admin.create(CRDS, widget_crd())
    await store.catch_up()
    await admin.create(Widget.resource, {"metadata": {"name": "c"}})
    await until(lambda: names(store) == ["c"])
    await remove_widget_crd(admin)
