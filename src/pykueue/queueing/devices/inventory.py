"""The cluster's DeviceClasses and published devices, and whether enough of the devices match some selectors.

What matched is remembered per slice, so a change to one slice costs the evaluation of its own devices only.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from pykueue.api.devices import CLASS_RESOURCE_PREFIX, DeviceClass, ResourceSliceSpec
from pykueue.queueing.devices.cost import SelectorError

BUDGET = 20_000_000
"""For one search through all devices, in the units of `cost_of`."""
_REMEMBERED = 64

Expressions = tuple[str, ...]


class _Matches(NamedTuple):
    devices: float
    """Infinite if one of them can be shared."""
    cost: int
    error: str


@dataclass(slots=True)
class _Slice:
    spec: ResourceSliceSpec
    searches: dict[Expressions, _Matches] = field(default_factory=dict)


class Inventory:
    """The DeviceClasses and ResourceSlices, and a cache of the devices that each selector matches."""

    def __init__(self) -> None:
        self.classes: dict[str, DeviceClass] = {}
        self._slices: dict[str, _Slice] = {}
        self._shortfalls: dict[tuple[Expressions, int], str] = {}

    def set_class(self, name: str, device_class: DeviceClass | None) -> None:
        self.classes.pop(name, None)
        if device_class is not None:
            self.classes[name] = device_class

    def set_slice(self, name: str, spec: ResourceSliceSpec | None) -> None:
        self._shortfalls.clear()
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

    def shortfall(self, expressions: Expressions, needed: int) -> str:
        """Why there are not that many devices that pass every expression, or "" if there are."""
        if (known := self._shortfalls.get((expressions, needed))) is None:
            try:
                known = self._search(expressions, needed)
            except SelectorError as error:
                known = f"a selector cannot be evaluated: {error}"
            if len(self._shortfalls) >= _REMEMBERED**2:
                self._shortfalls.clear()
            self._shortfalls[expressions, needed] = known
        return known

    def _search(self, expressions: Expressions, needed: int) -> str:
        _matches(ResourceSliceSpec(), expressions, BUDGET)  # a broken selector is reported even without any device
        found, budget, error = 0.0, BUDGET, ""
        for each in self._current():
            if (matches := each.searches.get(expressions)) is None:
                if len(each.searches) >= _REMEMBERED:
                    each.searches.clear()
                matches = each.searches[expressions] = _matches(each.spec, expressions, budget)
            found, budget, error = found + matches.devices, _spend(budget, matches.cost), error or matches.error
            if found >= needed:
                return ""
        hint = f" (on some, a selector fails: {error})" if error else ""
        return f"it needs {needed} devices, and fewer than that in the ResourceSlices match its selectors{hint}"

    def _current(self) -> list[_Slice]:
        """The slices of each pool's newest generation. Older ones linger while a driver republishes the pool."""
        newest: dict[tuple[str, str], int] = {}
        for each in self._slices.values():
            pool = each.spec.driver, each.spec.pool.name
            newest[pool] = max(newest.get(pool, 0), each.spec.pool.generation)
        ordered = (self._slices[name] for name in sorted(self._slices))
        return [each for each in ordered if each.spec.pool.generation == newest[each.spec.driver, each.spec.pool.name]]


def _matches(spec: ResourceSliceSpec, expressions: Expressions, budget: int) -> _Matches:
    try:
        from pykueue.queueing.devices import selectors
    except ModuleNotFoundError:
        raise SelectorError("the CEL runtime is missing; install pykueue with its extra `cel`") from None

    tests = [selectors.compiled(expression) for expression in expressions]
    found, left, failure = 0.0, budget, ""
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
            found += math.inf if device.allow_multiple_allocations else 1
    return _Matches(found, budget - left, failure)


def _spend(budget: int, cost: int) -> int:
    if cost > budget:
        raise SelectorError("it is too costly for this many devices; use fewer loops and variables")
    return budget - cost
