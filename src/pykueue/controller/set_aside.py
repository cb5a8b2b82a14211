"""The objects on which the scheduler has raised an exception, and what has to wait because of each."""

import logging
from typing import Any, NamedTuple

from pykueue.api import state
from pykueue.api.quantity import QuantityError
from pykueue.api.queues import checks_of, flavors_of
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.signals import Signal
from pykueue.kube import Store

log = logging.getLogger(__name__)

REDUCED, LEFT_OUT = 1, 2
"""Levels. The scheduler gets only as much of the object as keeps quota charged or, if that fails too, nothing."""


class _Failure(NamedTuple):
    version: object
    level: int
    message: str


class SetAside:
    """Owns the list of objects that are kept from the scheduler until they are edited. A restart empties it."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._failures: dict[tuple[Store[Any], str], _Failure] = {}
        self.changed = Signal[Store[Any], str]()
        """An object was set aside, or is to be tried again."""

    def __bool__(self) -> bool:
        return bool(self._failures)

    def add(self, store: Store[Any], key: str, error: BaseException) -> bool:
        """Raise an object's level. Returns False if there is no such object, or it is left out already."""
        kind, obj, level = store.resource.kind, store.get(key), self.level(store, key) + 1
        bad_input = isinstance(error, QuantityError)
        subject, trace = {"kind": kind, "key": key}, None if bad_input else error
        if obj is None or level > LEFT_OUT:
            log.error("the scheduler failed, and is rebuilt: %s", error, exc_info=trace)
            return False
        log.warning("set aside until it is edited: %s", error, extra=subject, exc_info=trace)
        # The text of an arbitrary exception may name objects of other namespaces.
        cause = str(error) if bad_input else f"{type(error).__name__}; see the controller's log"
        name = "a Workload" if kind == "Workload" else f"{kind} {obj.metadata.name}"
        self._failures[store, key] = _Failure(_version(obj), level, f"the scheduler failed on {name} ({cause})")
        self.changed.emit(store, key)
        return True

    def lift_if_edited(self, store: Store[Any], key: str) -> None:
        if (failure := self._failures.get((store, key))) and failure.version != _version(store.get(key)):
            del self._failures[store, key]
            self.changed.emit(store, key)

    def level(self, store: Store[Any], key: str) -> int:
        """0 for an object that is not set aside."""
        return failure.level if (failure := self._failures.get((store, key))) else 0

    def why(self, store: Store[Any], key: str) -> str:
        failure = self._failures.get((store, key))
        return f"{failure.message}, which is set aside until it is edited" if failure else ""

    def of_workload(self, workload: Workload) -> str:
        """Why a Workload is set aside, or "". A waiting one is set aside with its LocalQueue or policy too."""
        if not self:
            return ""
        if own := self.why(self._caches.workloads, workload.metadata.key):
            return own.replace("a Workload", "this Workload", 1)
        return "" if state.is_charged(workload) else self.of_local_queue(state.local_queue_key(workload))

    def of_local_queue(self, key: str) -> str:
        return self.why(self._caches.local_queues, key) or self.why(self._caches.local_policies, key)

    def of_cluster_queue(self, name: str) -> str:
        """Why a ClusterQueue must admit nothing, or "". Otherwise a limit or a charge would lapse."""
        caches = self._caches
        if not self or (queue := caches.cluster_queues.get(name)) is None:
            return ""
        parts: list[tuple[Store[Any], str]] = [(caches.cluster_queues, name), (caches.cluster_policies, name)]
        parts += [(caches.flavors, each) for each in flavors_of(queue.spec)]
        parts += [(caches.checks, each) for each in checks_of(queue.spec)]
        parts += [each for each in self._failures if self._uncounted_tree(*each) & self._ancestry(name)]
        return next(filter(None, (self.why(*each) for each in parts)), "")

    def _uncounted_tree(self, store: Store[Any], key: str) -> set[tuple[str, str]]:
        """The ancestry of an object without which the accounts of its cohort tree are wrong. Empty for any other."""
        if store is self._caches.cohorts:
            return self._cohorts_from(key)
        if self.level(store, key) < LEFT_OUT:
            return set()
        if isinstance(obj := store.get(key), Workload) and state.is_charged(obj) and obj.status.admission:
            return self._ancestry(obj.status.admission.cluster_queue)
        return self._ancestry(key) if store is self._caches.cluster_queues else set()

    def _ancestry(self, cluster_queue: str) -> set[tuple[str, str]]:
        queue = self._caches.cluster_queues.get(cluster_queue)
        return {("ClusterQueue", cluster_queue)} | self._cohorts_from(queue.spec.cohort_name if queue else "")

    def _cohorts_from(self, name: str) -> set[tuple[str, str]]:
        found: set[tuple[str, str]] = set()
        while name and ("Cohort", name) not in found:
            found.add(("Cohort", name))
            name = cohort.spec.parent_name if (cohort := self._caches.cohorts.get(name)) else ""
        return found


def _version(obj: Any) -> object:
    """A value that changes with any edit, and when a Workload gains or loses quota."""
    if obj is None:
        return None
    meta = obj.metadata
    return meta.uid, meta.generation, meta.labels, meta.annotations, isinstance(obj, Workload) and state.is_charged(obj)
