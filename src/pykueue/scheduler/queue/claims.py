"""Why evictions cannot loop."""

from collections.abc import Container, Mapping
from typing import Self

from pykueue.scheduler.quota import FlavorResource
from pykueue.scheduler.records import Reserved


class Claims:
    """The preemptors' claims in one tree, and its memory of evictions.

    A preemptor has a claim until it is admitted or gives up, and no preempted Workload gets a turn ahead of it. Nor
    does it evict a victim from the same flavors twice, until something other than preemption changes the tree.
    """

    def __init__(self) -> None:
        self._claimants: dict[str, str] = {}
        self._sticky: dict[str, str] = {}
        self._evictions: dict[str, frozenset[tuple[str, frozenset[FlavorResource]]]] = {}
        self._has_lost_a_victim = False

    @property
    def claimants(self) -> Mapping[str, str]:
        """By ClusterQueue, the key of the Workload that waits for what its victims free."""
        return self._claimants

    @property
    def sticky(self) -> Mapping[str, str]:
        """By ClusterQueue, the last preemptor. Under BestEffortFIFO it stays in front until it leaves the queue."""
        return self._sticky

    @property
    def has_lost_a_victim(self) -> bool:
        """Whether an evicted Workload has released its quota since the last wake-up."""
        return self._has_lost_a_victim

    def claim(self, queue: str, key: str, *, sticks: bool) -> None:
        self._set(queue, key, key if sticks else "")

    def release(self, queue: str, key: str, *, leaves: bool = False) -> None:
        """End the claim of a Workload that gives up or leaves the queue, if it has one."""
        if self._claimants.get(queue) == key:
            del self._claimants[queue]
        if leaves and self._sticky.get(queue) == key:
            del self._sticky[queue]

    def take_over(self, other: Self, queue: str, waiting: Container[str]) -> None:
        """Copy one ClusterQueue's claim from another tree, as far as its Workloads are among `waiting`."""
        keys = other._claimants.get(queue, ""), other._sticky.get(queue, "")
        self._set(queue, *(key if key in waiting else "" for key in keys))

    def note_eviction(self, preemptor_uid: str, victim: Reserved) -> None:
        past = self._evictions.get(preemptor_uid, frozenset())
        self._evictions[preemptor_uid] = past | {(victim.uid, frozenset(victim.usage))}

    def without_repeats(self, preemptor_uid: str, candidates: list[Reserved]) -> list[Reserved]:
        """The candidates that are leaving anyway, or that this preemptor has not evicted from their flavors before."""
        past = self._evictions.get(preemptor_uid)
        return [w for w in candidates if w.evicted or (w.uid, frozenset(w.usage)) not in past] if past else candidates

    def copy_evictions(self, other: Self) -> None:
        self._evictions = other._evictions.copy()

    def forget_evictions(self) -> None:
        self._evictions.clear()

    def note_victim_gone(self) -> None:
        self._has_lost_a_victim = True

    def note_wake(self) -> None:
        self._has_lost_a_victim = False

    def _set(self, queue: str, *keys: str) -> None:
        for by_queue, key in zip((self._claimants, self._sticky), keys, strict=True):
            if key:
                by_queue[queue] = key
            else:
                by_queue.pop(queue, None)
