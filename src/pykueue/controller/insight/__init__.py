"""Explanations and queue positions, read from a `Scheduling`. The aggregated APIs and the CLI's snapshot share this."""

from pykueue.controller.insight.answers import Insight
from pykueue.controller.insight.observer import observe

__all__ = ["Insight", "observe"]
