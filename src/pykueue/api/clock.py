"""Time: the clock as an argument, so that the controller can run on a virtual one, and lengths such as `1h30m`."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

Clock = Callable[[], float]
GO_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
"""The units of Kubernetes and Kueue, in seconds."""
UNITS = GO_UNITS | {"d": 86400}

_TERM = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([a-zµμ]+)")


def as_datetime(seconds: float) -> datetime:
    """A time in UTC, cut to whole seconds like every Kubernetes timestamp."""
    return datetime.fromtimestamp(int(seconds), UTC)


def as_text(seconds: float) -> str:
    """A time as Kubernetes writes it."""
    return as_datetime(seconds).isoformat().replace("+00:00", "Z")


def parse_duration(text: str, units: Mapping[str, float] = UNITS) -> float | None:
    """The seconds that a text stands for, or None if it is no duration. Signs and bare numbers are left to callers."""
    if not re.fullmatch(f"(?:{_TERM.pattern})+", text):
        return None
    terms = _TERM.findall(text)
    if not all(unit in units for _, unit in terms):
        return None
    return sum(float(number) * units[unit] for number, unit in terms)
