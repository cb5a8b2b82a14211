"""The cluster's DeviceClasses and published devices, and which of the devices match some selectors.

What matched is remembered per slice, so a change to one slice costs the evaluation of its own devices only.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pykueue.api.devices import CLASS_RESOURCE_PREFIX, Device, DeviceClass, ResourceSliceSpec
from pykueue.queueing.devices.cost import SelectorError

BUDGET = 20_000_000
"""For one search through all devices, in the units of `cost_of`."""
_REMEMBERED = 64

Expressions = tuple[str, ...]


class Matches(NamedTuple):
    """The devices of one slice that pass some selectors."""

    spec: ResourceSliceSpec
    devices: tuple[Device, ...]
    cost: int
    error: str
    """Why a selector failed on a device, if one did."""


@dataclass(slots=True)
class _Slice:
    spec: ResourceSliceSpec
    searches: dict[Expressions, Matches] = field(default_factory=dict)


class Inventory:
    """The DeviceClasses and ResourceSlices, and a cache of the devices that each selector matches."""

    def __init__(self) -> None:
        self.classes: dict[str, DeviceClass] = {}
        self.version = 0
        """Changes whenever a slice does."""
        self._slices: dict[str, _Slice] = {}

    def set_class(self, name: str, device_class: DeviceClass | None) -> None:
        self.classes.pop(name, None)
        if device_class is not None:
            self.classes[name] = device_class

    def set_slice(self, name: str, spec: ResourceSliceSpec | None) -> None:
        self.version += 1
        self._slices.pop(name, None)
        if spec is not None:
            self._slices[name] = _Slice(spec)

    def class_behind(self, resource: str) -> str:
        """The class that provides an extended resource, or "". Of several, Kubernetes takes the newest."""
        if resource.startswith(CLASS_RESOURCE_PREFIX):
            return resource.removeprefix(CLASS_RESOURCE_PREFIX)
        offers = [each.metadata for each in self.classes.values() if each.spec.extended_resource_name == resource]
        offers.sort(
            key=lambda meta: (-meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0, meta.name)
        )
        return offers[0].name if offers else ""

    def search(self, expressions: Expressions, driver: str = "") -> Iterator[Matches]:
        """The matches in each current slice, of one driver or of all. Raises `SelectorError`."""
        _matches(ResourceSliceSpec(), expressions, BUDGET)  # a broken selector is reported even without any device
        budget = BUDGET
        for each in self._current():
            if driver and each.spec.driver != driver:
                continue
            if (matches := each.searches.get(expressions)) is None:
                if len(each.searches) >= _REMEMBERED:
                    each.searches.clear()
                matches = each.searches[expressions] = _matches(each.spec, expressions, budget)
            budget = _spend(budget, matches.cost)
            yield matches

    def incomplete_pools(self) -> set[tuple[str, str]]:
        """The pools that lack some of their slices. Kubernetes allocates nothing from them."""
        specs = [each.spec for each in self._current()]
        published = Counter(spec.pool_key for spec in specs)
        return {spec.pool_key for spec in specs if published[spec.pool_key] < spec.pool.resource_slice_count}

    def _current(self) -> list[_Slice]:
        """The slices of each pool's newest generation. Older ones linger while a driver republishes the pool."""
        newest: dict[tuple[str, str], int] = {}
        for each in self._slices.values():
            newest[each.spec.pool_key] = max(newest.get(each.spec.pool_key, 0), each.spec.pool.generation)
        ordered = (self._slices[name] for name in sorted(self._slices))
        return [each for each in ordered if each.spec.pool.generation == newest[each.spec.pool_key]]


def _matches(spec: ResourceSliceSpec, expressions: Expressions, budget: int) -> Matches:
    if not expressions:
        return Matches(spec, spec.devices, 0, "")
    try:
        from pykueue.queueing.devices import selectors
    except ModuleNotFoundError:
        raise SelectorError("the CEL runtime is missing; install pykueue with its extra `cel`") from None

    tests = [selectors.compiled(expression) for expression in expressions]
    found, left, failure = [], budget, ""
    for device in spec.devices:
        variable = selectors.as_variable(spec.driver, device)
        for test in tests:
            left = _spend(left, test.cost)
            try:
                if not test.matches(variable):
                    break
            except SelectorError as error:
                failure = failure or str(error)
                break
        else:
            found.append(device)
    return Matches(spec, tuple(found), budget - left, failure)


def _spend(budget: int, cost: int) -> int:
    if cost > budget:
        raise SelectorError("it is too costly for this many devices; use fewer loops and variables")
    return budget - cost
