"""Backfill: a blocked head gets a reserved start, and others pass it only if they cannot delay it.

`plan` plays the tree's accounts forward, ending each Workload at its time limit, until the head fits. What is free
beside the head at that moment is *spare*. A Workload that would still run then has the spare as a *ceiling* on its
flavor scan. With one ClusterQueue this is EASY backfill; the heads of several are planned around each other.
"""

from pykueue.scheduler.backfill.ceilings import ceiling_for, due_first
from pykueue.scheduler.backfill.passing import backfill_candidates
from pykueue.scheduler.backfill.planning import plan

__all__ = ["backfill_candidates", "ceiling_for", "due_first", "plan"]
