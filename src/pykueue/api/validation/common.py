"""Violations, and checks of what several kinds are made of: names, labels, selectors, tolerations and quantities."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from pykueue.api.core import LabelSelector, Toleration
from pykueue.api.fields import DNS_LABEL, DNS_SUBDOMAIN, NAME_PART
from pykueue.api.quantity import Quantity, QuantityError, parse

_PLAIN_KEY = re.compile(r"[-\w./]{1,100}", re.ASCII)
_SHOWN_CHARACTERS = 100
_DNS_LABEL = re.compile(DNS_LABEL)
_DNS_SUBDOMAIN = re.compile(DNS_SUBDOMAIN)
_NAME_PART = re.compile(NAME_PART)
MAX_ANNOTATION_BYTES = 256 * 1024

_NAME_RULE = "at most 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"


@dataclass(frozen=True, slots=True)
class Violation:
    path: str
    message: str  # what is wrong; the fix

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


def quoted(text: str) -> str:
    """A user's text, escaped and cut short, so that it cannot take over the message it appears in."""
    return repr(text[:_SHOWN_CHARACTERS]) + ("..." if len(text) > _SHOWN_CHARACTERS else "")


def shown(key: str) -> str:
    """A user's map key as part of a path: quoted only if it is unusual."""
    return key if _PLAIN_KEY.fullmatch(key) else quoted(key)


def is_dns_label(text: str) -> bool:
    """Whether a text is at most 63 lower-case letters, digits and `-`, like a namespace's name."""
    return len(text) <= 63 and _DNS_LABEL.fullmatch(text) is not None


def is_dns_subdomain(text: str) -> bool:
    """Whether a text is at most 253 characters of DNS labels joined by dots, like most objects' names."""
    return len(text) <= 253 and _DNS_SUBDOMAIN.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    """Whether a text is empty, or at most 63 letters, digits, `-`, `_` and `.` with a letter or digit at each end."""
    return not text or (len(text) <= 63 and _NAME_PART.fullmatch(text) is not None)


def is_qualified_name(text: str) -> bool:
    """Whether a text is a name with an optional `domain/` in front, like a label key or a resource name."""
    prefix, slash, name = text.rpartition("/")
    return bool(name) and is_label_value(name) and (not slash or is_dns_subdomain(prefix))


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
