"""Manifests as JSON with holes in it. `fill` closes them for `pykueue install`, and `helm` writes them as templates."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from pykueue.api.meta import Json

NAMESPACE = "{{ .Release.Namespace }}"
"""The one hole that may stand inside a text."""


@dataclass(frozen=True, slots=True)
class Hole:
    """A value that each installation decides, in both languages."""

    helm: str
    python: Callable[[Json], Any]
    """Takes what the template calls `.`"""


@dataclass(frozen=True, slots=True)
class When:
    """A list's item or a field's value that is there only if the condition holds."""

    condition: Hole
    content: Any


@dataclass(frozen=True, slots=True)
class Each:
    """A list's item for each of `items`, which is `.` to the holes inside it."""

    items: Hole
    content: Any


ITEM = Hole(".", lambda dot: dot)


def at(path: str) -> Hole:
    return Hole(path, lambda dot: reduce(getitem, path.split(".")[1:], dot))


def if_set(path: str) -> When:
    return When(at(path), at(path))


def computed(name: str) -> Hole:
    """Text that takes more than an expression: a template of `_helpers.tpl`, and an entry of `Values.dot`."""
    return Hole(f'include "pykueue.{name}" .', lambda dot: dot[name])


def not_(hole: Hole) -> Hole:
    return Hole(f"not ({hole.helm})", lambda dot: not hole.python(dot))


def queues(*frameworks: str) -> Hole:
    """Whether the Configuration enables any of them."""
    tests = " ".join(f'(has "{name}" $frameworks)' for name in frameworks)
    return Hole(f"or {tests}", lambda dot: any(name in dot["frameworks"] for name in frameworks))


def fill(part: Any, dot: Json) -> Any:
    match part:
        case Hole():
            return part.python(dot)
        case str():
            return part.replace(NAMESPACE, dot["Release"]["Namespace"]) if NAMESPACE in part else part
        case dict():
            return {key: value for key, given in part.items() for value in _filled(given, dot)}
        case list() | tuple():
            return [item for given in part for item in _filled(given, dot)]
    return part


def _filled(part: Any, dot: Json) -> Iterator[Any]:
    match part:
        case When(condition, content):
            yield from _filled(content, dot) if condition.python(dot) else ()
        case Each(items, content):
            yield from (fill(content, item) for item in items.python(dot))
        case _:
            yield fill(part, dot)
