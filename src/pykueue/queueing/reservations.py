"""The status of a Reservation, from what the scheduler makes of it."""

from collections.abc import Sequence

from msgspec.structs import replace

from pykueue.api import conditions
from pykueue.api.clock import as_datetime
from pykueue.api.reservations import (
    MAX_VICTIMS,
    OVERBOOKED,
    READY,
    NamespacedName,
    Phase,
    Reservation,
    ReservationSpec,
    ReservationStatus,
)
from pykueue.api.schedule import Span
from pykueue.queueing.registry import Objects
from pykueue.scheduler import ReservationProblem, Scheduler


def problem_of(name: str, spec: ReservationSpec, scheduler: Scheduler, objects: Objects) -> ReservationProblem | None:
    """Why a Reservation that the scheduler has been given holds nothing, or holds quota that nobody can use."""
    if fault := "; ".join(spec.faults()):
        return ReservationProblem("Invalid", f"It holds nothing: {fault}")
    if (calendar := scheduler.hierarchy.calendar_of(spec.from_)) is None:
        reason = "CohortNotFound" if spec.from_.cohort else "ClusterQueueNotFound"
        return ReservationProblem(reason, f"It holds nothing: {spec.from_} does not exist")
    if problem := calendar.timetable.problems.get(name):
        return ReservationProblem(problem.reason, f"It holds nothing: {problem.message}")
    if spec.for_ is None or (owner := spec.for_.local_queue) is None:
        return None
    if (local := objects.local_queues.get(owner.key)) is None:
        return ReservationProblem(
            "LocalQueueNotFound", f"It holds quota for LocalQueue {owner.key}, which does not exist"
        )
    if scheduler.calendar(local.spec.cluster_queue) is not calendar:
        target = f"whose ClusterQueue {local.spec.cluster_queue} cannot use the quota of {spec.from_}"
        return ReservationProblem("LocalQueueOutsideCohort", f"It holds quota for LocalQueue {owner.key}, {target}")
    return None


def status_of(
    reservation: Reservation,
    occurrence: Span | None,
    problem: ReservationProblem | None,
    overbooking: ReservationProblem | None,
    victims: Sequence[str],
    now: float,
) -> ReservationStatus:
    """`occurrence` is the one that is active or next, and `victims` are the keys of Workloads."""
    listed, generation = reservation.status.conditions, reservation.metadata.generation
    for type, status, (reason, message) in (
        (READY, problem is None, problem or ("Ready", f"It holds quota of {reservation.spec.from_}")),
        (OVERBOOKED, overbooking is not None, overbooking or ("Fits", "No other Reservation takes what it asks for")),
    ):
        listed = conditions.put(listed, type, status, reason, message, now=as_datetime(now), generation=generation)
    phase: Phase = "Ended" if occurrence is None else "Active" if occurrence.start <= now else "Upcoming"
    start, end = map(as_datetime, occurrence) if occurrence else (None, None)
    return ReservationStatus(
        tuple(replace(each, observed_generation=generation) for each in listed),
        None if problem and problem.reason == "Invalid" else phase,
        start,
        end,
        tuple(NamespacedName(*key.split("/", 1)) for key in sorted(victims)[:MAX_VICTIMS]),
        len(victims),
    )
