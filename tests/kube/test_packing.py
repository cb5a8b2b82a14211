"""Packed objects come back whole, and take little room."""

import gc
import json
import tracemalloc

import msgspec
import pytest

from pykueue.api.core import Namespace
from pykueue.api.workload import Workload
from pykueue.kube import Client, Response, decoding, packing, requests
from pykueue.kube.cache import Cache
from pykueue.kube.client import FIRST_PAGE_SIZE, PAGE_BYTES


def encoded(number, variables=140):
    """An object that reads as a job, a Workload and a Namespace alike, as `kubectl apply` leaves it."""
    env = [{"name": f"SETTING_{k}", "value": f"s3://bucket/runs/{number}/shard-{k:05}"} for k in range(variables)]
    template = {"spec": {"containers": [{"env": env}], "odd": [None, True, 1.5, 2**63, "é\U0001f600"]}}
    spec = {"queueName": "q", "podSets": [{"name": "a", "template": template}, {"name": "b", "count": 3}]}
    annotations = {"last-applied": json.dumps(spec), "short": "kept"}
    metadata = {"name": f"n{number}", "uid": "u", "resourceVersion": str(number + 1), "annotations": annotations}
    return msgspec.json.encode({"metadata": metadata, "spec": spec})


KINDS = {
    "job": (decoding.untyped, packing.UNTYPED),
    "Workload": (msgspec.json.Decoder(Workload).decode, packing.of_type(Workload)),
    "other": (msgspec.json.Decoder(Namespace).decode, packing.of_type(Namespace)),
}
each_kind = pytest.mark.parametrize(("decode", "packed_by"), KINDS.values(), ids=KINDS)


@pytest.fixture(autouse=True)
def little_is_kept_whole(monkeypatch):
    monkeypatch.setattr(packing, "RECENT_BYTES", 0)


@each_kind
@pytest.mark.parametrize("variables", [0, 140])
def test_readers_get_whole_objects(decode, packed_by, variables):
    cache, changes = Cache("Thing", packing=packed_by), []
    items = [decode(encoded(number, variables)) for number in range(3)]
    index = cache.index(lambda item: [item.metadata.annotations["last-applied"]], whole=True)
    outlined = cache.index(lambda item: item.metadata.annotations)
    cache.subscribe(lambda old, new: changes.append((old, new)))
    list(cache.merge_list({item.metadata.key: cache.listed(item) for item in items[:2]}, 2))
    cache.watched(items[2])

    assert list(cache.objects.values()) == items
    assert items[0] in index[items[0].metadata.annotations["last-applied"]]
    assert outlined["short"] == items
    assert len(outlined.keys("last-applied")) == (0 if variables else 3)
    cache.watched_deletion(items[1].metadata)
    assert changes == [*((None, item) for item in items), (items[1], None)]
    assert cache.objects.packed["n0"].outline.metadata.annotations["short"] == "kept"


@each_kind
def test_a_cached_object_takes_less_than_a_quarter_of_its_json(decode, packed_by):
    cache, count = Cache("Thing", packing=packed_by), 40
    tracemalloc.start()
    try:
        for number in range(count):
            cache.watched(decode(encoded(number, 300)))
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held / count < len(encoded(0, 300)) / 4


@each_kind
def test_listing_again_keeps_no_second_copy_and_reports_no_change(decode, packed_by):
    cache, changes = Cache("Thing", packing=packed_by), []
    cache.watched(decode(encoded(0)))
    cache.subscribe(lambda *change: changes.append(change))
    listed = cache.listed(decode(encoded(0)))
    assert listed is cache.objects.packed["n0"]
    list(cache.merge_list({"n0": listed}, 1))
    assert not changes


async def test_pages_shrink_to_suit_large_objects():
    item, limits = b'{"x":"%s"}' % (b"x" * 100_000), []

    class Server:
        async def send(self, request):
            limits.append(limit := int(request.params["limit"]))
            more = b"more" if len(limits) < 3 else b""
            return Response(200, b'{"metadata":{"continue":"%s"},"items":[%s]}' % (more, b",".join([item] * limit)))

    sizes = [len(page.items) async for page in Client(Server()).pages(requests.collection(Workload.resource))]
    assert sizes == [FIRST_PAGE_SIZE, *[PAGE_BYTES // len(item)] * 2]
