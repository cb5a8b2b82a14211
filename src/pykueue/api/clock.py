"""Wall-clock time is passed in, so that the whole controller can run on a virtual clock."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], float]


def as_datetime(seconds: float) -> datetime:
    """Cut to whole seconds, like every Kubernetes timestamp."""
    return datetime.fromtimestamp(int(seconds), UTC)
