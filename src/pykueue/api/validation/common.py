"""Checks of the pieces that several kinds are made of: labels, selectors, tolerations and quantities."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction

from pykueue.api.core import LabelSelector, Toleration
from pykueue.api.quantity import Quantity, QuantityError, parse
from pykueue.api.validation.names import is_label_value, is_qualified_name
from pykueue.api.validation.violation import Violation, quoted, shown

MAX_ANNOTATION_BYTES = 256 * 1024

_NAME_RULE = "at most 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"


def check_qualified_name(path: str, name: str) -> Iterator[Violation]:
    if not is_qualified_name(name):
        yield Violation(path, f"{quoted(name)} is not a valid name; after an optional 'domain/', use {_NAME_RULE}")


def check_label_value(path: str, value: str) -> Iterator[Violation]:
    if not is_label_value(value):
        yield Violation(path, f"{quoted(value)} is not a valid label value; use {_NAME_RULE}")


def check_labels(path: str, labels: Mapping[str, str]) -> Iterator[Violation]:
    for key, value in labels.items():
        yield from check_qualified_name(path, key)
        yield from check_label_value(f"{path}[{shown(key)}]", value)


def check_annotations(path: str, annotations: Mapping[str, str]) -> Iterator[Violation]:
    for key in annotations:
        if not is_qualified_name(key.lower()):
            yield from check_qualified_name(path, key)
    if sum(len(key.encode()) + len(value.encode()) for key, value in annotations.items()) > MAX_ANNOTATION_BYTES:
        yield Violation(path, f"too large; keep keys and values within {MAX_ANNOTATION_BYTES // 1024} KiB in all")


def check_selector(path: str, selector: LabelSelector | None) -> Iterator[Violation]:
    if selector is None:
        return
    yield from check_labels(f"{path}.matchLabels", selector.match_labels)
    for index, requirement in enumerate(selector.match_expressions):
        at, operator = f"{path}.matchExpressions[{index}]", requirement.operator
        yield from check_qualified_name(f"{at}.key", requirement.key)
        if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            yield Violation(f"{at}.operator", f"{quoted(operator)} is unknown; use In, NotIn, Exists or DoesNotExist")
        elif operator in ("In", "NotIn") and not requirement.values:
            yield Violation(f"{at}.values", f"{operator} has nothing to compare with; list at least one value")
        elif operator in ("Exists", "DoesNotExist") and requirement.values:
            yield Violation(f"{at}.values", f"{operator} takes no values; remove them")
        for position, value in enumerate(requirement.values):
            yield from check_label_value(f"{at}.values[{position}]", value)


def check_toleration_keys(path: str, tolerations: Iterable[Toleration]) -> Iterator[Violation]:
    for index, toleration in enumerate(tolerations):
        if toleration.key:
            yield from check_qualified_name(f"{path}[{index}].key", toleration.key)


def check_quantity(path: str, quantity: Quantity | float | None) -> Iterator[Violation]:
    """The violations of an optional quantity, which must parse and not be negative."""
    try:
        if quantity is not None and parse(quantity) < 0:
            yield Violation(path, f"{quantity} is negative; use 0 or more")
    except QuantityError as error:
        yield Violation(path, str(error))


def value_of(quantity: Quantity | float | None) -> Fraction | None:
    """A quantity's value, or None if it is absent or unreadable. `check_quantity` reports the latter."""
    try:
        return None if quantity is None else parse(quantity)
    except QuantityError:
        return None
