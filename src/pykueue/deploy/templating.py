"""Manifests as JSON with template expressions, rendered for `pykueue install` and written out for Helm."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from pykueue.api.config.gates import GATES, is_on
from pykueue.api.meta import Json

NAMESPACE = "{{ .Release.Namespace }}"
"""The one expression that may stand inside a text."""


@dataclass(frozen=True, slots=True)
class Expression:
    """A value that each installation decides, as a Helm expression and as a Python function."""

    helm: str
    python: Callable[[Json], Any]
    """Takes what the template calls `.`"""


@dataclass(frozen=True, slots=True)
class When:
    """A list's item or a field's value that is there only if the condition holds."""

    condition: Expression
    content: Any


@dataclass(frozen=True, slots=True)
class Each:
    """A list's item for each of `items`, which is `.` to the expressions inside it."""

    items: Expression
    content: Any


ITEM = Expression(".", lambda dot: dot)


def at(path: str) -> Expression:
    return Expression(path, lambda dot: reduce(getitem, path.split(".")[1:], dot))


def if_set(path: str) -> When:
    return When(at(path), at(path))


def computed(name: str) -> Expression:
    """Text that takes more than an expression: a template of `_helpers.tpl`, and an entry of `Values.dot`."""
    return Expression(f'include "pykueue.{name}" .', lambda dot: dot[name])


def not_(operand: Expression) -> Expression:
    return Expression(f"not ({operand.helm})", lambda dot: not operand.python(dot))


def and_(first: Expression, second: Expression) -> Expression:
    return Expression(f"and ({first.helm}) ({second.helm})", lambda dot: first.python(dot) and second.python(dot))


def or_(first: Expression, second: Expression) -> Expression:
    return Expression(f"or ({first.helm}) ({second.helm})", lambda dot: first.python(dot) or second.python(dot))


def choice(condition: Expression, then: Any, otherwise: Any) -> Expression:
    """One of two values, each an expression or plain JSON."""
    yes, no = _expression(then), _expression(otherwise)
    return Expression(
        f"ternary ({no.helm}) ({yes.helm}) (empty ({condition.helm}))",
        lambda dot: (yes if condition.python(dot) else no).python(dot),
    )


def or_else(path: str, otherwise: Any) -> Expression:
    return choice(at(path), at(path), otherwise)


def _expression(value: Any) -> Expression:
    if isinstance(value, Expression):
        return value
    helm = json.dumps(value) if isinstance(value, str) else f"first (fromJsonArray `{json.dumps([value])}`)"
    return Expression(helm, lambda _: value)


def queues(*frameworks: str) -> Expression:
    """Whether the Configuration enables any of them."""
    tests = " ".join(f'(has "{name}" $frameworks)' for name in frameworks)
    return Expression(f"or {tests}", lambda dot: any(name in dot["frameworks"] for name in frameworks))


def gate_is_on(name: str) -> Expression:
    """Whether the values leave on, or switch on, a feature gate that needs no other."""
    default = GATES[name].default
    configured = f'dig "{name}" {str(default).lower()} (.Values.config.featureGates | default dict)'
    return Expression(
        f'dig "{name}" ({configured}) .Values.featureGates',
        lambda dot: is_on(name, (dot["Values"]["config"].get("featureGates") or {}) | dot["Values"]["featureGates"]),
    )


AGGREGATED_APIS = and_(at(".Values.aggregatedApis.enabled"), gate_is_on("VisibilityOnDemand"))


def render(part: Any, dot: Json) -> Any:
    match part:
        case Expression():
            return part.python(dot)
        case str():
            return part.replace(NAMESPACE, dot["Release"]["Namespace"]) if NAMESPACE in part else part
        case dict():
            return {key: value for key, given in part.items() for value in _rendered(given, dot)}
        case list() | tuple():
            return [item for given in part for item in _rendered(given, dot)]
    return part


def _rendered(part: Any, dot: Json) -> Iterator[Any]:
    match part:
        case When(condition, content):
            yield from _rendered(content, dot) if condition.python(dot) else ()
        case Each(items, content):
            yield from (render(content, item) for item in items.python(dot))
        case _:
            yield render(part, dot)
