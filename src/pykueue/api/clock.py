"""Wall-clock time as an argument, so that the whole controller can run on a virtual clock."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], float]


def as_datetime(seconds: float) -> datetime:
    """A time in UTC, cut to whole seconds like every Kubernetes timestamp."""
    return datetime.fromtimestamp(int(seconds), UTC)
