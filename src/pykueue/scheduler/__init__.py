"""Who gets quota, on which flavors, and who makes way. Pure: no I/O, no clock and no globals.

Vocabulary:

- A *pair* is one (flavor, resource). Every ClusterQueue and cohort keeps an *account* for each.
- A *tree* is a root cohort with all below it, or a ClusterQueue on its own.
- A waiting Workload is *ready* to be tried, *parked* after its *shape* failed, or *dormant*.
- A *cycle* tries the *head* of each ClusterQueue of one tree. A *wake-up* makes the parked ready again.
- A preemptor has a *claim*: until it is admitted or gives up, nobody it displaced gets back in ahead of it.
- A LocalQueue with a policy has a *gate*, which *holds* its Workloads until they may be heads.
- A blocked head may have a *reservation* in its tree's *calendar*. `backfill` has the words for that.
- A Workload that holds quota but lacks nodes is *owed* a *second pass*. `topology` has the words for placement.

`Scheduler` is the way in. `Intake` turns the API's Workloads into the records that it takes.
"""

from pykueue.scheduler.decisions import (
    Decision,
    Place,
    PlacementFailed,
    Preempt,
    PreemptionReason,
    Reserve,
    Wait,
    WaitReason,
)
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.policy import Policy, UsageDecay
from pykueue.scheduler.records import FlavorResource, Pending, Reserved
from pykueue.scheduler.siting import Delay

__all__ = [
    "Decision",
    "Delay",
    "FlavorResource",
    "Pending",
    "Place",
    "PlacementFailed",
    "Policy",
    "Preempt",
    "PreemptionReason",
    "Reserve",
    "Reserved",
    "Scheduler",
    "UsageDecay",
    "Wait",
    "WaitReason",
]
