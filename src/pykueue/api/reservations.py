"""Reservation: quota that is set aside for a span of time, for an owner or for maintenance."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, ClassVar, Literal

import msgspec

from pykueue.api.conditions import Conditions
from pykueue.api.fields import AGE, Column, Count, DnsLabel, Doc, Listing, ObjectName, Rule, Rules
from pykueue.api.keys import OUR_GROUP
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.policies import ENDS_AFTER_START, VERSION, TimeZone, amount_fault
from pykueue.api.quantity import Quantity
from pykueue.api.schedule import Schedule, ScheduleError, Span, zone_named

READY, OVERBOOKED = "Ready", "Overbooked"
MAX_VICTIMS = 100
Phase = Literal["Upcoming", "Active", "Ended"]


class QuotaSource(Wire, frozen=True):
    """Whose quota is reserved."""

    cluster_queue: Annotated[ObjectName, Doc("Its nominal quota.")] = ""
    cohort: Annotated[ObjectName, Doc("Its own quota, and what its members lend.")] = ""

    rules: ClassVar[Rules] = (Rule("has(self.clusterQueue) != has(self.cohort)", "needs one of clusterQueue, cohort"),)

    def __str__(self) -> str:
        return f"Cohort {self.cohort}" if self.cohort else f"ClusterQueue {self.cluster_queue}"


class NamespacedName(Wire, frozen=True):
    namespace: Annotated[DnsLabel, Doc("The namespace of the object.")]
    name: Annotated[ObjectName, Doc("The name of the object.")]

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Owner(Wire, frozen=True):
    """Whose jobs may use the reserved quota. With both fields, a job needs to match only one."""

    local_queue: Annotated[NamespacedName | None, Doc("The jobs of this LocalQueue.")] = None
    users: Annotated[
        tuple[Annotated[str, Doc(min=1, max=317)], ...],
        Doc("The jobs that these users submit to the ClusterQueue, or within the Cohort.", min=1, max=1000),
    ] = ()

    rules: ClassVar[Rules] = (
        Rule("has(self.localQueue) || has(self.users)", "needs a localQueue or users; omit it for maintenance"),
    )

    def __str__(self) -> str:
        return ", ".join([*([f"LocalQueue {self.local_queue.key}"] if self.local_queue else []), *self.users])


class Repeat(Wire, frozen=True):
    """When the Reservation comes again after its first time. Each time is as long on the wall clock as the first."""

    schedule: Annotated[str, Doc('The starts, as for a CronJob: "0 9 * * TUE".', min=1, max=256)]
    time_zone: TimeZone = ""
    until: Annotated[datetime | None, Doc("None starts at or after this time.")] = None


class ReservationSpec(Wire, frozen=True):
    """What is reserved, when, and for whom."""

    from_: QuotaSource = msgspec.field(name="from")
    start: Annotated[datetime, Doc("Other jobs must have ended by then. Those that are in the way are evicted.")]
    end: Annotated[datetime, Doc("Jobs of the owner that still run then go on as ordinary jobs.")]
    flavor: Annotated[ObjectName, Doc("Absent means that the flavors are drawn on in their order.")] = ""
    resources: Annotated[
        dict[str, Quantity], Doc("How much. Absent means everything, and others cannot borrow instead.", max=64)
    ] = {}
    for_: Annotated[Owner | None, Doc("Absent means maintenance.")] = msgspec.field(default=None, name="for")
    repeat: Repeat | None = None

    rules: ClassVar[Rules] = (ENDS_AFTER_START,)

    def schedule(self) -> Schedule | None:
        """The schedule of the repeats. Raises `ScheduleError`, which names the field."""
        if self.repeat is None:
            return None
        field = "timeZone"
        try:
            zone, field = zone_named(self.repeat.time_zone), "schedule"
            return Schedule.of(self.repeat.schedule, zone, self.end.astimezone(zone) - self.start.astimezone(zone))
        except ScheduleError as error:
            raise ScheduleError(f"spec.repeat.{field}: {error}") from None
        except OverflowError:
            raise ScheduleError("spec.end: is too far from spec.start to repeat") from None

    def faults(self) -> Iterator[str]:
        """What the schema lets through, but cannot be read. Each names the field."""
        for resource, amount in self.resources.items():
            if fault := amount_fault(amount):
                yield f"spec.resources[{resource}]: {fault}"
        try:
            self.schedule()
        except ScheduleError as error:
            yield str(error)

    def occurrences(self, after: float) -> Iterator[Span]:
        """The occurrences that end later than `after`, in order and without overlap. Raises `ScheduleError`."""
        first, schedule = Span(self.start.timestamp(), self.end.timestamp()), self.schedule()
        if first.end > after:
            yield first
        if schedule and self.repeat:
            until = self.repeat.until.timestamp() if self.repeat.until else math.inf
            for start, end in schedule.spans(max(after, first.end), first.start, until):
                yield Span(max(start, first.end), end)


class ReservationStatus(Wire, frozen=True):
    """Written by the controller."""

    conditions: Annotated[
        Conditions, Doc("Ready says whether it holds quota, and Overbooked that it gets less than it asks for.")
    ] = ()
    phase: Annotated[Phase | None, Doc("Whether an occurrence is to come, is under way, or none is left.")] = None
    start: Annotated[datetime | None, Doc("Of the occurrence that is active, or else next.")] = None
    end: Annotated[datetime | None, Doc("The end of that occurrence.")] = None
    victims: Annotated[
        tuple[NamespacedName, ...],
        Doc(f"The Workloads that are in its way, and will be evicted. At most {MAX_VICTIMS}.", max=MAX_VICTIMS),
    ] = ()
    victim_count: Annotated[Count, Doc("How many there are in all.")] = 0


class Reservation(Object, frozen=True, kw_only=True):
    """Quota that is set aside for a span of time, for an owner or for maintenance."""

    resource: ClassVar[Resource] = Resource(OUR_GROUP, VERSION, "Reservation", "reservations", False)
    listing: ClassVar[Listing] = Listing(
        ("resv",),
        (
            Column("Phase", ".status.phase"),
            Column("Start", ".status.start"),
            Column("End", ".status.end"),
            Column("Victims", ".status.victimCount", "integer"),
            Column("Reason", ".status.conditions[?(@.type=='Ready')].reason"),
            Column("Overbooked", ".status.conditions[?(@.type=='Overbooked')].status"),
            AGE,
        ),
    )
    spec: ReservationSpec
    status: ReservationStatus = ReservationStatus()

    @property
    def created(self) -> float:
        """When it was made. One that is not stored yet comes after all that are."""
        return self.metadata.creation_timestamp.timestamp() if self.metadata.creation_timestamp else math.inf
