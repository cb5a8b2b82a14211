"""When the Workloads in the way of a Reservation get notice, shrink or are evicted."""

import math
from collections.abc import Callable

from pykueue.api import state
from pykueue.scheduler.calendar import Calendar, InTheWay
from pykueue.scheduler.decisions import Displace, GiveNotice, Shrink
from pykueue.scheduler.queue.cluster_queue import Tree
from pykueue.scheduler.records import HOUR, Reserved

LONGEST_GRACE = HOUR
"""No Workload is stopped earlier than this before its quota is needed."""
LISTED_FOR = 300
"""A Reservation stops nobody ahead of time while it is younger, so that its status can be read and a mistake undone."""


def displace(
    tree: Tree, calendar: Calendar, running: Callable[[str], Reserved], now: float
) -> list[Displace | Shrink | GiveNotice]:
    """The decisions that are due. Notes in the tree who has a Reservation's notice, and when more could be due."""

    def may_shrink(workload: Reserved) -> bool:
        return tree.by_name[workload.cluster_queue].policy.preemption.shrink_elastic_jobs

    lead = min(calendar.longest_grace, LONGEST_GRACE) + tree.longest_notice
    decisions: list[Displace | Shrink | GiveNotice] = []
    times, tree.notified = [calendar.next_start(now + lead) - lead if lead else math.inf], set()
    for victim in calendar.in_the_way(running, may_shrink, now, now + lead):
        workload, name, stops_at = victim.workload, victim.rule.name, _stops_at(victim)
        notice = tree.by_name[workload.cluster_queue].policy.preemption.notice_seconds
        if now >= stops_at and victim.keeps is None:
            decisions.append(Displace(workload.key, state.RESERVATION, f"It made way for Reservation {name}"))
        elif now >= stops_at and victim.keeps is not None:
            decisions.append(Shrink(workload.key, name, None, victim.keeps))
        elif notice and victim.keeps is None and workload.admitted:
            times += [stops_at - notice, stops_at]
            if now >= stops_at - notice and workload.notice_until > stops_at // 1:
                decisions.append(GiveNotice(workload.key, name, None, stops_at // 1))
            if now >= stops_at - notice and workload.notice_until >= stops_at // 1:  # an earlier one is a preemptor's
                tree.notified.add(workload.key)
        else:
            times.append(stops_at)
    tree.next_displacement = min((each for each in times if each > now), default=math.inf)
    return decisions


def _stops_at(victim: InTheWay) -> float:
    """A grace period before its quota is needed, so that its pods are gone by then."""
    early = victim.needed_at - min(victim.workload.grace, LONGEST_GRACE)
    return min(victim.needed_at, max(early, victim.rule.created + LISTED_FOR))
