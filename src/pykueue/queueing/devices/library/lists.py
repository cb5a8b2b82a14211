"""Kubernetes' functions on lists, and the one with which comprehensions build a map."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from pykueue.queueing.devices.cost import MAX_RANGE
from pykueue.queueing.devices.library.function import Function

_ELEMENTS = (str, bytes, int, float, bool, list, dict)


def _sum(items: list[Any]) -> Any:
    if not all(type(item) in (int, float) for item in items):
        raise ValueError("sum() needs a list of numbers")
    return sum(items)


def _positions(items: list[object], wanted: object) -> list[int]:
    return [index for index, item in enumerate(items) if item == wanted and type(item) is type(wanted)] or [-1]


def _within(text: str, offset: int) -> int:
    if not 0 <= offset <= len(text):
        raise ValueError(f"index out of range: {offset}")
    return offset


def _searches() -> Iterator[Function]:
    """`indexOf` and `lastIndexOf`. The runtime's own, for strings, go with their names."""
    first = partial(Function, "indexOf", result=int, replaces=True)
    last = partial(Function, "lastIndexOf", result=int, replaces=True)
    for element in _ELEMENTS:
        yield first((list, element), call=lambda items, wanted: _positions(items, wanted)[0])
        yield last((list, element), call=lambda items, wanted: _positions(items, wanted)[-1])
    yield first((str, str), call=str.find)
    yield last((str, str), call=str.rfind)
    yield first((str, str, int), call=lambda text, part, at: text.find(part, _within(text, at)))
    yield last((str, str, int), call=lambda text, part, at: text.rfind(part, 0, _within(text, at) + len(part)))


def _range(size: int) -> list[int]:
    if size > MAX_RANGE:
        raise ValueError(f"lists.range() gives at most {MAX_RANGE} elements")
    return list(range(size))


def _merged(entries: dict[Any, Any], more: dict[Any, Any]) -> dict[Any, Any]:
    if entries.keys() & more.keys():
        raise ValueError("insert failed: the key already exists")
    return entries | more


_insert = partial(Function, "cel.@mapInsert", result=dict, is_member=False)
MAP_INSERT = (
    _insert((dict, dict), call=_merged),
    *(
        _insert((dict, key, value), call=lambda entries, key, value: _merged(entries, {key: value}))
        for key in (str, int, bool)
        for value in _ELEMENTS
    ),
)

FUNCTIONS = (
    Function("isSorted", (list,), bool, lambda items: all(left <= right for left, right in pairwise(items))),
    Function("sum", (list,), object, _sum),
    Function("min", (list,), object, min),
    Function("max", (list,), object, max),
    *_searches(),
    Function("lists.range", (int,), list, _range, is_member=False, replaces=True),
)
