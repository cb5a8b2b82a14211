"""The most that one request could take of the published devices: whole devices, a counter, or a capacity.

Quota is charged before Kubernetes chooses the devices, so the size of a request is that of its costliest choice.
"""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple, TypeVar

from pykueue.api import quantity
from pykueue.api.config.settings import DeviceSource
from pykueue.api.devices import Capacity, Device
from pykueue.queueing.devices.cost import SelectorError
from pykueue.queueing.devices.inventory import Expressions, Inventory, Matches

_REMEMBERED = 4096
T = TypeVar("T")


class Uncountable(Exception):
    """The size of a claim cannot be known. The message says why."""


class TooFewDevices(Uncountable):
    """Not enough of the published devices match."""


class Demand(NamedTuple):
    """All that decides the size of a request."""

    expressions: Expressions
    count_of_devices: int | None
    """None for `allocationMode: All`."""
    source: DeviceSource | None = None
    """What to measure. Without one, each device counts as 1."""
    capacity: tuple[tuple[str, quantity.Quantity], ...] = ()


class Sizer:
    """Works out the size of each `Demand`, and remembers it until a ResourceSlice changes."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._version = inventory, inventory.version
        self._known: dict[Demand, Fraction | tuple[type[Uncountable], str]] = {}

    def size_of(self, demand: Demand) -> Fraction:
        """Raises `Uncountable`."""
        if self._version != self._inventory.version or len(self._known) >= _REMEMBERED:
            self._version, self._known = self._inventory.version, {}
        if demand not in self._known:
            try:
                self._known[demand] = self._work_out(demand)
            except SelectorError as error:
                self._known[demand] = Uncountable, f"a selector cannot be evaluated: {error}"
            except quantity.QuantityError as error:
                self._known[demand] = Uncountable, f"a quantity cannot be read: {error}"
            except Uncountable as problem:
                self._known[demand] = type(problem), str(problem)
        if isinstance(known := self._known[demand], Fraction):
            return known
        raise known[0](known[1])

    def _work_out(self, demand: Demand) -> Fraction:
        expressions, driver, needed = demand.expressions, "", demand.count_of_devices
        if measured := demand.source and demand.source.measured:
            expressions, driver = (measured.device_selector.cel.expression, *expressions), measured.driver
        search = self._inventory.search(expressions, driver)
        if needed is None:
            return _all_for_one_node(demand, list(search), self._inventory.incomplete_pools())
        if demand.source is None:
            return _whole_devices(needed, search)
        incomplete = self._inventory.incomplete_pools()
        usable = [each for each in search if each.spec.pool_key not in incomplete]
        if sum(len(each.devices) for each in usable) < needed:
            raise _too_few(f"it needs {needed} devices, and fewer than that in complete pools match", usable)
        return needed * max(size for _, size in _sizes(demand, usable))


def _whole_devices(needed: int, search: Iterable[Matches]) -> Fraction:
    found, seen = 0.0, []
    for matches in search:
        seen.append(matches)
        found += sum(math.inf if device.allow_multiple_allocations else 1 for device in matches.devices)
        if found >= needed:
            return Fraction(needed)
    raise _too_few(f"it needs {needed} devices, and fewer than that in the ResourceSlices match", seen)


def _all_for_one_node(demand: Demand, found: list[Matches], incomplete: set[tuple[str, str]]) -> Fraction:
    """The devices of the node that has most, with those that are not tied to one node."""
    if not any(each.devices for each in found):
        raise _too_few("allocationMode All has no size yet, since no device in the ResourceSlices matches", found)
    for each in found:
        if each.devices and each.spec.pool_key in incomplete:
            raise Uncountable(f"allocationMode All has no size until pool {each.spec.pool.name} has all its slices")
    by_node: dict[str, Fraction] = {"": Fraction()}
    for node, size in _sizes(demand, found):
        by_node[node] = by_node.get(node, 0) + size
    return by_node.pop("") + max(by_node.values(), default=0)


def _too_few(problem: str, searched: Iterable[Matches]) -> TooFewDevices:
    error = next((each.error for each in searched if each.error), "")
    return TooFewDevices(f"{problem} its selectors" + (f" (on some, a selector fails: {error})" if error else ""))


def _sizes(demand: Demand, found: list[Matches]) -> list[tuple[str, Fraction]]:
    """The node of each device that can serve, or "", and what the request would take of that device."""
    sizes = [
        (device.node_name or matches.spec.node_name, max(size, Fraction()))
        for matches in found
        for device in matches.devices
        if (size := _size(demand, matches.spec.driver, device)) is not None
    ]
    if not sizes and (source := demand.source):
        lack = "consumes the counter {}" if source.counter else "has the capacity {}, or allows a request this large"
        raise Uncountable(f"none of the devices that match its selectors {lack.format(source.measured.name)}")
    return sizes


def _size(demand: Demand, driver: str, device: Device) -> Fraction | None:
    if demand.source is None:
        return Fraction(1)
    name = demand.source.measured.name
    if demand.source.counter:
        used = [quantity.parse(each.counters[name].value) for each in device.consumes_counters if name in each.counters]
        return sum((max(each, Fraction()) for each in used), Fraction()) if used else None
    if (capacity := _named(device.capacity, name, driver)) is None:
        return None
    requested, whole = _named(dict(demand.capacity), name, driver), quantity.parse(capacity.value)
    asked = None if requested is None else quantity.parse(requested)
    if not device.allow_multiple_allocations:  # the request only filters, and nobody else gets the rest
        return whole if (asked or 0) <= whole else None
    consumed = _consumed(capacity, asked)
    return consumed if consumed is not None and consumed <= whole else None


def _named(entries: Mapping[str, T], name: str, driver: str) -> T | None:
    """An entry by its qualified name, in which the driver's own domain may be left out."""
    short = name.removeprefix(f"{driver}/")
    return entries.get(short, entries.get(f"{driver}/{short}"))


def _consumed(capacity: Capacity, asked: Fraction | None) -> Fraction | None:
    """A request as the device's policy rounds it up, or None if the policy allows none so large."""
    policy = capacity.request_policy
    if asked is None:
        return quantity.parse(capacity.value if policy.default is None else policy.default)
    if policy.valid_values:
        return min((each for each in map(quantity.parse, policy.valid_values) if each >= asked), default=None)
    if (bounds := policy.valid_range) is None:
        return asked
    least, step = quantity.parse(bounds.min), quantity.parse(bounds.step)
    asked = max(asked, least)
    if step > 0:
        asked = least + math.ceil((asked - least) / step) * step
    return asked if bounds.max is None or asked <= quantity.parse(bounds.max) else None
