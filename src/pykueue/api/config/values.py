"""The kinds of value that settings have, each with the function that reads it."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pykueue.api import quantity
from pykueue.api.duration import GO_UNITS, parse_duration
from pykueue.api.validation import is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name
from pykueue.api.validation.violation import quoted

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
