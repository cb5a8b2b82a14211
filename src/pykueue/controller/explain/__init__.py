"""Explanations and queue positions, read from a `SchedulerLoop`, for the aggregated APIs and the SDK's snapshot."""

from pykueue.controller.explain.service import ExplainService, observe

__all__ = ["ExplainService", "observe"]
