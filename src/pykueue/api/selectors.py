"""Kubernetes' rules for matching labels and tolerating taints."""

import re
from collections.abc import Iterable, Mapping

from pykueue.api.core import LabelSelector, SelectorRequirement, Taint, Toleration

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def matches(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """Whether labels match a selector. An absent selector matches nothing, and an empty one everything."""
    return (
        selector is not None
        and all(labels.get(key) == value for key, value in selector.match_labels.items())
        and all(requirement_matches(requirement, labels) for requirement in selector.match_expressions)
    )


def requirement_matches(requirement: SelectorRequirement, labels: Mapping[str, str]) -> bool:
    """Whether labels meet a requirement. An unknown operator, or a comparison of non-integers, does not match."""
    value = labels.get(requirement.key)
    match requirement.operator, requirement.values:
        case "In", values:
            return value in values
        case "NotIn", values:
            return value not in values
        case "Exists", _:
            return value is not None
        case "DoesNotExist", _:
            return value is None
        case "Gt", (bound,):
            return value is not None and _less(bound, value)
        case "Lt", (bound,):
            return value is not None and _less(value, bound)
    return False


def _less(left: str, right: str) -> bool:
    return bool(_INTEGER.fullmatch(left) and _INTEGER.fullmatch(right)) and int(left) < int(right)


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    return any(_tolerates(toleration, taint) for toleration in tolerations)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    match toleration.operator:
        case "Gt":
            return _less(toleration.value, taint.value)
        case "Lt":
            return _less(taint.value, toleration.value)
    return toleration.operator == "Exists" or (toleration.operator in ("", "Equal") and toleration.value == taint.value)
