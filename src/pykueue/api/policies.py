"""LocalQueuePolicy and ClusterQueuePolicy: our own additions to the queue of the same name."""

from typing import Annotated, ClassVar, Literal

from pykueue.api.conditions import Conditions
from pykueue.api.fields import AGE, Column, Count, Doc, Listing, Positive, Rule, Rules
from pykueue.api.keys import OUR_GROUP
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.quantity import Quantity

VERSION = "v1beta1"
DEFAULT_MAX_GRACE = 3600

_ACTIVE = (
    Column("Active", ".status.conditions[?(@.type=='Active')].status"),
    Column("Reason", ".status.conditions[?(@.type=='Active')].reason"),
    AGE,
)


class PolicyStatus(Wire, frozen=True):
    """Written by the controller."""

    conditions: Annotated[Conditions, Doc("Active says whether the policy applies, and if not, why.")] = ()


class TimeLimit(Wire, frozen=True):
    """How long a job may stay admitted, over all its runs. A change leaves running jobs alone."""

    default_seconds: Annotated[Positive | None, Doc("For a job that sets no limit. Absent means maxSeconds.")] = None
    max_seconds: Annotated[Positive | None, Doc("A job that asks for more is not admitted.")] = None
    max_grace_seconds: Annotated[
        Positive | None,
        Doc(f"The longest terminationGracePeriodSeconds. Absent means {DEFAULT_MAX_GRACE} with maxSeconds, else any."),
    ] = None

    rules: ClassVar[Rules] = (
        Rule(
            "!has(self.defaultSeconds) || !has(self.maxSeconds) || self.defaultSeconds <= self.maxSeconds",
            "must not exceed maxSeconds",
            ".defaultSeconds",
        ),
    )


class LocalQueuePolicySpec(Wire, frozen=True):
    """What the LocalQueue lets through to its ClusterQueue. A job that it holds blocks no other LocalQueue."""

    max_running: Annotated[Positive | None, Doc("The most Workloads that hold quota at one time.")] = None
    max_resources: Annotated[
        dict[str, Quantity], Doc("The most that they hold of each resource, over all flavors.", max=64)
    ] = {}
    order: Annotated[
        Literal["Priority", "Submission"],
        Doc("Priority: as the ClusterQueue orders them. Submission: strictly as submitted, and none passes another."),
    ] = "Priority"
    time_limit: TimeLimit = TimeLimit()
    priority_classes: Annotated[
        tuple[str, ...] | None,
        Doc(
            "The WorkloadPriorityClasses and PriorityClasses that a job may name. Absent means all but system-*.",
            max=64,
        ),
    ] = None


class LocalQueuePolicy(Object, frozen=True):
    """Limits and order for the LocalQueue of the same name and namespace."""

    resource: ClassVar[Resource] = Resource(OUR_GROUP, VERSION, "LocalQueuePolicy", "localqueuepolicies", True)
    listing: ClassVar[Listing] = Listing(
        ("lqp",), (Column("Max running", ".spec.maxRunning", "integer"), Column("Order", ".spec.order"), *_ACTIVE)
    )
    spec: LocalQueuePolicySpec = LocalQueuePolicySpec()
    status: PolicyStatus = PolicyStatus()


class Backfill(Wire, frozen=True):
    """The blocked head of the queue gets a reserved start, and others pass only if they cannot delay it.

    It takes the place of the ClusterQueue's queueingStrategy.
    """

    order: Annotated[
        Literal["Queue", "ShortestFirst"], Doc("Who passes first: the next in the queue, or the shortest time limit.")
    ] = "Queue"


class MinimumRunTime(Wire, frozen=True):
    """For how long after its admission a Workload of this ClusterQueue cannot be preempted."""

    within_cluster_queue_seconds: Annotated[Count, Doc("By a Workload of the same ClusterQueue.")] = 0
    reclaim_within_cohort_seconds: Annotated[Count, Doc("By a Workload of another ClusterQueue.")] = 0


class ClusterQueuePolicySpec(Wire, frozen=True):
    """How the ClusterQueue treats big jobs and jobs that have just started."""

    backfill: Backfill | None = None
    minimum_run_time: MinimumRunTime = MinimumRunTime()


class ClusterQueuePolicy(Object, frozen=True):
    """Backfill and minimum run times for the ClusterQueue of the same name."""

    resource: ClassVar[Resource] = Resource(OUR_GROUP, VERSION, "ClusterQueuePolicy", "clusterqueuepolicies", False)
    listing: ClassVar[Listing] = Listing(("cqp",), (Column("Backfill", ".spec.backfill.order"), *_ACTIVE))
    spec: ClusterQueuePolicySpec = ClusterQueuePolicySpec()
    status: PolicyStatus = PolicyStatus()
