"""Fills the settings types from plain data, with the kinds of value that they have and the checks of each.

`msgspec.convert` stops at the first fault and suggests nothing. People edit this file by hand, so this reports every
fault, each with its path and what would be accepted.
"""

import ipaddress
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from pykueue.api import quantity
from pykueue.api.clock import GO_UNITS, parse_duration
from pykueue.api.fields import Doc, unwrap
from pykueue.api.meta import Json
from pykueue.api.validation import is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name
from pykueue.api.validation.common import Violation, quoted, shown

_HOST_PORT = re.compile(r"(?:\[[0-9A-Fa-f:.]+\]|[-\w.]*):([0-9]{1,5})", re.ASCII)
_MAX_SECONDS = 2**63 / 1e9


@dataclass(frozen=True, slots=True)
class Read:
    """Converts a value from the file. Raises ValueError with the fix, or returns None to ask for the default."""

    convert: Callable[[Any], Any]


def describe(value: Any) -> str:
    """A value from the file, for a message."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    return "an empty entry" if value is None else str(value).lower()[:32]


def text(is_valid: Callable[[str], object], expected: str) -> Read:
    def convert(value: Any) -> str:
        if not (isinstance(value, str) and is_valid(value)):
            raise ValueError(f"{describe(value)} is not valid here; write {expected}")
        return value

    return Read(convert)


def _seconds(value: Any) -> float:
    written = str(value)
    unsigned = re.sub("^[+-]", "", written)
    seconds = 0.0 if unsigned == "0" else parse_duration(unsigned, GO_UNITS)
    if seconds is None:
        raise ValueError(f"{describe(value)} is not a duration; write a number and a unit, like 45s, 10m or 1h30m")
    if seconds and written.startswith("-"):
        raise ValueError(f"{describe(value)} is negative; use 0s or more")
    if seconds > _MAX_SECONDS:
        raise ValueError(f"{describe(value)} is too long; keep it under 292 years")
    return seconds


def _nanoseconds(value: Any) -> float:
    if type(value) is not int:
        raise ValueError(f"{describe(value)} is not valid here; write a whole number of nanoseconds")
    return _seconds(f"{value}ns")


def _quantity(value: Any) -> str:
    if type(value) not in (str, int, float):
        raise ValueError(f"{describe(value)} is not a quantity; write one like 2, 500m or 4Gi")
    quantity.parse(str(value))
    return str(value)


def _bind_address(value: Any) -> str:
    match = _HOST_PORT.fullmatch(address := str(value))
    if address != "0" and not (match and int(match[1]) <= 65535):
        raise ValueError(f"{describe(value)} is not an address; write host:port, :port for all hosts, or 0 for off")
    return address


def _is_ip_address(value: str) -> bool:
    try:
        ipaddress.ip_address(value)
    except ValueError:
        return False
    return True


ZERO_IS_DEFAULT = Read(lambda value: None if value == 0 and value is not False else value)

Seconds = Annotated[float, Read(_seconds)]
SecondsOrDefault = Annotated[Seconds, ZERO_IS_DEFAULT]
SecondsFromNanoseconds = Annotated[float, Read(_nanoseconds)]
QuantityText = Annotated[str, Read(_quantity)]
BindAddress = Annotated[str, Read(_bind_address)]
IpAddress = Annotated[str, text(_is_ip_address, "an IP address")]
UrlPath = Annotated[
    str, text(re.compile(r"[-\w./]+").fullmatch, "a path, like /healthz"), Read(lambda path: "/" + path.lstrip("/"))
]
DnsLabel = Annotated[str, text(is_dns_label, "at most 63 lower-case letters, digits and '-'")]
DnsSubdomain = Annotated[str, text(is_dns_subdomain, "at most 253 lower-case letters, digits, '-' and '.'")]
LabelValue = Annotated[str, text(is_label_value, "at most 63 letters, digits, '-', '_' and '.'")]
QualifiedName = Annotated[str, text(is_qualified_name, "a name like team or example.com/gpu")]
KindVersionGroup = Annotated[
    str, text(re.compile(r"[A-Za-z]\w*\.\w+\.[-a-z0-9.]*").fullmatch, "Kind.version.group, like MyJob.v1.example.com")
]


_EXPECTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text, in quotes if it looks like a number",
    list: "a list",
    dict: "a mapping",
}


def decode(value: Any, annotation: Any, path: str, violations: list[Violation]) -> Any:
    """The value as its type, or None for the default. The result means nothing once a violation has been added."""
    bare, metadata = unwrap(annotation)
    try:
        for read in metadata:
            if isinstance(read, Read) and (value := read.convert(value)) is None:
                return None
        decoded = _decode(value, bare, path, violations)
        for doc in metadata:
            if isinstance(doc, Doc) and isinstance(decoded, tuple):
                check_bounds(len(decoded), doc.min, doc.max, f"has {len(decoded)} entries")
            elif isinstance(doc, Doc):
                check_bounds(decoded, doc.min, doc.max, f"is {decoded}")
    except ValueError as error:
        violations.append(Violation(path, str(error)))
        return None
    return decoded


def check_header(document: Json, header: Mapping[str, tuple[str, ...]]) -> list[Violation]:
    """The faults in `apiVersion` and `kind`, whose accepted values `header` gives."""
    return [
        Violation(name, f"is {describe(document[name]) if name in document else 'missing'}; use {' or '.join(known)}")
        for name, known in header.items()
        if document.get(name) not in known
    ]


def check_type(value: Any, expected: type) -> None:
    """Raises ValueError with the fix, as `check_choice` and `check_bounds` do."""
    if type(value) is not expected or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{describe(value)} is not valid here; write {_EXPECTED[expected]}")


def check_choice(value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{describe(value)} is unknown; {suggestion(str(value), choices)}")


def check_bounds(size: float, least: float | None, most: float | None, found: str) -> None:
    """`found` opens the message, as in "has 3 entries"."""
    if least is not None and size < least:
        raise ValueError(f"{found}; use at least {least}")
    if most is not None and size > most:
        raise ValueError(f"{found}; use at most {most}")


def unknown_field(prefix: str, name: str, known: Collection[str]) -> Violation:
    return Violation(prefix + shown(name), f"unknown field; {suggestion(name, known)}")


def missing_field(prefix: str, name: str) -> Violation:
    return Violation(prefix + name, "is missing; add it")


def suggestion(word: str, known: Collection[str]) -> str:
    """The fix for an unknown word: the closest known one, or else all of them."""
    close = get_close_matches(word[:100], known, n=1, cutoff=0.7)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"


def _decode(value: Any, bare: Any, path: str, violations: list[Violation]) -> Any:
    origin, arguments = get_origin(bare), get_args(bare)
    if origin is Literal:
        check_choice(value, arguments)
        return value
    if origin is tuple:
        items = enumerate(_expect(value, list))
        return tuple(decode(item, arguments[0], f"{path}[{index}]", violations) for index, item in items)
    if origin is dict:
        entries = _expect(value, dict).items()
        return {key: decode(item, arguments[1], f"{path}[{shown(key)}]", violations) for key, item in entries}
    if issubclass(bare, msgspec.Struct):
        return _decode_struct(_expect(value, dict), bare, f"{path}." if path else "", violations)
    return _expect(value, bare)


def _decode_struct(given: Json, struct: type[msgspec.Struct], prefix: str, violations: list[Violation]) -> Any:
    fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    violations += [unknown_field(prefix, name, fields) for name in given if name not in fields]
    values = {}
    for name, field in fields.items():
        if given.get(name, "") != "":  # as in Kubernetes, empty text is the same as no field
            values[field.name] = decode(given[name], field.type, prefix + name, violations)
        elif field.required:
            violations.append(missing_field(prefix, name))
    return None if violations else struct(**{name: value for name, value in values.items() if value is not None})


def _expect(value: Any, expected: type) -> Any:
    if type(value) is int and abs(value) >= 2**63:
        raise ValueError("is too large a number; keep it below 2^63")
    if expected is float and type(value) is int:
        return float(value)
    check_type(value, expected)
    return value
