"""Times as people type and read them."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import click
import tzlocal

from pykueue.api.clock import parse_duration
from pykueue.api.schedule import ScheduleError, zone_named

_DAY_OR_MONTH_FIRST = re.compile(r"(?<![0-9./:-])[0-9]{1,2}[./][0-9]{1,2}")
_BARE_NUMBER = re.compile(r"(?:^|day |tomorrow )(?:at )?[0-9]+$")
_WEEKDAY_AND_TIME = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]* (at )?[0-9:]+ ?([ap]m)?")
_FROM_NOW = re.compile(r"^in |\b(now|today|tonight|tomorrow)\b")
_EXAMPLES = '"tuesday 9:00", "tomorrow 2pm", "in 2 hours", now or 2027-03-01T09:00'


def time_zone(name: str = "") -> ZoneInfo:
    """The time zone of that name, or else this machine's."""
    try:
        return zone_named(name or tzlocal.get_localzone_name() or "")
    except (ScheduleError, LookupError) as error:
        raise click.UsageError(f"{error}." if name else "This machine has no time zone; set TZ.") from None


def parse_time(text: str, now: datetime, option: str, after: datetime | None = None) -> datetime:
    """The time that a text means, in the zone of `now`. A weekday, a clock time or a length counts from `after`."""
    words = text.strip().lower().removeprefix("next ")
    after = now if after is None or _FROM_NOW.search(words) else after
    try:
        if (seconds := parse_duration(words.removeprefix("+").removeprefix("in "))) is not None:
            return datetime.fromtimestamp(after.timestamp() + seconds, after.tzinfo)
        if _DAY_OR_MONTH_FIRST.search(words) or _BARE_NUMBER.search(words):
            raise ValueError
        found = datetime.fromisoformat(text) if re.match("[0-9]{4}-..-", text) else _in_words(words, after)
        return found.astimezone(after.tzinfo) if found.tzinfo else found.replace(tzinfo=after.tzinfo)
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter(f"{text!r} is no clear time; write {_EXAMPLES}.", param_hint=option) from None


def _in_words(words: str, after: datetime) -> datetime:
    import dateparser  # it takes long to import

    base = after.replace(tzinfo=None, microsecond=0)
    settings = {"RELATIVE_BASE": base, "PREFER_DATES_FROM": "future", "TIMEZONE": "UTC"}
    found: datetime | None = dateparser.parse(words, languages=["en"], settings=settings)
    if found is None:
        raise ValueError
    if _WEEKDAY_AND_TIME.fullmatch(words) and not found.tzinfo and found - timedelta(weeks=1) > base:
        return found - timedelta(weeks=1)  # the library passes over today, although the time is still to come
    return found


def shown(time: datetime, zone: ZoneInfo) -> str:
    return f"{time.astimezone(zone):%a %Y-%m-%d %H:%M %Z}"
