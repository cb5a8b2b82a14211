"""Kubernetes quantities (`500m`, `2Gi`, `1e3`), read exactly and written canonically.

A *value* is a `Fraction`. An *amount* is the integer that quota is counted in: millicores for `cpu`, whole units for
everything else.
"""

import math
import re
from fractions import Fraction
from functools import lru_cache

Quantity = int | str

MAX_AMOUNT = 2**63 - 1
MAX_LENGTH = 128
GIB = 2**30
PATTERN = r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]+))?"

_GRAMMAR = re.compile(PATTERN)
_NANO = 10**9
_CEILING = 10**100  # far past any amount, and small enough to compute with
_MAX_EXPONENT = 100 + MAX_LENGTH  # from here on, any digits that fit are past the ceiling or below a nano
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_MILLI, _UNIT = _DECIMAL.index("m"), _DECIMAL.index("")
_FACTORS = {suffix: Fraction(1024**power) for power, suffix in enumerate(_BINARY)} | {
    suffix: Fraction(1000**power, _NANO) for power, suffix in enumerate(_DECIMAL)
}


class QuantityError(ValueError):
    """A text that is not a quantity. The message shows the text and what is expected."""


def parse(quantity: Quantity | float) -> Fraction:
    """The value of a quantity. As in Kubernetes, anything finer than 1n is rounded away from zero.

    Magnitudes saturate at 10^100, and text longer than `MAX_LENGTH` is refused.
    """
    if isinstance(quantity, int):
        return Fraction(max(-_CEILING, min(quantity, _CEILING)))
    return _parse_text(str(quantity))


@lru_cache(maxsize=4096)
def _parse_text(text: str) -> Fraction:
    if len(text) > MAX_LENGTH:
        raise QuantityError(f"{text[:16]!r}... is too long for a quantity; use at most {MAX_LENGTH} characters")
    match = _GRAMMAR.fullmatch(text)
    if not match:
        raise QuantityError(f"{text!r} is not a quantity; write a number with an optional suffix, like 2, 500m or 4Gi")
    number, suffix, exponent = match.groups("")
    scale = Fraction(10) ** max(-_MAX_EXPONENT, min(int(exponent or 0), _MAX_EXPONENT))
    value = Fraction(number) * _FACTORS[suffix] * scale
    nanos = min(math.ceil(abs(value) * _NANO), _CEILING * _NANO)
    return Fraction(-nanos if value < 0 else nanos, _NANO)


def to_amount(resource: str, value: Fraction) -> int:
    """Round up to the unit that `resource` is counted in, and clamp to 0..MAX_AMOUNT."""
    numerator = value.numerator * 1000 if resource == "cpu" else value.numerator
    return max(0, min(-(-numerator // value.denominator), MAX_AMOUNT))


def format_amount(resource: str, amount: int) -> str:
    """The canonical quantity: bytes take a binary suffix where one divides exactly, all else a decimal one.

    An extended resource in whole mebibytes is taken for bytes too, such as a device's memory.
    """
    if resource == "cpu":
        return _shorten(amount, 1000, _DECIMAL, _MILLI)
    if amount % 1024 == 0 and (resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")):
        return _shorten(amount, 1024, _BINARY, 0)
    if amount % 2**20 == 0 and "/" in resource:
        return min(_shorten(amount, 1024, _BINARY, 0), _shorten(amount, 1000, _DECIMAL, _UNIT), key=len)
    return _shorten(amount, 1000, _DECIMAL, _UNIT)


def format_decimal(value: Fraction) -> str:
    """The canonical decimal quantity, truncated to nine decimals."""
    return _shorten(int(value * _NANO), 1000, _DECIMAL, 0)


def _shorten(number: int, base: int, suffixes: tuple[str, ...], index: int) -> str:
    if number == 0:
        return "0"
    while number % base == 0 and index < len(suffixes) - 1:
        number //= base
        index += 1
    return f"{number}{suffixes[index]}"


def format_clamped(resource: str, amount: int) -> str:
    """An amount for a message, kept within what a quantity can hold."""
    return format_amount(resource, max(0, min(amount, MAX_AMOUNT)))


def is_in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def units(resource: str, amount: int) -> float:
    """An amount of quota as cores, GiB or devices."""
    return amount / (1000 if resource == "cpu" else GIB if is_in_bytes(resource) else 1)
