"""Explanations and queue positions, read from a `Scheduling`. The aggregated APIs and the CLI's snapshot share this."""

from pykueue.controller.explain.observer import observe
from pykueue.controller.explain.service import Insight

__all__ = ["Insight", "observe"]
