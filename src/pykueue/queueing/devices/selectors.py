"""CEL device selectors. Import this module only when one is met: it loads the CEL runtime, which is large."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

from pykueue.api.devices import Attribute, Device
from pykueue.api.meta import Json
from pykueue.queueing.devices.cost import SelectorError, cost_of, tokens_of
from pykueue.queueing.devices.library import FUNCTIONS
from pykueue.queueing.devices.library.function import Function
from pykueue.queueing.devices.library.lists import MAP_INSERT
from pykueue.queueing.devices.library.quantities import as_quantity, as_version

_TYPES = {
    str: cel.Type.STRING,
    bytes: cel.Type.BYTES,
    int: cel.Type.INT,
    bool: cel.Type.BOOL,
    float: cel.Type.DOUBLE,
    list: cel.Type.List(cel.Type.DYN),
    dict: cel.Type.Map(cel.Type.DYN, cel.Type.DYN),
    object: cel.Type.DYN,
}
_EXTENSIONS = ("bindings", "optional", "strings", "sets", "lists")
_REPLACED = {function.name.rpartition(".")[2] for function in FUNCTIONS if function.replaces}
_SUFFIX = "_"
_OPTIONAL = (["validate"], ["named"])
_BY_DOMAIN = (["device", ".", "attributes"], ["device", ".", "capacity"])
_STATUS_CODES = re.compile(r"^[A-Z_]+: (ERROR: <input>:[-0-9:]+ )?| \(in container ''\)| \[[A-Z_]+\]$")


class Selector:
    """One compiled CEL expression, and its cost for each device."""

    def __init__(self, expression: str) -> None:
        self.cost = cost_of(expression)
        try:
            self._program = _RUNTIME.deserialize(_COMPILER.compile(_rewritten(expression)).serialize())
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


def _rewritten(expression: str) -> str:
    """The expression for this runtime, whose functions cannot be extended and whose maps have no default.

    In Kubernetes, a domain that a device lacks is an empty map, and two functions of `formats` give optional values.
    """
    tokens, pieces, closings, end = tokens_of(expression), list[str](), list[str](), 0
    words = [token[0] for token in tokens]
    for index, token in enumerate(tokens):
        word, before, after = token[0], words[max(index - 3, 0) : index], words[index + 1 : index + 2]
        if word == "[" and before in _BY_DOMAIN and after != ["?"]:
            word = "[?"
            closings.append(".orValue(dyn({}))")
        elif word in ("[", "("):
            closings.append("[?0]" if word == "(" and before[-1:] in _OPTIONAL else "")
        elif word in ("]", ")") and closings:
            word += closings.pop()
        elif word in _REPLACED and after == ["("]:
            word += _SUFFIX
        pieces += expression[end : token.start()], word
        end = token.end()
    return "".join(pieces)


def _plain(error: object) -> str:
    return _STATUS_CODES.sub("", str(error).partition("\n")[0])[:200]


def _environment(extensions: tuple[str, ...], functions: tuple[Function, ...]) -> cel.Env:
    overloads: dict[str, list[Any]] = {}
    for number, function in enumerate(functions):
        parameters = [_TYPES[each] for each in function.parameters]
        overloads.setdefault(function.name + _SUFFIX * function.replaces, []).append(
            cel.Overload(f"device_{number}", _TYPES[function.result], parameters, function.is_member, function.call)
        )
    return cel.NewEnv(
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        config=cel.NewEnvConfigFromYaml(json.dumps({"extensions": [{"name": name} for name in extensions]})),
        functions=[cel.FunctionDecl(name, each) for name, each in overloads.items()],
    )


# The last extension declares the function that its macros call, but does not supply it, and none can be declared twice.
_COMPILER = _environment((*_EXTENSIONS, "two-var-comprehensions"), FUNCTIONS)
_RUNTIME = _environment(_EXTENSIONS, (*FUNCTIONS, *MAP_INSERT))
