"""The values in a table's cells, as people and spreadsheets write them. Each parser raises ValueError with the fix."""

import math
import re
from datetime import UTC, datetime

from pykueue.api.clock import UNITS, parse_duration
from pykueue.api.validation import is_dns_subdomain
from pykueue.api.validation.common import quoted

_UNITS = {unit: UNITS[unit] for unit in "dhms"}
_PLAIN = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")  # float() also takes "nan"
_CLOCK = re.compile(r"(?:([0-9]+)-)?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
_DATE = re.compile(r"[0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{1,4}(?:$|[ Tt])")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+[A-Za-z]{0,2}")
_THOUSANDS = r"[-+]?[1-9][0-9]{{0,2}}{}[0-9]{{3}}[A-Za-z]{{0,2}}".format


def with_decimal_point(text: str, separator: str) -> str:
    """The text with its decimal comma as a point. `1,500` is refused, and between semicolons so is `1.500`."""
    if re.fullmatch(_THOUSANDS("[.,]" if separator == ";" else ","), text):
        raise ValueError(f"{quoted(text)} could be a fraction or thousands; save it with no thousands separator")
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def whole(text: str) -> int:
    if not (_PLAIN.fullmatch(text) and float(text).is_integer()):
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(float(text))


def is_number(text: str) -> bool:
    return _PLAIN.fullmatch(text) is not None


def seconds(text: str) -> float:
    if _PLAIN.fullmatch(text):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        return sum(float(part) * unit for part, unit in zip(clock.groups("0"), _UNITS.values(), strict=True))
    if (length := parse_duration(re.sub(" ?([dhms]) ?", r"\1", text.lower()), _UNITS)) is not None:
        return length
    raise ValueError(f"{quoted(text)} is not a length of time; write seconds, 1h30m, 01:30:00 or 2-01:30:00")


def limit(text: str) -> int | None:
    return None if text.lower() in ("none", "unlimited") else math.ceil(min(seconds(text), 2**63))


def is_date(text: str) -> bool:
    return _DATE.match(text) is not None


def moment(text: str) -> float:
    """Seconds since the start, or for a date since 1970. A date without a zone is in UTC."""
    if not is_date(text):
        return seconds(text)
    try:
        when = datetime.fromisoformat(text.upper().replace("/", "-"))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an ISO date; write it like 2026-03-01 14:30:00") from None
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


def priority(text: str) -> int | str:
    if _PLAIN.fullmatch(text):
        return whole(text)
    if not is_dns_subdomain(text.lower()):
        raise ValueError(f"{quoted(text)} is neither a whole number nor the name of a priority class")
    return text.lower()


def object_name(text: str) -> str:
    """A `name` or `namespace/name` in lower case, whatever a spreadsheet made of it."""
    if not all(map(is_dns_subdomain, text.lower().split("/", 1))):
        raise ValueError(f"{quoted(text)} is not a name in Kubernetes; use letters, digits and '-'")
    return text.lower()


def words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,;]+", text))


def labels(text: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in words(text)]
    if not all(key and equals for key, equals, _ in pairs):
        raise ValueError(f"{quoted(text)} is not a list of labels; write it like pool=spot zone=a")
    return {key: value for key, _, value in pairs}
