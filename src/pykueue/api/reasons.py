"""The reasons for which a Workload waits or is preempted, each with its traits and its wording.

The scheduler, the `QuotaReserved` condition, explanations, the contract and the reference all read this one table.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Literal, NamedTuple


class Traits(NamedTuple):
    """One row of the table."""

    meaning: str
    """The sentence for the reference."""
    headline: str = ""
    """How the message opens, for a reason that the scheduler gives. `{}` is the ClusterQueue."""
    condition: str = ""
    """The spelling in the `QuotaReserved` condition, if it shows there and is not the scheduler's own value."""
    queueing: Literal["Eligible", "Ineligible", "Excluded"] = "Eligible"
    """What a failed precondition does. An ineligible Workload counts as pending, but is not tried."""
    state: Literal["Waiting", "NotQueued", "Reserved", "Admitted"] = "Waiting"
    """The state that an explanation gives with it."""
    severity: int = 0
    """Of the reasons for which flavors refuse a pod set, the least severe is reported."""
    permanent: bool = False
    """Waiting does not help: the Workload or its queue must change."""
    policy: bool = False
    """It arises only under a policy or a Reservation."""
    limit: bool = False
    """A limit gives it before the Workload is tried, and it lapses with that limit."""
    terse: bool = False
    """The message is the headline alone, without obstacles."""
    routine: bool = False
    """It deserves no Warning Event."""


class WaitReason(StrEnum):
    """Why a Workload does not run. The value is the spelling in an explanation."""

    traits: Traits

    def __new__(cls, value: str, traits: Traits) -> WaitReason:
        member = str.__new__(cls, value)
        member._value_, member.traits = value, traits
        return member

    @property
    def condition(self) -> str:
        """The spelling in the `QuotaReserved` condition, or "" if only explanations give it."""
        return self.traits.condition or (self.value if self.traits.headline else "")

    # fmt: off
    # The scheduler's, which stand until it tries the Workload again.
    WAITING_FOR_QUOTA = "WaitingForQuota", Traits(
        "Too little quota is free.", "It waits for quota in ClusterQueue {}", severity=2)
    EXCEEDS_MAX_QUOTA = "ExceedsMaxQuota", Traits(
        "It asks for more than its ClusterQueue could ever have.",
        "It needs more than ClusterQueue {} can ever give", severity=3, permanent=True)
    NO_MATCHING_FLAVOR = "NoMatchingFlavor", Traits(
        "No flavor has what it asks for, or would take its pods.",
        "No flavor of ClusterQueue {} suits it", severity=4, permanent=True)
    TOPOLOGY_PLACEMENT_FAILED = "TopologyPlacementFailed", Traits(
        "It has quota, but no set of nodes fits.",
        "It does not fit the nodes of ClusterQueue {}, even with no other Workload", permanent=True)
    WAITING_FOR_PREEMPTED = "WaitingForPreemptedWorkloads", Traits(
        "It has preempted others, which have yet to stop.",
        "It waits for preempted Workloads to stop and free quota for ClusterQueue {}", terse=True)
    WAITING_FOR_PODS_READY = "WaitingForPodsReady", Traits(
        "Admission is blocked until others' pods are ready.",
        "It fits in ClusterQueue {}, once all admitted Workloads have their pods ready", terse=True)
    PREEMPTION_GATED = "PreemptionGated", Traits(
        "It would have to preempt, and a preemption gate is closed.",
        "It would have to preempt in ClusterQueue {}, and waits for its preemption gates to open",
        condition="PendingEvaluation", terse=True, routine=True)
    HELD_BY_LOCAL_QUEUE = "HeldByLocalQueue", Traits(
        "Its LocalQueue is at a limit, or an earlier job goes first.",
        "It waits for its turn in its LocalQueue", policy=True, limit=True)
    EXCEEDS_LOCAL_QUEUE_LIMIT = "ExceedsLocalQueueLimit", Traits(
        "It asks for more resources or time than its LocalQueue allows.",
        "It asks for more than the policy of its LocalQueue allows", policy=True, limit=True, permanent=True)
    HELD_BY_USER_LIMIT = "HeldByUserLimit", Traits(
        "Its submitter is at a limit for each user.",
        "Its submitter is at a limit", policy=True, limit=True)
    EXCEEDS_USER_LIMIT = "ExceedsUserLimit", Traits(
        "It asks for more resources than one user may hold.",
        "It asks for more than its submitter may hold", policy=True, limit=True, permanent=True)
    HELD_BY_BUDGET = "HeldByBudget", Traits(
        "A Budget has too few hours left for it.", "It waits for its budget", policy=True, limit=True)
    EXCEEDS_BUDGET = "ExceedsBudget", Traits(
        "Its time limit takes more hours than a Budget has in all.",
        "It asks for more than its budget allows", policy=True, limit=True, permanent=True)
    WOULD_DELAY_RESERVED_START = "WouldDelayReservedStart", Traits(
        "It fits, but would delay the head of its queue.",
        "It could delay a Workload that has a reserved start", policy=True, severity=1)
    HELD_BY_RESERVATION = "HeldByReservation", Traits(
        "It fits, but would run into quota that a Reservation holds.",
        "It would run into a Reservation", policy=True, severity=1)

    # The preconditions', which `queueing.preconditions` tests.
    DELETING = "Deleting", Traits("It is being deleted.", queueing="Excluded", state="NotQueued")
    DEACTIVATED = "Deactivated", Traits(
        "`spec.active` is false.", condition="Deactivated", queueing="Excluded", state="NotQueued", routine=True)
    ON_HOLD = "OnHold", Traits(
        "Its job wants no pods for now.", condition="OnHold", queueing="Excluded", state="NotQueued", routine=True)
    WAITING_FOR_REPLACEMENT_PODS = "WaitingForReplacementPods", Traits(
        "Its pod group has lost pods.", queueing="Excluded", state="NotQueued")
    LOCAL_QUEUE_NOT_FOUND = "LocalQueueNotFound", Traits(
        "Its LocalQueue is missing.", condition="Misconfigured", queueing="Excluded")
    LOCAL_QUEUE_STOPPED = "LocalQueueStopped", Traits(
        "Its LocalQueue is stopped.", condition="Suspended", queueing="Excluded")
    CLUSTER_QUEUE_NOT_FOUND = "ClusterQueueNotFound", Traits(
        "Its ClusterQueue is missing.", condition="Misconfigured", queueing="Ineligible")
    CLUSTER_QUEUE_STOPPED = "ClusterQueueStopped", Traits("Its ClusterQueue is stopped.", condition="Suspended")
    CLUSTER_QUEUE_INACTIVE = "ClusterQueueInactive", Traits("Its ClusterQueue is inactive.", condition="Suspended")
    NAMESPACE_NOT_ALLOWED = "NamespaceNotAllowed", Traits(
        "Its ClusterQueue is closed to its namespace.", condition="Misconfigured", queueing="Ineligible")
    NOT_ALLOWED = "NotAllowed", Traits(
        "Its LocalQueue does not allow its priority class or grace period.",
        condition="Misconfigured", queueing="Excluded")
    SCHEDULING_FAILED = "SchedulingFailed", Traits(
        "The scheduler failed on it or its LocalQueue, and has set that aside until it is edited.",
        condition="SchedulingFailed", queueing="Excluded")
    INVALID_REQUEST = "InvalidRequest", Traits(
        "Its requests are invalid, or cannot be counted.", condition="Misconfigured")
    ADMISSION_GATED = "AdmissionGated", Traits(
        "A controller has gated it.", condition="AdmissionGated", queueing="Excluded", state="NotQueued", routine=True)
    DEPENDENCY = "Dependency", Traits(
        "It waits for another job to end.", condition="Dependency", queueing="Excluded", routine=True)
    DEPENDENCY_NEVER_SATISFIED = "DependencyNeverSatisfied", Traits(
        "A job that it waits for has ended in the wrong way.",
        condition="DependencyNeverSatisfied", queueing="Excluded", state="NotQueued", permanent=True)
    HELD_BY_ADMISSION_CHECK = "HeldByAdmissionCheck", Traits(
        "An admission check holds it back.", condition="PendingEvaluation", routine=True)
    WAITING_FOR_VARIANTS = "WaitingForVariants", Traits(
        "Its variants wait in its place, one for each flavor.",
        condition="PendingEvaluation", queueing="Excluded", routine=True)
    BACKING_OFF = "BackingOff", Traits("It sits out a back-off after an eviction.", queueing="Ineligible")
    VETOED = "PendingEvaluation", Traits(
        "It has not been tried yet.", condition="PendingEvaluation", queueing="Ineligible", routine=True)

    # Those that only an explanation gives.
    BEHIND_IN_LINE = "BehindInLine", Traits("Another Workload must start first.")
    TOPOLOGY_UNKNOWN = "TopologyUnknown", Traits("The controller has yet to list nodes and pods.")
    NO_QUEUE_NAME = "NoQueueName", Traits("Its job names no LocalQueue.", state="NotQueued")
    KIND_NOT_ENABLED = "KindNotEnabled", Traits("Its job is of a kind that is not queued.", state="NotQueued")
    PREBUILT_WORKLOAD = "PrebuiltWorkload", Traits("Its job names a Workload that it does not own.", state="NotQueued")
    WAITING_FOR_ADMISSION_CHECK = "WaitingForAdmissionCheck", Traits(
        "It holds quota, and waits for a check.", state="Reserved")
    WAITING_FOR_WORKER_CLUSTER = "WaitingForWorkerCluster", Traits(
        "It holds quota, and waits for a MultiKueue worker.", state="Reserved")
    WAITING_FOR_NODES = "WaitingForNodes", Traits("It holds quota, but its nodes have no room yet.", state="Reserved")
    BLOCKED_BY_RESOURCE_QUOTA = "BlockedByResourceQuota", Traits(
        "It is admitted, but a ResourceQuota refuses its pods.", state="Admitted")
    # fmt: on


SCHEDULER_REASONS: dict[str, WaitReason] = {
    each.value: each for each in WaitReason if each.traits.headline and not each.traits.condition
}
"""The reasons that the scheduler gives, by their spelling in the condition."""


class PreemptionReason(StrEnum):
    """The reason of the `Preempted` condition. `ground` is what the message says of the preemptor."""

    ground: str

    def __new__(cls, value: str, ground: str) -> PreemptionReason:
        member = str.__new__(cls, value)
        member._value_, member.ground = value, ground
        return member

    IN_CLUSTER_QUEUE = "InClusterQueue", "which goes first in the same ClusterQueue"
    RECLAMATION = "InCohortReclamation", "which takes back quota that was lent"
    RECLAIM_WHILE_BORROWING = "InCohortReclaimWhileBorrowing", "which has the higher priority for borrowed quota"
    FAIR_SHARING = "InCohortFairSharing", "whose queue has the smaller share"
