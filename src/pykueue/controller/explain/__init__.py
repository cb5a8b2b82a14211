"""Explanations and queue positions, read from a `SchedulerLoop`, for the aggregated APIs and the SDK's snapshot."""
