"""Reservations for programs: the manifest of one, and their occurrences in a window of time. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile
from typing import NamedTuple, TypedDict

import msgspec

from pykueue.api import conditions
from pykueue.api.clock import as_datetime, as_text
from pykueue.api.crds import schema_of
from pykueue.api.meta import Json
from pykueue.api.openapi import admit
from pykueue.api.reservations import OVERBOOKED, READY, Owner, Reservation, ReservationSpec
from pykueue.api.schedule import Span
from pykueue.api.validation import Violation
from pykueue.client.objects import BadArgument

MOST_OCCURRENCES = 1000
"""Of one Reservation in one list."""


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One time at which a Reservation holds quota."""

    reservation: str
    start: datetime
    end: datetime
    cluster_queue: str
    cohort: str
    flavor: str
    resources: Mapping[str, str]
    """Empty if it takes everything."""
    local_queue: str
    """The owner's, as `namespace/name`. Maintenance has neither this nor `users`."""
    users: Sequence[str]
    problem: str
    """Why the Reservation is not ready, or is overbooked."""


def occurrences(reservations: Iterable[Reservation], start: datetime, end: datetime) -> list[Occurrence]:
    """The occurrences that overlap a window, by their start."""
    found, until = [], end.timestamp()
    for each in (each for each in reservations if not any(each.spec.faults())):
        spans = takewhile(lambda span: span.start < until, each.spec.occurrences(start.timestamp()))
        found += [_occurrence(each, span) for span in islice(spans, MOST_OCCURRENCES)]
    return sorted(found, key=lambda each: (each.start, each.reservation))


def _occurrence(reservation: Reservation, span: Span) -> Occurrence:
    spec, owner = reservation.spec, reservation.spec.for_ or Owner()
    return Occurrence(
        reservation.metadata.name,
        as_datetime(span.start),
        as_datetime(span.end),
        spec.from_.cluster_queue,
        spec.from_.cohort,
        spec.flavor,
        {name: str(amount) for name, amount in spec.resources.items()},
        owner.local_queue.key if owner.local_queue else "",
        owner.users,
        fault_of(reservation).message,
    )


class Fault(NamedTuple):
    reason: str = ""
    message: str = ""


def fault_of(reservation: Reservation) -> Fault:
    """What the conditions say is wrong with a Reservation, if anything."""
    for type, wrong in ((READY, "False"), (OVERBOOKED, "True")):
        if (found := conditions.find(reservation.status.conditions, type)) and found.status == wrong:
            return Fault(found.reason if type == READY else type, found.message)
    return Fault()


class ReservationOptions(TypedDict, total=False):
    """What `reserve` takes besides the name and the times."""

    cluster_queue: str
    """Whose quota. Without this and `cohort`, that behind `local_queue`."""
    cohort: str
    flavor: str
    resources: Mapping[str, int | str]
    local_queue: str
    """The owner, as `name` or `namespace/name`."""
    users: Sequence[str]
    repeat: str
    """A cron schedule."""
    time_zone: str
    until: datetime | None


def reservation(name: str, start: datetime, end: datetime, namespace: str, options: ReservationOptions) -> Json:
    """The manifest of a Reservation. Raises `BadArgument` for what the cluster would refuse or could not use."""
    if unknown := options.keys() - ReservationOptions.__optional_keys__:
        raise BadArgument(f"there is no option {min(unknown)}")
    get, until = options.get, options.get("until")
    given, _, queue = options.get("local_queue", "").rpartition("/")
    owner = _given(
        localQueue=queue and {"namespace": given or namespace, "name": queue}, users=list(options.get("users", ()))
    )
    spec: Json = {"from": _given(clusterQueue=get("cluster_queue"), cohort=get("cohort"))}
    spec |= {"start": as_text(start.timestamp()), "end": as_text(end.timestamp())}
    spec |= _given(flavor=get("flavor"), resources=dict(options.get("resources", {})), **{"for": owner})
    if repeat := _given(schedule=get("repeat"), timeZone=get("time_zone"), until=until and as_text(until.timestamp())):
        spec["repeat"] = repeat
    violations: list[Violation] = []
    admit(spec, schema_of(ReservationSpec), "spec", violations)
    if faults := [*map(str, violations)] or [*msgspec.convert(spec, ReservationSpec).faults()]:
        raise BadArgument("; ".join(faults))
    return {
        "apiVersion": Reservation.resource.api_version,
        "kind": "Reservation",
        "metadata": {"name": name},
        "spec": spec,
    }


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
