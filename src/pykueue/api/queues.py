"""The quota tree: LocalQueues feed ClusterQueues, which share quota in Cohorts."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pykueue.api.conditions import Conditions
from pykueue.api.core import LabelSelector
from pykueue.api.fields import BY_NAME, Column, Doc, Int32, Int64, Listing, ObjectName, Rule, Rules, kueue_resource
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.quantity import Quantity

QueueingStrategy = Literal["BestEffortFIFO", "StrictFIFO"]
StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
WithinClusterQueue = Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"]
ReclaimWithinCohort = Literal["Never", "LowerPriority", "Any"]
BorrowPolicy = Literal["Never", "LowerPriority"]
FungibilityPolicy = Literal["MayStopSearch", "TryNextFlavor"]
FungibilityPreference = Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"]
AdmissionMode = Literal["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"]
MigrationMode = Literal["TryPreferredFlavors", "RetainFirstAdmission"]

_STOP_POLICY = Doc("Hold admits nothing more. HoldAndDrain also evicts what is admitted. None runs the queue.")
_PENDING = Doc("Workloads waiting for quota.")
_RESERVING = Doc("Unfinished Workloads that hold quota, admitted or not.")
_ADMITTED = Doc("Unfinished Workloads that are admitted.")
_RESERVATION = Doc("Quota held, by flavor, including that of Workloads awaiting checks.", max=64, keys=BY_NAME)
_USAGE = Doc("Quota held by admitted Workloads, by flavor.", max=64, keys=BY_NAME)
_COUNT_COLUMNS = (
    Column("Pending Workloads", ".status.pendingWorkloads", "integer"),
    Column("Admitted Workloads", ".status.admittedWorkloads", "integer"),
)


class ResourceQuota(Wire, frozen=True):
    """The quota for one resource of one flavor."""

    name: Annotated[str, Doc("The resource, such as cpu, memory or nvidia.com/gpu.")]
    nominal_quota: Annotated[Quantity, Doc("The amount owned here. Others in the cohort may borrow what is idle.")]
    borrowing_limit: Annotated[Quantity | None, Doc("The most to borrow on top of that. Absent: no limit.")] = None
    lending_limit: Annotated[Quantity | None, Doc("The most that others may borrow. Absent: all of it.")] = None


class FlavorQuotas(Wire, frozen=True):
    """The quotas for one flavor."""

    name: Annotated[ObjectName, Doc("The ResourceFlavor. A ClusterQueue is inactive while it is missing.")]
    resources: Annotated[
        tuple[ResourceQuota, ...], Doc("One for each of coveredResources, in that order.", min=1, max=64, keys=BY_NAME)
    ]


class ResourceGroup(Wire, frozen=True):
    """Resources that a pod set must get from one flavor, such as the CPU and memory of one kind of node."""

    covered_resources: Annotated[tuple[str, ...], Doc("The resources of this group.", min=1, max=64)]
    flavors: Annotated[
        tuple[FlavorQuotas, ...], Doc("The flavors that offer them, in the order tried.", min=1, max=64, keys=BY_NAME)
    ]

    rules: ClassVar[Rules] = (
        Rule(
            "self.flavors.all(f, size(f.resources) == size(self.coveredResources))",
            "give every flavor one entry in resources for each of coveredResources",
            ".flavors",
        ),
    )


ResourceGroups = Annotated[
    tuple[ResourceGroup, ...], Doc("The quota. Each resource and each flavor belongs to one group only.", max=16)
]


class FairSharing(Wire, frozen=True):
    """The claim to shared quota, when fair sharing is configured."""

    weight: Annotated[Quantity | None, Doc("Relative to siblings: 2 earns twice the share of 1. Absent: 1.")] = None


class FairSharingStatus(Wire, frozen=True):
    """Present when fair sharing is configured."""

    weighted_share: Annotated[
        Int64, Doc("Borrowing, in thousandths of what can be lent, divided by the weight. Lower goes first.")
    ]


class BorrowWithinCohort(Wire, frozen=True):
    """Whom a Workload may preempt in other ClusterQueues although it has to borrow. Unused under fair sharing."""

    policy: Annotated[BorrowPolicy, Doc("Nobody, or borrowers of lower priority.")] = "Never"
    max_priority_threshold: Annotated[Int32 | None, Doc("Spare every Workload above this priority.")] = None


class Preemption(Wire, frozen=True):
    """Whom a Workload of this ClusterQueue may evict when it does not fit."""

    within_cluster_queue: Annotated[WithinClusterQueue, Doc("Which Workloads of this ClusterQueue.")] = "Never"
    reclaim_within_cohort: Annotated[ReclaimWithinCohort, Doc("Which Workloads of queues that are borrowing.")] = (
        "Never"
    )
    borrow_within_cohort: Annotated[BorrowWithinCohort, Doc(defaulted=True)] = BorrowWithinCohort()

    rules: ClassVar[Rules] = (
        Rule(
            "self.?borrowWithinCohort.policy.orValue('Never') == 'Never' || self.reclaimWithinCohort != 'Never'",
            "needs reclaimWithinCohort; set that to LowerPriority or Any, or set this policy to Never",
            ".borrowWithinCohort.policy",
        ),
    )


class FlavorFungibility(Wire, frozen=True):
    """Whether to settle for a flavor that needs borrowing or preemption, or to look at the next one first."""

    when_can_borrow: Annotated[FungibilityPolicy, Doc("If the Workload fits by borrowing.")] = "MayStopSearch"
    when_can_preempt: Annotated[FungibilityPolicy, Doc("If the Workload fits by preempting.")] = "TryNextFlavor"
    preference: Annotated[FungibilityPreference | None, Doc("Which to choose if no flavor simply fits.")] = None

    rules: ClassVar[Rules] = (
        Rule(
            "!has(self.preference) || self.whenCanBorrow == 'TryNextFlavor' && self.whenCanPreempt == 'TryNextFlavor'",
            "set both whenCanBorrow and whenCanPreempt to TryNextFlavor, or remove preference",
            ".preference",
        ),
    )


class AdmissionCheckRule(Wire, frozen=True):
    """A check, and when it applies."""

    name: Annotated[str, Doc("The AdmissionCheck.", min=1, max=316)]
    on_flavors: Annotated[
        tuple[ObjectName, ...], Doc("Only for Workloads given one of these. Empty: all.", max=64, distinct=True)
    ] = ()


class AdmissionChecksStrategy(Wire, frozen=True):
    """What must approve a Workload after it has reserved quota."""

    admission_checks: Annotated[
        tuple[AdmissionCheckRule, ...], Doc("Every one that applies must pass.", min=1, max=64, keys=BY_NAME)
    ]


class AdmissionScope(Wire, frozen=True):
    """How the LocalQueues of this ClusterQueue take turns."""

    admission_mode: Annotated[AdmissionMode, Doc("Usage-based: the LocalQueue that has lately used least goes first.")]


class MigrationConstraints(Wire, frozen=True):
    """Limits on where a Workload may move."""

    last_acceptable_flavor_name: Annotated[ObjectName, Doc("The least preferred flavor worth moving to.")] = ""


class Migration(Wire, frozen=True):
    """Whether an admitted Workload moves when a flavor that it prefers has room."""

    mode: Annotated[MigrationMode, Doc("Keep trying better flavors, or stay on the first one given.", max=253)]
    constraints: MigrationConstraints | None = None


class ConcurrentAdmissionPolicy(Wire, frozen=True):
    """Pursuing several flavors at once. It needs the gate `ConcurrentAdmission`, and cannot change."""

    migration: Migration


class ClusterQueueSpec(Wire, frozen=True):
    """The quota, who may use it, and in what order."""

    resource_groups: ResourceGroups = ()
    cohort_name: Annotated[ObjectName, Doc("The cohort to lend to and borrow from. It needs no Cohort object.")] = ""
    queueing_strategy: Annotated[
        QueueingStrategy,
        Doc("Order is by priority, then age. A Workload that does not fit blocks the rest only under StrictFIFO."),
    ] = "BestEffortFIFO"
    namespace_selector: Annotated[
        LabelSelector | None, Doc("The namespaces that may use this queue: {} for all. Absent means none.", atomic=True)
    ] = None
    flavor_fungibility: Annotated[FlavorFungibility, Doc(defaulted=True)] = FlavorFungibility()
    preemption: Annotated[Preemption, Doc(defaulted=True)] = Preemption()
    admission_checks_strategy: AdmissionChecksStrategy | None = None
    stop_policy: Annotated[StopPolicy, _STOP_POLICY] = "None"
    fair_sharing: FairSharing | None = None
    admission_scope: AdmissionScope | None = None
    concurrent_admission_policy: ConcurrentAdmissionPolicy | None = None

    rules: ClassVar[Rules] = (
        Rule(
            "has(self.cohortName) || !has(self.resourceGroups)"
            " || self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.borrowingLimit))))",
            "there is nobody to borrow from; set cohortName, or remove every borrowingLimit",
            ".resourceGroups",
        ),
    )


class ResourceUsage(Wire, frozen=True):
    """How much of one resource is held."""

    name: Annotated[str, Doc("The resource.")]
    total: Annotated[Quantity | None, Doc("The amount held, including what is borrowed.")] = None
    borrowed: Annotated[Quantity | None, Doc("The part above the nominal quota.")] = None


class FlavorUsage(Wire, frozen=True):
    """How much of one flavor is held."""

    name: Annotated[ObjectName, Doc("The ResourceFlavor.")]
    resources: Annotated[tuple[ResourceUsage, ...], Doc("Each of its resources, by name.", max=64, keys=BY_NAME)]


class ClusterQueueStatus(Wire, frozen=True):
    """What is waiting and what is in use."""

    conditions: Annotated[Conditions, Doc("Active says whether the queue admits Workloads, and if not, why.")] = ()
    pending_workloads: Annotated[Int32 | None, _PENDING] = None
    reserving_workloads: Annotated[Int32 | None, _RESERVING] = None
    admitted_workloads: Annotated[Int32 | None, _ADMITTED] = None
    flavors_reservation: Annotated[tuple[FlavorUsage, ...], _RESERVATION] = ()
    flavors_usage: Annotated[tuple[FlavorUsage, ...], _USAGE] = ()
    fair_sharing: FairSharingStatus | None = None


class ClusterQueue(Object, frozen=True):
    """A pool of quota, and the rules for handing it to the Workloads that reach it through LocalQueues."""

    resource: ClassVar[Resource] = kueue_resource("ClusterQueue", "clusterqueues")
    listing: ClassVar[Listing] = Listing(
        ("cq",),
        (
            Column("Cohort", ".spec.cohortName"),
            Column("Strategy", ".spec.queueingStrategy", wide=True),
            *_COUNT_COLUMNS,
        ),
    )
    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: ClusterQueueStatus = ClusterQueueStatus()


class CohortSpec(Wire, frozen=True):
    """The cohort's place in the tree, and quota that it adds for its members to share."""

    parent_name: Annotated[ObjectName, Doc("The cohort above. Nothing is admitted in a tree that has a cycle.")] = ""
    resource_groups: ResourceGroups = ()
    fair_sharing: FairSharing | None = None


class CohortStatus(Wire, frozen=True):
    """How the cohort stands among its siblings."""

    fair_sharing: FairSharingStatus | None = None


class Cohort(Object, frozen=True):
    """A group of ClusterQueues and other Cohorts that borrow each other's idle quota."""

    resource: ClassVar[Resource] = kueue_resource("Cohort", "cohorts")
    listing: ClassVar[Listing] = Listing(("co",))
    spec: CohortSpec = CohortSpec()
    status: CohortStatus = CohortStatus()


class LocalQueueSpec(Wire, frozen=True):
    """Where the queue leads."""

    cluster_queue: Annotated[ObjectName, Doc("The ClusterQueue whose quota is used. It cannot change.")] = ""
    stop_policy: Annotated[StopPolicy, _STOP_POLICY] = "None"
    fair_sharing: FairSharing | None = None


class AdmissionFairSharingStatus(Wire, frozen=True):
    """Recent usage, which decides whose turn it is under usage-based admission."""

    consumed_resources: Annotated[dict[str, Quantity], Doc("Average usage, in which the past counts ever less.")]
    last_update: Annotated[datetime, Doc("When usage was last sampled.")]


class LocalQueueFairSharingStatus(FairSharingStatus, frozen=True):
    """Present under usage-based admission."""

    admission_fair_sharing_status: AdmissionFairSharingStatus | None = None


class LocalQueueStatus(Wire, frozen=True):
    """What is waiting and what is in use, among this queue's own Workloads."""

    conditions: Annotated[Conditions, Doc("Active says whether Workloads can be admitted, and if not, why.")] = ()
    pending_workloads: Annotated[Int32 | None, _PENDING] = None
    reserving_workloads: Annotated[Int32 | None, _RESERVING] = None
    admitted_workloads: Annotated[Int32 | None, _ADMITTED] = None
    flavors_reservation: Annotated[tuple[FlavorUsage, ...], _RESERVATION, Doc(without="borrowed")] = ()
    flavors_usage: Annotated[tuple[FlavorUsage, ...], _USAGE, Doc(without="borrowed")] = ()
    fair_sharing: LocalQueueFairSharingStatus | None = None


class LocalQueue(Object, frozen=True):
    """A namespace's way into a ClusterQueue. Jobs name it in the label kueue.x-k8s.io/queue-name.

    One named `default` also takes the namespace's jobs that have no such label.
    """

    resource: ClassVar[Resource] = kueue_resource("LocalQueue", "localqueues", namespaced=True)
    listing: ClassVar[Listing] = Listing(
        ("queue", "queues", "lq"), (Column("ClusterQueue", ".spec.clusterQueue"), *_COUNT_COLUMNS)
    )
    spec: LocalQueueSpec = LocalQueueSpec()
    status: LocalQueueStatus = LocalQueueStatus()

    rules: ClassVar[Rules] = (
        Rule(
            "!oldSelf.?spec.clusterQueue.hasValue() || self.?spec.clusterQueue == oldSelf.?spec.clusterQueue",
            "cannot change; create a new LocalQueue",
            ".spec.clusterQueue",
        ),
    )


def flavors_of(spec: ClusterQueueSpec) -> list[str]:
    return [flavor.name for group in spec.resource_groups for flavor in group.flavors]


def checks_of(spec: ClusterQueueSpec) -> list[str]:
    strategy = spec.admission_checks_strategy
    return [rule.name for rule in strategy.admission_checks] if strategy else []
