"""CEL device selectors. Import this module only when one is met: it loads the CEL runtime, which is large."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings  # type: ignore[import-untyped]

from pykueue.api.devices import Attribute, Device
from pykueue.api.meta import Json
from pykueue.queueing.devices import values
from pykueue.queueing.devices.cost import COMMENT, STRING, SelectorError, cost_of

_TYPES = {str: cel.Type.STRING, bytes: cel.Type.BYTES, int: cel.Type.INT, bool: cel.Type.BOOL, float: cel.Type.DOUBLE}
_DOMAIN_LOOKUP = re.compile(
    rf"{COMMENT}|{STRING}|(\bdevice\.(?:attributes|capacity))\[('[^'\\]*'|\"[^\"\\]*\"|device\.driver)\]", re.DOTALL
)
_STATUS_CODES = re.compile(r"^[A-Z_]+: (ERROR: <input>:[-0-9:]+ )?| \(in container ''\)| \[[A-Z_]+\]$")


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
        "capacity": _by_domain(driver, {name: values.as_quantity(c.value) for name, c in device.capacity.items()}),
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
        return values.as_version(attribute.version)
    except ValueError:
        return None  # so that only a selector that reads it fails


def _empty_if_unknown(match: re.Match[str]) -> str:
    """In Kubernetes, a domain that a device lacks is an empty map. This runtime has no maps with a default."""
    return f"{match[1]}[?{match[2]}].orValue(dyn({{}}))" if match[1] else match[0]


def _plain(error: object) -> str:
    return _STATUS_CODES.sub("", str(error).partition("\n")[0])[:200]


def _declarations() -> list[cel.FunctionDecl]:
    overloads: dict[str, list[Any]] = {}
    for number, function in enumerate(values.FUNCTIONS):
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
