"""Reservations, and quota that follows the clock and the nodes.

A `Timetable` cuts the future into slots in which neither the Reservations nor the quotas change. A `SlotAccounts` is a
copy of a tree's accounts as they will be in one slot, with the reserved quota that is idle booked as used. A Workload
may start only if it has room in each slot that it would run into. `Calendar` keeps copies for the few slots that bind.
"""

from pykueue.scheduler.calendar.calendar import NOBODY, Calendar, HeldByReservation, InTheWay, Low
from pykueue.scheduler.calendar.quotas import Override, QuotaSchedule, overrides_of
from pykueue.scheduler.calendar.rules import ReservationRule
from pykueue.scheduler.calendar.timetable import ReservationProblem

__all__ = [
    "NOBODY",
    "Calendar",
    "HeldByReservation",
    "InTheWay",
    "Low",
    "Override",
    "QuotaSchedule",
    "ReservationProblem",
    "ReservationRule",
    "overrides_of",
]
