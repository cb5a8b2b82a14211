"""The rules of queueing that are not the scheduler's: what a Workload requests, what blocks it, and its life. Pure."""
