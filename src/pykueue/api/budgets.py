"""Budget: the hours of one resource that a queue, a cohort or a user may use in a period."""

import math
from datetime import date, datetime, timedelta
from typing import Annotated, ClassVar, Literal

from pykueue.api import quantity
from pykueue.api.conditions import Conditions
from pykueue.api.fields import AGE, Column, Doc, Listing, ObjectName, QualifiedName, Rule, Rules
from pykueue.api.keys import OUR_GROUP
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.policies import VERSION, TimeZone
from pykueue.api.reservations import NamespacedName
from pykueue.api.schedule import ScheduleError, Span, zone_named

HOUR = 3600
SPENT = "Spent"
"""The type of the condition."""
_MONTHS = {"Month": 1, "Quarter": 3, "Year": 12}

Amount = Annotated[quantity.Quantity, Doc(min=0, pattern=r"^[0-9]{1,12}(\.[0-9]{1,9})?[kM]?$")]
ScopeKind = Literal["ClusterQueue", "Cohort", "LocalQueue", "User"]


class BudgetScope(Wire, frozen=True):
    """Whose jobs spend it."""

    cluster_queue: Annotated[ObjectName, Doc("The jobs of this ClusterQueue.")] = ""
    cohort: Annotated[ObjectName, Doc("Every ClusterQueue below it.")] = ""
    local_queue: Annotated[NamespacedName | None, Doc("The jobs of this LocalQueue.")] = None
    user: Annotated[str, Doc("The jobs that this user submits, to any queue.", min=1, max=512)] = ""

    rules: ClassVar[Rules] = (
        Rule(
            "[has(self.clusterQueue), has(self.cohort), has(self.localQueue), has(self.user)].exists_one(x, x)",
            "needs exactly one of clusterQueue, cohort, localQueue and user",
        ),
    )

    @property
    def key(self) -> tuple[ScopeKind, str]:
        if self.local_queue:
            return "LocalQueue", self.local_queue.key
        if self.cluster_queue:
            return "ClusterQueue", self.cluster_queue
        return ("Cohort", self.cohort) if self.cohort else ("User", self.user)

    def __str__(self) -> str:
        return " ".join(self.key)


class BudgetSpec(Wire, frozen=True):
    """How much may be used, and what happens when that is gone. An edit takes effect at once."""

    scope: BudgetScope
    resource: Annotated[QualifiedName, Doc("The resource whose hours are counted, such as nvidia.com/gpu.")]
    hours: Annotated[Amount, Doc("For each period: of one device, one core or one GiB.")]
    period: Annotated[
        Literal["Never", "Day", "Week", "Month", "Quarter", "Year"],
        Doc("When it renews. A week begins on Monday. With Never, all recorded usage counts."),
    ] = "Never"
    time_zone: TimeZone = ""
    flavor_weights: Annotated[
        dict[str, Amount], Doc("What an hour on a flavor counts for. 1 for any that is not listed.", max=64)
    ] = {}
    when_spent: Annotated[
        Literal["Warn", "Hold", "Evict"],
        Doc("Warn: only report it. Hold: start no job that it does not cover. Evict: also stop those that run."),
    ] = "Hold"

    rules: ClassVar[Rules] = (
        Rule(
            "!has(self.timeZone) || timestamp('2000-01-01T00:00:00Z').getHours(self.timeZone) >= 0",
            "is no time zone; write one like Europe/Berlin",
            ".timeZone",
        ),
    )

    @property
    def fault(self) -> str:
        """Why it cannot be applied, if the API server has let it through."""
        try:
            zone_named(self.time_zone)
        except ScheduleError as error:
            return f"spec.timeZone: {error}"
        amounts = {"hours": self.hours} | {f"flavorWeights[{name}]": n for name, n in self.flavor_weights.items()}
        negative = (field for field, amount in amounts.items() if quantity.parse(amount) < 0)
        return next((f"spec.{field}: must not be negative" for field in negative), "")

    @property
    def seconds(self) -> float:
        return float(quantity.parse(self.hours) * HOUR)

    @property
    def weights(self) -> dict[str, float]:
        return {flavor: float(quantity.parse(weight)) for flavor, weight in self.flavor_weights.items()}

    def period_at(self, time: float) -> Span:
        if self.period == "Never":
            return Span(0, math.inf)
        zone = zone_named(self.time_zone)
        first = datetime.fromtimestamp(time, zone).date()
        if months := _MONTHS.get(self.period):
            first = first.replace(month=first.month - (first.month - 1) % months, day=1)
            years, month = divmod(first.month - 1 + months, 12)
            after = date(first.year + years, month + 1, 1)
        else:
            first -= timedelta(days=first.weekday() if self.period == "Week" else 0)
            after = first + timedelta(days=7 if self.period == "Week" else 1)
        return Span(*(datetime(day.year, day.month, day.day, tzinfo=zone).timestamp() for day in (first, after)))

    def day_of(self, time: float) -> str:
        """The date in its time zone."""
        return datetime.fromtimestamp(time, zone_named(self.time_zone)).date().isoformat()

    def renewal(self, at: float) -> str:
        """The end of a period, in words."""
        return "it never renews" if at == math.inf else f"it renews on {self.day_of(at)} ({self.time_zone or 'UTC'})"


class BudgetStatus(Wire, frozen=True):
    """Written by the controller. Amounts are hours, with the flavors' weights."""

    spent: Annotated[str, Doc("In this period, running jobs included.")] = ""
    left: Annotated[str, Doc("The hours of this period that are not yet spent.")] = ""
    promised: Annotated[str, Doc("The part of what is left that running jobs' time limits may still take.")] = ""
    runs_out_on: Annotated[
        str, Doc("The day, at the pace of the last week or else of the running jobs. Absent if it renews before.")
    ] = ""
    renews_at: Annotated[datetime | None, Doc("The end of this period.")] = None
    updated_at: Annotated[datetime | None, Doc("When these figures were taken.")] = None
    conditions: Annotated[Conditions, Doc("Active says whether it applies, and Spent whether nothing is left.")] = ()


class Budget(Object, frozen=True):
    """The hours of one resource that a queue, a cohort or a user may use in a period."""

    resource: ClassVar[Resource] = Resource(OUR_GROUP, VERSION, "Budget", "budgets", False)
    listing: ClassVar[Listing] = Listing(
        (),
        (
            Column("Resource", ".spec.resource"),
            Column("Hours", ".spec.hours"),
            Column("Period", ".spec.period"),
            Column("Spent", ".status.spent"),
            Column("Left", ".status.left"),
            Column("Runs out", ".status.runsOutOn"),
            AGE,
        ),
    )
    spec: Annotated[BudgetSpec, Doc(required=True)] = BudgetSpec(BudgetScope(), "", 0)
    status: BudgetStatus = BudgetStatus()


def as_hours(seconds: float) -> str:
    return f"{max(0.0, seconds) / HOUR:.4f}".rstrip("0").rstrip(".")
