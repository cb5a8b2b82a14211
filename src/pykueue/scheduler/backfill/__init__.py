"""Backfill: a blocked head gets a reserved start, and other Workloads pass it only if they cannot delay it.

`update_plan` plays the tree's accounts forward, ending each Workload at its time limit, until the head fits. What is
free beside the head then is the slack, and a Workload that would still run may take no more. With one ClusterQueue this
is EASY backfill; the heads of several are planned around each other.
"""

from pykueue.scheduler.backfill.passing import Passing, ceiling_for, due_first
from pykueue.scheduler.backfill.planning import update_plan

__all__ = ["Passing", "ceiling_for", "due_first", "update_plan"]
