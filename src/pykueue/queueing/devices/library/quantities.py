"""Quantities and semantic versions in CEL, which share their functions of comparison."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from pykueue.api import quantity
from pykueue.queueing.devices.library.function import Function, succeeds

_QUANTITY, _VERSION = b"quantity ", b"semver "
_NUMBER = "0|[1-9][0-9]{0,17}"
_LABEL = f"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(rf"(({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-({_LABEL}(?:\.{_LABEL})*))?)(?:\+[0-9A-Za-z.-]+)?")
_LOOSE_SEMVER = re.compile(r"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?([-+].*)?")
_LONGEST_VERSION = 128


def as_quantity(text: quantity.Quantity) -> bytes:
    return _pack(quantity.parse(text))


def as_version(text: str, normalize: bool = False) -> bytes:
    """A version as tagged bytes. `normalize` allows a leading v, leading zeros, and no minor or patch number."""
    if len(text) > _LONGEST_VERSION:
        raise ValueError(f"a semantic version has at most {_LONGEST_VERSION} characters")
    if normalize and (loose := _LOOSE_SEMVER.fullmatch(text)):
        text = ".".join(str(int(number or 0)) for number in loose.groups()[:3]) + (loose[4] or "")
    if (match := _SEMVER.fullmatch(text)) is None:
        raise ValueError(f"{text!r} is not a semantic version like 1.2.3")
    return _VERSION + match[1].encode()


def _pack(value: Fraction) -> bytes:
    return _QUANTITY + str(value).encode()


def _amount(value: bytes) -> Fraction:
    if not value.startswith(_QUANTITY) or not re.fullmatch(rb"-?[0-9]+(/[1-9][0-9]*)?", value[len(_QUANTITY) :]):
        raise ValueError("expected a quantity")
    return Fraction(value[len(_QUANTITY) :].decode())


def _precedence(value: bytes) -> tuple[Any, ...]:
    fits = value.startswith(_VERSION) and len(value) <= len(_VERSION) + _LONGEST_VERSION
    if not fits or (match := _SEMVER.fullmatch(value[len(_VERSION) :].decode())) is None:
        raise ValueError("expected a semantic version")
    labels = [(0, int(label)) if label.isdigit() else (1, label) for label in (match[5] or "").split(".")]
    return int(match[2]), int(match[3]), int(match[4]), match[5] is None, labels


def _compare(left: bytes, right: bytes) -> int:
    order: Callable[[bytes], Any] = _precedence if left.startswith(_VERSION) else _amount
    return int(order(left) > order(right)) - int(order(left) < order(right))


def _integer(value: bytes) -> int:
    amount = _amount(value)
    if amount.denominator != 1 or abs(amount) > quantity.MAX_AMOUNT:
        raise ValueError("the quantity is not a 64-bit integer")
    return amount.numerator


FUNCTIONS = (
    Function("quantity", (str,), bytes, as_quantity, is_member=False),
    Function("isQuantity", (str,), bool, succeeds(as_quantity), is_member=False),
    Function("semver", (str,), bytes, as_version, is_member=False),
    Function("semver", (str, bool), bytes, as_version, is_member=False),
    Function("isSemver", (str,), bool, succeeds(as_version), is_member=False),
    Function("isSemver", (str, bool), bool, succeeds(as_version), is_member=False),
    Function("compareTo", (bytes, bytes), int, _compare),
    Function("isGreaterThan", (bytes, bytes), bool, lambda left, right: _compare(left, right) > 0),
    Function("isLessThan", (bytes, bytes), bool, lambda left, right: _compare(left, right) < 0),
    Function("add", (bytes, bytes), bytes, lambda left, right: _pack(_amount(left) + _amount(right))),
    Function("add", (bytes, int), bytes, lambda left, right: _pack(_amount(left) + right)),
    Function("sub", (bytes, bytes), bytes, lambda left, right: _pack(_amount(left) - _amount(right))),
    Function("sub", (bytes, int), bytes, lambda left, right: _pack(_amount(left) - right)),
    Function("sign", (bytes,), int, lambda value: _compare(value, as_quantity(0))),
    Function("sign", (bytes,), int, lambda value: _compare(value, as_quantity(0)), is_member=False),
    Function("isInteger", (bytes,), bool, succeeds(_integer)),
    Function("asInteger", (bytes,), int, _integer),
    Function("asApproximateFloat", (bytes,), object, lambda value: float(_amount(value))),
    Function("major", (bytes,), int, lambda value: _precedence(value)[0]),
    Function("minor", (bytes,), int, lambda value: _precedence(value)[1]),
    Function("patch", (bytes,), int, lambda value: _precedence(value)[2]),
)
