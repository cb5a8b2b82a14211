"""Spans of time that may repeat on a cron schedule, by the wall clock of a time zone."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

DAY = 86400
_LAST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
"""Nothing repeats after this time, which keeps every sum within the years that `datetime` has."""
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class ScheduleError(ValueError):
    """A cron expression or a time zone cannot be read."""


class Span(NamedTuple):
    """The time from `start` up to `end`, in seconds since 1970."""

    start: float
    end: float


class Schedule(NamedTuple):
    """A span that repeats: it starts at each time of `cron`, and ends when the wall clock has moved on by `length`.

    So 20:00 to 06:00 stays that across a daylight-saving change. A start that the clock skips moves to the end of the
    gap, and one that the clock passes twice counts once.
    """

    cron: str
    zone: ZoneInfo
    length: timedelta

    @classmethod
    def of(cls, cron: str, zone: ZoneInfo, length: timedelta) -> "Schedule":
        """Raises `ScheduleError` unless `cron` is what a CronJob takes."""
        fields = _SHORTHANDS.get(cron, cron)
        try:
            if len(fields.split()) != 5:
                raise CronSimError("It must have five fields")
            CronSim(fields, datetime.fromtimestamp(0, UTC))
        except CronSimError as error:
            fix = 'write minute, hour, day, month and weekday, like "0 9 * * TUE"'
            raise ScheduleError(f"{cron!r} is no cron schedule ({str(error).lower()}); {fix}") from None
        return cls(fields, zone, length)

    def spans(self, after: float, starts_after: float = -math.inf, starts_before: float = math.inf) -> Iterator[Span]:
        """The spans that end later than `after`, in order. Those that overlap are cut, so that each time is in one."""
        seconds = self.length.total_seconds()
        since = min(max(after - seconds - 7200, starts_after, 0), _LAST)
        covered = -math.inf
        for local in CronSim(self.cron, datetime.fromtimestamp(since, self.zone)):
            start = local.timestamp()
            if start >= min(starts_before, _LAST):
                return
            end = (local + self.length).timestamp() if start + seconds < _LAST else _LAST
            end = end if end > start else start + seconds  # it starts in the second pass of a repeated hour
            if end > max(after, covered) and start > starts_after:
                yield Span(max(start, covered), end)
            covered = max(covered, end)


def zone_named(name: str) -> ZoneInfo:
    """The time zone of an IANA name, or UTC without one. Raises `ScheduleError`."""
    try:
        return ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError):
        raise ScheduleError(f"{name!r} is no time zone; write one like Europe/Berlin") from None
