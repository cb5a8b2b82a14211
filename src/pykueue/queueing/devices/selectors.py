"""CEL device selectors. Import this module only when one is met: it loads the CEL runtime, which is large.

The runtime takes no types of ours, so quantities and semantic versions travel as tagged bytes in a canonical form,
which makes `==` right. A function given the wrong kind of value raises `ValueError`, which becomes a CEL error value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings  # type: ignore[import-untyped]

from pykueue.api import quantity
from pykueue.api.devices import Attribute, Device
from pykueue.api.meta import Json
from pykueue.queueing.devices.cost import COMMENT, STRING, SelectorError, cost_of

_QUANTITY, _VERSION = b"quantity ", b"semver "
_NUMBER = "0|[1-9][0-9]{0,17}"
_LABEL = f"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(rf"(({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-({_LABEL}(?:\.{_LABEL})*))?)(?:\+[0-9A-Za-z.-]+)?")
_LOOSE_SEMVER = re.compile(r"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?([-+].*)?")
_LONGEST_VERSION = 128
_TYPES = {str: cel.Type.STRING, bytes: cel.Type.BYTES, int: cel.Type.INT, bool: cel.Type.BOOL, float: cel.Type.DOUBLE}
_DOMAIN_LOOKUP = re.compile(
    rf"{COMMENT}|{STRING}|(\bdevice\.(?:attributes|capacity))\[('[^'\\]*'|\"[^\"\\]*\"|device\.driver)\]", re.DOTALL
)
_STATUS_CODES = re.compile(r"^[A-Z_]+: (ERROR: <input>:[-0-9:]+ )?| \(in container ''\)| \[[A-Z_]+\]$")


class Function(NamedTuple):
    name: str
    parameters: tuple[type, ...]
    result: type
    call: Callable[..., Any]
    is_member: bool = True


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


def _succeeds(convert: Callable[..., object]) -> Callable[..., bool]:
    def test(*arguments: object) -> bool:
        try:
            convert(*arguments)
        except ValueError:
            return False
        return True

    return test


FUNCTIONS = (
    Function("quantity", (str,), bytes, as_quantity, is_member=False),
    Function("isQuantity", (str,), bool, _succeeds(as_quantity), is_member=False),
    Function("semver", (str,), bytes, as_version, is_member=False),
    Function("semver", (str, bool), bytes, as_version, is_member=False),
    Function("isSemver", (str,), bool, _succeeds(as_version), is_member=False),
    Function("isSemver", (str, bool), bool, _succeeds(as_version), is_member=False),
    Function("compareTo", (bytes, bytes), int, _compare),
    Function("isGreaterThan", (bytes, bytes), bool, lambda left, right: _compare(left, right) > 0),
    Function("isLessThan", (bytes, bytes), bool, lambda left, right: _compare(left, right) < 0),
    Function("add", (bytes, bytes), bytes, lambda left, right: _pack(_amount(left) + _amount(right))),
    Function("add", (bytes, int), bytes, lambda left, right: _pack(_amount(left) + right)),
    Function("sub", (bytes, bytes), bytes, lambda left, right: _pack(_amount(left) - _amount(right))),
    Function("sub", (bytes, int), bytes, lambda left, right: _pack(_amount(left) - right)),
    Function("sign", (bytes,), int, lambda value: _compare(value, as_quantity(0))),
    Function("sign", (bytes,), int, lambda value: _compare(value, as_quantity(0)), is_member=False),
    Function("isInteger", (bytes,), bool, _succeeds(_integer)),
    Function("asInteger", (bytes,), int, _integer),
    Function("asApproximateFloat", (bytes,), float, lambda value: float(_amount(value))),
    Function("major", (bytes,), int, lambda value: _precedence(value)[0]),
    Function("minor", (bytes,), int, lambda value: _precedence(value)[1]),
    Function("patch", (bytes,), int, lambda value: _precedence(value)[2]),
)


class Selector:
    """One compiled CEL expression, and its cost for each device."""

    def __init__(self, expression: str) -> None:
        self.cost = cost_of(expression)
        try:
            self._program = _ENVIRONMENT.compile(_DOMAIN_LOOKUP.sub(_empty_if_unknown, expression))
        except RuntimeError as error:
            raise SelectorError(_plain(error)) from None

    def matches(self, device: Json) -> bool:
        """Whether a device from `as_variable` matches. Raises `SelectorError`, as for a missing attribute."""
        try:
            result = self._program.eval(data={"device": device})
        except RuntimeError as error:
            raise SelectorError(_plain(error)) from None
        if result.type() != cel.Type.BOOL:
            failed = result.type() == cel.Type.ERROR
            raise SelectorError(_plain(result.value()) if failed else "its result is neither true nor false")
        return bool(result.value())


compiled = lru_cache(maxsize=256)(Selector)


def as_variable(driver: str, device: Device) -> Json:
    return {
        "driver": driver,
        "attributes": _by_domain(driver, {name: _value(each) for name, each in device.attributes.items()}),
        "capacity": _by_domain(driver, {name: as_quantity(c.value) for name, c in device.capacity.items()}),
        "allowMultipleAllocations": device.allow_multiple_allocations,
    }


def _by_domain(driver: str, entries: Mapping[str, object]) -> Json:
    domains: Json = {}
    for qualified, value in entries.items():
        domain, _, name = qualified.rpartition("/")
        domains.setdefault(domain or driver, {})[name] = value
    return domains


def _value(attribute: Attribute) -> object:
    if attribute.version is None:
        return next((each for each in (attribute.string, attribute.number, attribute.flag) if each is not None), None)
    try:
        return as_version(attribute.version)
    except ValueError:
        return None  # so that only a selector that reads it fails


def _empty_if_unknown(match: re.Match[str]) -> str:
    """In Kubernetes, a domain that a device lacks is an empty map. This runtime has no maps with a default."""
    return f"{match[1]}[?{match[2]}].orValue(dyn({{}}))" if match[1] else match[0]


def _plain(error: object) -> str:
    return _STATUS_CODES.sub("", str(error).partition("\n")[0])[:200]


def _declarations() -> list[cel.FunctionDecl]:
    overloads: dict[str, list[Any]] = {}
    for number, function in enumerate(FUNCTIONS):
        parameters = [_TYPES[each] for each in function.parameters]
        overloads.setdefault(function.name, []).append(
            cel.Overload(f"device_{number}", _TYPES[function.result], parameters, function.is_member, function.call)
        )
    return [cel.FunctionDecl(name, each) for name, each in overloads.items()]


_ENVIRONMENT = cel.NewEnv(
    variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
    extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
    functions=_declarations(),
)
