"""The Workloads that Reservations will evict, for their status."""

from collections.abc import Mapping

from pykueue.scheduler.calendar.accounts import Charge, SlotAccounts
from pykueue.scheduler.calendar.quotas import Applying, QuotaSchedule
from pykueue.scheduler.calendar.timetable import Slot
from pykueue.scheduler.journal import Paused, trial
from pykueue.scheduler.quota import QuotaNode


def forecast(
    quotas: QuotaSchedule, slots: list[Slot], charges: list[Charge], now: float, victims: dict[str, list[str]]
) -> Paused[None]:
    """Add to `victims`, by Reservation, the keys of the Workloads that are in its way if all run to their limits."""
    charges = sorted(charges, key=lambda each: -each.workload.ends_by)
    plain: dict[Applying, dict[QuotaNode, QuotaNode]] = {}
    cleared = set()

    def drop(charge: Charge) -> None:
        for nodes in plain.values():
            nodes[charge.queue].book(charge.workload.usage, -1)

    for slot in slots:
        while charges and slot.start > now and charges[-1].workload.ends_by <= slot.start:
            drop(charges.pop())
        if not charges:
            break
        if slot.overrides not in plain:
            nodes = plain[slot.overrides] = quotas.accounts(slot.overrides)
            for charge in charges:
                nodes[charge.queue].book(charge.workload.usage)
        alike = slot.overrides, *((h.occurrence.holder, h.closes, *h.amounts.items()) for h in slot.holds)
        if alike not in cleared and not _has_room_for(slot, plain[slot.overrides]):
            cleared.add(alike)
            found = SlotAccounts(slot, quotas, charges).victims(charges)
            for charge, why in found:
                victims.setdefault(why.rule.name, []).append(charge.workload.key)
                drop(charge)
            gone = {charge.workload.key for charge, _ in found}
            charges = [each for each in charges if each.workload.key not in gone]
        yield ()


def _has_room_for(slot: Slot, nodes: Mapping[QuotaNode, QuotaNode]) -> bool:
    """Whether all that a slot holds is free, even if no owner used any of it."""
    with trial() as journal:
        for occurrence, amounts, closes, *_ in slot.holds:
            if closes or not nodes[occurrence.holder.node].has_room(amounts):
                return False
            journal.book(nodes[occurrence.holder.node], amounts)
    return True
