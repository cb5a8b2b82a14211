"""LocalQueuePolicy and ClusterQueuePolicy: our own additions to the queue of the same name."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pykueue.api.conditions import Conditions
from pykueue.api.fields import AGE, BY_NAME, Column, Count, Doc, Listing, ObjectName, Positive, Rule, Rules
from pykueue.api.keys import OUR_GROUP
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.quantity import Quantity, QuantityError, parse
from pykueue.api.schedule import Schedule, ScheduleError, Span, zone_named

VERSION = "v1beta1"
DEFAULT_MAX_GRACE = 3600
DEFAULT_HALF_LIFE = 7 * 24 * 3600

_ACTIVE = (
    Column("Active", ".status.conditions[?(@.type=='Active')].status"),
    Column("Reason", ".status.conditions[?(@.type=='Active')].reason"),
    AGE,
)
ENDS_AFTER_START = Rule(
    "!has(self.start) || !has(self.end) || timestamp(self.end) > timestamp(self.start)", "must be after start", ".end"
)

TimeZone = Annotated[str, Doc("An IANA name, like Europe/Berlin. Absent means UTC.", max=64)]
_CLOCK = "([01]?[0-9]|2[0-3]):[0-5][0-9]"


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


class UserLimits(Wire, frozen=True):
    """What one user may have in the queue."""

    max_running: Annotated[Count | None, Doc("The most Workloads that hold quota at one time.")] = None
    max_resources: Annotated[
        dict[str, Quantity], Doc("The most that they hold of each resource, over all flavors.", max=64)
    ] = {}
    max_waiting: Annotated[Positive | None, Doc("The most jobs that wait. One more is refused.")] = None


class UserOverride(UserLimits, frozen=True):
    """Other limits for one user. Those that are left out stay as they are for everybody."""

    name: Annotated[str, Doc("As the API server knows the user.", min=1, max=512, required=True)] = ""


class PerUser(UserLimits, frozen=True, dict=True):
    """Limits that each user has alone, and the order among users. A job that they hold blocks no other user."""

    overrides: Annotated[tuple[UserOverride, ...], Doc("Other limits for single users.", keys=BY_NAME, max=1000)] = ()
    order: Annotated[
        Literal["RecentUsage"] | None, Doc("RecentUsage: at equal priority, whoever has used least goes first.")
    ] = None
    usage_half_life_seconds: Annotated[
        Positive | None, Doc(f"How soon past usage counts half. Absent means {DEFAULT_HALF_LIFE}, which is a week.")
    ] = None

    def of(self, user: str) -> UserLimits:
        """One user's limits."""
        if (own := self._by_name.get(user)) is None:
            return self
        running = self.max_running if own.max_running is None else own.max_running
        return UserLimits(running, self.max_resources | own.max_resources, own.max_waiting or self.max_waiting)

    @cached_property
    def _by_name(self) -> dict[str, UserOverride]:
        return {each.name: each for each in self.overrides}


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
    per_user: PerUser = PerUser()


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


class Period(Wire, frozen=True):
    """Set hours or dates. All the fields that are given must match."""

    hours: Annotated[
        str, Doc("On the wall clock, like 20:00-06:00. Absent means all day.", pattern=f"^{_CLOCK}-({_CLOCK}|24:00)$")
    ] = ""
    days: Annotated[
        tuple[Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], ...],
        Doc("The days on which those hours begin. Absent means every day.", max=7),
    ] = ()
    time_zone: TimeZone = ""
    start: Annotated[datetime | None, Doc("Not before this time.")] = None
    end: Annotated[datetime | None, Doc("Only before this time.")] = None

    rules: ClassVar[Rules] = (ENDS_AFTER_START,)

    @property
    def dates(self) -> Span:
        return Span(self.start.timestamp() if self.start else -math.inf, self.end.timestamp() if self.end else math.inf)

    def schedule(self) -> Schedule | None:
        """The hours and days, if it has either. Raises `ScheduleError` for an unknown time zone."""
        zone = zone_named(self.time_zone)
        if not (self.hours or self.days):
            return None
        clock = (map(int, each.split(":")) for each in (self.hours or "0:00-0:00").split("-"))
        (hour, minute), (last_hour, last_minute) = clock
        minutes = ((last_hour - hour) * 60 + last_minute - minute) % (24 * 60) or 24 * 60
        return Schedule.of(f"{minute} {hour} * * {','.join(self.days) or '*'}", zone, timedelta(minutes=minutes))


_Flavor = Annotated[str, Doc("The name of the ResourceFlavor.")]
_ResourceName = Annotated[str, Doc("The name of the resource.")]
_BorrowingLimit = Annotated[Quantity | None, Doc("The most that the ClusterQueue may borrow.")]
_LendingLimit = Annotated[Quantity | None, Doc("The most that the ClusterQueue may lend.")]


class QuotaOverride(Wire, frozen=True):
    """Other quota for one resource of one flavor. What it leaves out comes from a later entry, or the ClusterQueue."""

    flavor: Annotated[ObjectName, Doc("A flavor of the ClusterQueue.")]
    resource: Annotated[str, Doc("A resource of that flavor.", min=1, max=316)]
    during: Annotated[Period | None, Doc("Absent means always.")] = None
    nominal_quota: Annotated[Quantity | None, Doc("The quota that the ClusterQueue owns.")] = None
    percent_of_nodes: Annotated[
        Count | None, Doc("The nominal quota, as a share of what the flavor's ready nodes have.", max=1000)
    ] = None
    borrowing_limit: _BorrowingLimit = None
    lending_limit: _LendingLimit = None

    rules: ClassVar[Rules] = (
        Rule(
            "!has(self.nominalQuota) || !has(self.percentOfNodes)",
            "must not also have a nominalQuota",
            ".percentOfNodes",
        ),
        Rule(
            "has(self.nominalQuota) || has(self.percentOfNodes) || has(self.borrowingLimit) || has(self.lendingLimit)",
            "must have nominalQuota, percentOfNodes, borrowingLimit or lendingLimit",
        ),
    )


def quota_faults(overrides: Iterable[QuotaOverride]) -> Iterator[str]:
    """What the schema lets through, but cannot be read. Each names the field."""
    for index, each in enumerate(overrides):
        amounts = {"nominalQuota": each.nominal_quota, "borrowingLimit": each.borrowing_limit}
        for name, value in (amounts | {"lendingLimit": each.lending_limit}).items():
            if value is not None and (fault := amount_fault(value)):
                yield f"spec.quotas[{index}].{name}: {fault}"
        try:
            zone_named(each.during.time_zone if each.during else "")
        except ScheduleError as error:
            yield f"spec.quotas[{index}].during.timeZone: {error}"


def amount_fault(value: Quantity) -> str:
    """Why a quantity is no amount of quota, or "" if it is one."""
    try:
        return f"{value} is negative; use 0 or more" if parse(value) < 0 else ""
    except QuantityError as error:
        return str(error)


class QuotaInForce(Wire, frozen=True):
    """The quota that one resource of one flavor has now."""

    flavor: _Flavor
    resource: _ResourceName
    nominal_quota: Annotated[Quantity, Doc("The quota that the ClusterQueue owns.")]
    borrowing_limit: _BorrowingLimit = None
    lending_limit: _LendingLimit = None


class NodeTotal(Wire, frozen=True):
    """How much of a resource the ready nodes of a flavor can allocate."""

    flavor: _Flavor
    resource: _ResourceName
    allocatable: Annotated[Quantity, Doc("The sum over those nodes.")]


class ClusterQueuePolicyStatus(PolicyStatus, frozen=True):
    """Written by the controller."""

    quotas: Annotated[tuple[QuotaInForce, ...], Doc("For each flavor and resource in spec.quotas.", max=256)] = ()
    nodes: Annotated[tuple[NodeTotal, ...], Doc("What each percentOfNodes is taken from.", max=256)] = ()


class Aging(Wire, frozen=True):
    """A job moves up in line as it waits. It gains no right to preempt."""

    priority_per_hour: Annotated[float, Doc("The priority that an hour of waiting is worth.", min=0, max=2**31 - 1)]


class Order(Wire, frozen=True):
    """The order among jobs of one priority."""

    by: Annotated[
        Literal["Arrival", "SmallestFirst"], Doc("SmallestFirst: by share of the quota times time limit.")
    ] = "Arrival"
    overdue_after_seconds: Annotated[
        Positive,
        Doc("After this wait a job goes ahead of the smaller ones. With aging, a BestEffortFIFO queue backfills too."),
    ] = 86400


class Prediction(Wire, frozen=True):
    """Run times are predicted from each user's recent jobs, for the order and for estimates. Limits still bind."""

    recent_jobs: Annotated[int, Doc("How many of the user's last jobs count.", min=1, max=50)] = 4


class GentlePreemption(Wire, frozen=True):
    """How the Workloads of this ClusterQueue make way, whoever preempts them."""

    victim_order: Annotated[
        Literal["NewestFirst", "LeastWorkLost"],
        Doc("Among equals: the last to get quota, or the last to get quota or report a checkpoint."),
    ] = "NewestFirst"
    notice_seconds: Annotated[Count, Doc("How long a victim runs on after it is told.", max=86400)] = 0
    shrink_elastic_jobs: Annotated[bool, Doc("An elastic Job that names a minimum loses pods before all.")] = False


class ClusterQueuePolicySpec(Wire, frozen=True):
    """How the ClusterQueue orders its jobs, and how they are preempted."""

    aging: Aging | None = None
    order: Order = Order()
    prediction: Prediction | None = None
    backfill: Backfill | None = None
    minimum_run_time: MinimumRunTime = MinimumRunTime()
    preemption: GentlePreemption = GentlePreemption()
    per_user: PerUser = PerUser()
    quotas: Annotated[
        tuple[QuotaOverride, ...],
        Doc("Quota by the clock or the nodes. The first that applies wins.", max=256),
    ] = ()


class ClusterQueuePolicy(Object, frozen=True):
    """Order, backfill and rules of preemption for the ClusterQueue of the same name."""

    resource: ClassVar[Resource] = Resource(OUR_GROUP, VERSION, "ClusterQueuePolicy", "clusterqueuepolicies", False)
    listing: ClassVar[Listing] = Listing(("cqp",), (Column("Backfill", ".spec.backfill.order"), *_ACTIVE))
    spec: ClusterQueuePolicySpec = ClusterQueuePolicySpec()
    status: ClusterQueuePolicyStatus = ClusterQueuePolicyStatus()
