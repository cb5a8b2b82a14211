"""Days and months: those of the totals, which are in UTC, and those of a report, in any time zone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple

from pykueue.api.clock import UNITS, parse_duration

DAY = 86400

Length = Literal["day", "month"]
_FORMATS = {"day": "%Y-%m-%d", "month": "%Y-%m"}
_AGO = UNITS | {"w": 7 * DAY, "mo": 30 * DAY, "y": 365 * DAY}
_WORDS = {"second": "s", "sec": "s", "minute": "m", "min": "m", "hour": "h", "hr": "h", "day": "d", "week": "w"}
_WORDS |= {"month": "mo", "year": "y"}


class Period(NamedTuple):
    """A day, named like `2026-03-31`, or a month, named like `2026-03`."""

    name: str
    start: int
    end: int

    @property
    def is_month(self) -> bool:
        return self.name.count("-") == 1

    @property
    def month(self) -> str:
        return self.name[:7]


def period_at(length: Length, time: float, zone: tzinfo = UTC) -> Period:
    first = datetime.fromtimestamp(time, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if length == "month":
        first = first.replace(day=1)
    after = first + timedelta(days=1) if length == "day" else (first + timedelta(days=32)).replace(day=1)
    return Period(first.strftime(_FORMATS[length]), int(first.timestamp()), int(after.timestamp()))


def periods(length: Length, since: float, until: float, zone: tzinfo = UTC) -> Iterator[Period]:
    """The days or months that a stretch of time touches."""
    while since < until:
        yield (period := _in_utc(length, int(since // DAY)) if zone is UTC else period_at(length, since, zone))
        since = period.end


@lru_cache(maxsize=2048)
def _in_utc(length: Length, day: int) -> Period:
    return period_at(length, day * DAY)


def period_named(name: str) -> Period:
    """Raises `ValueError`."""
    length: Length = "month" if name.count("-") == 1 else "day"
    return period_at(length, datetime.strptime(name, _FORMATS[length]).replace(tzinfo=UTC).timestamp())


def parse_time(text: str, now: float, zone: tzinfo = UTC) -> float:
    """The time that a person means by `30d`, `2 weeks ago`, `yesterday`, `last month`, `2026-03` or an ISO time.

    A day, month or year stands for its start. Raises `ValueError`.
    """
    words = " ".join(text.lower().replace("_", " ").split())
    today, month = period_at("day", now, zone).start, period_at("month", now, zone).start
    named = {
        "now": now,
        "today": today,
        "yesterday": period_at("day", today - 1, zone).start,
        "this month": month,
        "last month": period_at("month", month - 1, zone).start,
    }
    if (found := named.get(words.replace("-", " "))) is not None:
        return found
    ago = re.sub("[a-z]+", lambda word: _WORDS.get(word[0].removesuffix("s"), word[0]), words.removesuffix(" ago"))
    if (seconds := parse_duration(ago.replace(" ", "").removeprefix("now").removeprefix("-"), _AGO)) is not None:
        return max(0.0, now - seconds)
    iso = text.strip().upper()
    if date := re.fullmatch(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)([T ].*)?)?)?", iso):
        iso = f"{date[1]}-{date[2] or 1:0>2}-{date[3] or 1:0>2}{date[4] or ''}"
    try:
        time = datetime.fromisoformat(iso)
        return max(0.0, time.replace(tzinfo=time.tzinfo or zone).timestamp())
    except (ValueError, OverflowError):
        examples = "30d, 12h, yesterday, last-month, 2026-03, 2026-03-31 or 2026-03-31T18:00"
        raise ValueError(f"{text!r} is not a time; write one like {examples}") from None
