from fractions import Fraction

import msgspec
import pytest

from pykueue.api.config.settings import CelSelector, DeviceQuantity, DeviceSelector, DeviceSource
from pykueue.api.devices import ResourceSliceSpec
from pykueue.queueing.devices.inventory import Inventory
from pykueue.queueing.devices.sizing import Demand, Sizer, Uncountable

MEMORY = DeviceQuantity("memory", "gpu.io", DeviceSelector(CelSelector("!has(device.attributes['gpu.io'].foreign)")))
COUNTER, CAPACITY = DeviceSource(counter=MEMORY), DeviceSource(capacity=MEMORY)
ALL = None
STEPPED = {"default": 6, "validRange": {"min": 2, "step": 4, "max": 18}}
LISTED = {"default": 8, "validValues": [8, 32]}


def partition(*amounts, **fields):
    return {"consumesCounters": [{"counters": {"memory": {"value": amount}}} for amount in amounts], **fields}


def shareable(policy=None, name="memory"):
    return {"allowMultipleAllocations": True, "capacity": {name: {"value": 40, "requestPolicy": policy or {}}}}


def on(node, *devices, driver="gpu.io", slices=1):
    spec = {"driver": driver, "nodeName": node, "pool": {"name": node, "resourceSliceCount": slices}}
    return msgspec.convert({**spec, "devices": devices}, ResourceSliceSpec)


def size(slices, count, source=None, **capacity):
    inventory = Inventory()
    for index, spec in enumerate(slices):
        inventory.set_slice(str(index), spec)
    return Sizer(inventory).size_of(Demand((), count, source, tuple(capacity.items())))


SIZES = {
    "the largest partition, for each device": ([on("a", partition(10), partition(40), {})], 2, COUNTER, 80),
    "a partition of two counter sets": ([on("a", partition(10, 20))], 1, COUNTER, 30),
    "a negative counter": ([on("a", partition(-5))], 1, COUNTER, 0),
    "another driver": ([on("a", partition(1)), on("b", partition(9), driver="x.io")], 1, COUNTER, 1),
    "not selected": ([on("a", partition(1), partition(9, attributes={"foreign": {"bool": True}}))], 1, COUNTER, 1),
    "an incomplete pool": ([on("a", partition(1)), on("b", partition(9), slices=2)], 1, COUNTER, 1),
    "a pool of two slices": ([on("a", partition(9), slices=2), on("a", slices=2)], 1, COUNTER, 9),
    "all of the largest node": ([on("a", {}, {}), on("b", {}, {}, {})], ALL, None, 3),
    "all of a node's drivers": ([on("a", {}, {}), on("a", {}, driver="x.io"), on("b", {})], ALL, None, 3),
    "all, with those of no node": ([on("a", {}), on("b", {}), on("", {}, {})], ALL, None, 3),
    "all, by each device's node": ([on("", {"nodeName": "a"}, {"nodeName": "b"})], ALL, None, 1),
    "all partitions": ([on("a", partition(10), partition(20)), on("b", partition(25))], ALL, COUNTER, 30),
    "all shares": ([on("a", shareable(STEPPED), shareable(LISTED))], ALL, CAPACITY, 14),
}


@pytest.mark.parametrize(("slices", "count", "source", "expected"), SIZES.values(), ids=SIZES)
def test_a_request_is_as_large_as_its_costliest_choice(slices, count, source, expected):
    assert size(slices, count, source) == expected


@pytest.mark.parametrize(
    ("devices", "asked", "expected"),
    [
        ([shareable()], 15, 15),
        ([shareable()], "500m", Fraction(1, 2)),
        ([shareable()], None, 40),
        ([shareable(name="gpu.io/memory")], 15, 15),
        ([shareable(STEPPED)], None, 6),
        ([shareable(STEPPED)], 1, 2),
        ([shareable(STEPPED)], 6, 6),
        ([shareable(STEPPED)], 7, 10),
        ([shareable({"validRange": {"min": 2}})], 7, 7),
        ([shareable(LISTED)], 9, 32),
        ([shareable(STEPPED), shareable(LISTED)], 3, 8),
        ([shareable(STEPPED), shareable(LISTED)], 20, 32),
        ([{"capacity": {"memory": {"value": 40}}}], 1, 40),
    ],
)
def test_a_share_is_what_the_device_would_give(devices, asked, expected):
    assert size([on("a", *devices)], 1, CAPACITY, **({} if asked is None else {"memory": asked})) == expected


UNKNOWN = {
    "too few": ([on("a", partition(1))], 2, COUNTER, 0, "it needs 2 devices"),
    "one share for each device": ([on("a", shareable())], 2, CAPACITY, 1, "it needs 2 devices"),
    "no counter": ([on("a", {})], 1, COUNTER, 0, "consumes the counter memory"),
    "no capacity": ([on("a", {})], 1, CAPACITY, 1, "has the capacity memory"),
    "over the range": ([on("a", shareable(STEPPED))], 1, CAPACITY, 19, "a request this large"),
    "over the values": ([on("a", shareable(LISTED))], 1, CAPACITY, 33, "a request this large"),
    "over the device": ([on("a", shareable())], 1, CAPACITY, 41, "a request this large"),
    "all of nothing": ([], ALL, None, 0, "no size yet"),
    "all of half a pool": ([on("a", {}), on("b", {}, slices=2)], ALL, None, 0, "until pool b has all its slices"),
}


@pytest.mark.parametrize(("slices", "count", "source", "asked", "reason"), UNKNOWN.values(), ids=UNKNOWN)
def test_a_size_that_cannot_be_known_says_why(slices, count, source, asked, reason):
    with pytest.raises(Uncountable, match=reason):
        size(slices, count, source, memory=asked)


def test_a_size_follows_the_slices():
    inventory = Inventory()
    sizer = Sizer(inventory)
    for amount in (10, 40):
        inventory.set_slice("a", on("a", partition(amount)))
        assert sizer.size_of(Demand((), 1, COUNTER)) == amount
