"""The accounts of a tree as they will be, if every Workload runs to its time limit and every reservation is kept."""

from __future__ import annotations

import math
from collections.abc import Collection, Generator, Iterable, Mapping
from contextlib import closing
from operator import itemgetter

from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.reservations import Reservation, Slack
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Shape, least_needs

_Change = tuple[float, ClusterQueueState, Usage, int]
_TIME = itemgetter(0)


class Timeline:
    def __init__(self, queues: Iterable[ClusterQueueState], now: float) -> None:
        self.now = now
        self._ends: list[_Change] = [
            (now if workload.evicted else workload.ends_by, queue, workload.usage, -1)
            for queue in queues
            for workload in queue.running.values()
        ]
        self._ends.sort(key=_TIME)

    def moments(self, reservations: Mapping[ClusterQueueState, Reservation]) -> Generator[float, None, None]:
        """Each time at which the accounts change, with them set to it. Close it to have them back as they are."""
        changes = self._ends
        if reservations:
            starts = [(each.start, queue, each.usage, 1) for queue, each in reservations.items()]
            ends = [(each.end, queue, each.usage, -1) for queue, each in reservations.items()]
            changes = sorted(changes + starts + ends, key=_TIME)
        at, made = self.now, 0
        try:
            for time, queue, usage, sign in changes:
                if time > at:
                    yield at
                    at = time
                queue.book(usage, sign)
                made += 1
            yield at
        finally:
            for _, queue, usage, sign in changes[:made]:
                queue.book(usage, -sign)

    def slack(
        self, reservations: Mapping[ClusterQueueState, Reservation], queues: Collection[ClusterQueueState]
    ) -> dict[ClusterQueueState, list[Slack]]:
        found: dict[ClusterQueueState, list[Slack]] = {queue: [] for queue in queues}
        ahead = sorted((each for each in reservations.values() if each.start < math.inf), key=lambda each: -each.start)
        if not ahead:
            return found
        with closing(self.moments(reservations)) as moments:
            for at in moments:
                while ahead and ahead[-1].start <= at:
                    reservation = ahead.pop()
                    pairs = [pair for pair, amount in reservation.usage.items() if amount]
                    for queue in queues:
                        amounts = {pair: max(0, queue.accounts[pair].free()) for pair in pairs if pair in queue.limits}
                        found[queue].append(Slack(reservation, amounts))
                if not ahead:
                    break
        return found


def room_in(queue: ClusterQueueState, ceiling: Usage | None = None) -> dict[str, int]:
    """What is free of each resource, in all flavors together."""
    room: dict[str, int] = {}
    for pair in queue.limits:
        free = queue.accounts[pair].free()
        if ceiling and pair in ceiling:
            free = min(free, ceiling[pair])
        room[pair.resource] = room.get(pair.resource, 0) + max(0, free)
    return room


def could_fit(shape: Shape, room: Mapping[str, int]) -> bool:
    """False rules it out, for a fraction of the cost of an attempt."""
    needs = least_needs(shape)
    for resource, free in room.items():
        if needs.get(resource, 0) > free:
            return bool(shape.replaces)
    return True
