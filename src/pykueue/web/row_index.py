"""All rows, kept in order and counted as they change, so that no request has to sort them. Pure."""

from bisect import bisect_left, insort
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import chain
from typing import Any, Literal, NamedTuple

import msgspec

from pykueue.api import state
from pykueue.api.reasons import SCHEDULER_REASONS, WaitReason
from pykueue.api.workload import Workload
from pykueue.jobs.templates import dig
from pykueue.queueing.preconditions import is_blocked
from pykueue.web.rows import Row, State, Why

Order = Literal["created", "since", "priority", "name"]

MAX_REMEMBERED = 10_000
"""Deleted Workloads whose names are kept, for the histories that mention them."""
_ORDERS: dict[Order, Callable[[Row], Any]] = {
    "created": lambda row: (row.created, row.key),
    "since": lambda row: (row.since, row.key),
    "priority": lambda row: (-row.summary.priority, row.created, row.key),
    "name": lambda row: (row.title, row.key),
}


class Line(NamedTuple):
    """Where the Workloads of a LocalQueue wait."""

    cluster_queue: str = ""
    strict: bool = False


class Named(NamedTuple):
    namespace: str
    job: str


class RowIndex:
    """Owns the rows, their orders and counts, and the reason of each waiting Workload whose status gives none.

    The scheduler writes a reason only on a Workload that it tries, and does not try those like one that has failed.
    """

    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.ended: dict[str, Row] = {}
        """By UID, the Jobs that have ended and whose Workload is gone. No list or count of Workloads has them."""
        self.counts: dict[str, Counter[State]] = {}
        """By scope."""
        self.waiting = Counter[str]()
        """By the key of the LocalQueue."""
        self.blocked = Counter[str]()
        """Those of them that are in no line."""
        self.owners = Counter[str]()
        """The UIDs of the jobs that have a Workload."""
        self._names: dict[str, Named] = {}
        self._gone: OrderedDict[str, Named] = OrderedDict()
        self._orders: dict[Order, defaultdict[str, list[Row]]] = {}
        """By scope. Under "" are all."""
        self._lines: dict[str, Line] = {}
        self._told: defaultdict[bytes, dict[str, Why]] = defaultdict(dict)
        self._untold: defaultdict[bytes, set[str]] = defaultdict(set)
        self._shapes: dict[str, bytes] = {}

    def in_order(self, order: Order, scopes: Collection[str] | None = None) -> list[Row]:
        """The rows of some scopes, or all, ascending. The list may be the index's own."""
        if (by_scope := self._orders.get(order)) is None:
            by_scope = self._orders[order] = defaultdict(list, {"": sorted(self.rows.values(), key=_ORDERS[order])})
            for row in by_scope[""]:
                by_scope[row.scope].append(row)
        if scopes is None:
            return by_scope[""]
        parts = [by_scope[scope] for scope in scopes if scope in self.counts]
        if len(parts) == 1:
            return parts[0]
        if 4 * sum(map(len, parts)) < len(self.rows):  # for more, picking is cheaper than merging
            return sorted(chain(*parts), key=_ORDERS[order])
        return [row for row in by_scope[""] if row.scope in scopes]

    def named(self, uid: str) -> Named | None:
        return self._names.get(uid) or self._gone.get(uid)

    def workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        keys = {each.metadata.key for each in (old, new) if each}
        shape = _shape(new) if new and _depends_on_shape(new) else b""
        before = {each: self._lent(each) for each in (shape, *(self._shapes.get(key, b"") for key in keys)) if each}
        if old is not None:
            self._forget(old, for_good=new is None)
        if new is not None:
            self._learn(new, shape)
        for each, lent in before.items():
            if self._lent(each) != lent:
                self._renew(self._untold.get(each, ()))

    def set_lines(self, lines: dict[str, Line]) -> None:
        """Take in where each LocalQueue leads."""
        old, self._lines = self._lines, lines
        if changed := {key for key in old.keys() | lines.keys() if old.get(key) != lines.get(key)}:
            queued = (row for row in self.rows.values() if row.state != "NotQueued")
            self._renew([row.key for row in queued if state.local_queue_key(row.workload) in changed])

    def put(self, row: Row) -> None:
        self.drop(row.key)
        self.rows[row.key] = row
        self.counts.setdefault(row.scope, Counter())[row.state] += 1
        self._count(row, 1)
        for order, by_scope in self._orders.items():
            for rows in (by_scope[""], by_scope[row.scope]):
                insort(rows, row, key=_ORDERS[order])

    def drop(self, key: str) -> None:
        if (row := self.rows.pop(key, None)) is None:
            return
        self.counts[row.scope][row.state] -= 1
        if not self.counts[row.scope].total():
            del self.counts[row.scope]
        self._count(row, -1)
        for order, by_scope in self._orders.items():
            for rows in (by_scope[""], by_scope[row.scope]):
                del rows[bisect_left(rows, _ORDERS[order](row), key=_ORDERS[order])]
            if not by_scope[row.scope]:
                del by_scope[row.scope]

    def _count(self, row: Row, by: int) -> None:
        if row.state == "Waiting":
            _add(self.waiting, queue := state.local_queue_key(row.workload), by)
            _add(self.blocked, queue, by * is_blocked(row.workload))

    def _learn(self, workload: Workload, shape: bytes) -> None:
        meta = workload.metadata
        if shape:
            self._shapes[meta.key] = shape
            if told := state.fails(workload, state.QUOTA_RESERVED):
                self._told[shape][meta.key] = Why(told.reason, told.message)
            else:
                self._untold[shape].add(meta.key)
        self.put(row := self._row(workload))
        self.owners.update(owner.uid for owner in meta.owner_references)
        self._names[meta.uid] = Named(meta.namespace, f"{row.kind.lower()}/{row.title}")

    def _forget(self, workload: Workload, *, for_good: bool) -> None:
        meta = workload.metadata
        self.drop(meta.key)
        for owner in meta.owner_references:
            _add(self.owners, owner.uid, -1)
        if shape := self._shapes.pop(meta.key, b""):
            self._told[shape].pop(meta.key, None)
            self._untold[shape].discard(meta.key)
            if not (self._told[shape] or self._untold[shape]):
                del self._told[shape], self._untold[shape]
        if (name := self._names.pop(meta.uid, None)) and for_good:
            self._gone[meta.uid] = name
            if len(self._gone) > MAX_REMEMBERED:
                self._gone.popitem(last=False)

    def _renew(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.put(self._row(self.rows[key].workload))

    def _row(self, workload: Workload) -> Row:
        key, line = workload.metadata.key, self._lines.get(state.local_queue_key(workload), Line())
        shape, queue = self._shapes.get(key, b""), line.cluster_queue
        if not (queue and key in self._untold.get(shape, ())):
            return Row.of(workload, queue)
        if line.strict:
            usual = Why(WaitReason.BEHIND_IN_LINE.value, f"It waits for those ahead of it in ClusterQueue {queue}")
        else:
            usual = Why(WaitReason.WAITING_FOR_QUOTA.value, WaitReason.WAITING_FOR_QUOTA.traits.headline.format(queue))
        return Row.of(workload, queue, self._lent(shape) or usual)

    def _lent(self, shape: bytes) -> Why | None:
        return next(iter(self._told.get(shape, {}).values()), None)


def _depends_on_shape(workload: Workload) -> bool:
    """Whether a Workload waits with no reason, or with one that also holds for the Workloads like it."""
    if state.phase(workload) != "Pending" or not workload.spec.active:
        return False
    shown = state.waiting_reason(workload)
    reason = SCHEDULER_REASONS.get(shown)
    return not shown or (reason is not None and (reason.traits.permanent or reason.traits.policy))


def _shape(workload: Workload) -> bytes:
    """A value that is equal for Workloads which the scheduler cannot tell apart."""
    spec, pod_sets = workload.spec, []
    for pod_set in spec.pod_sets:
        containers = dig(pod_set.template, "spec", "containers")
        needs = [dig(each, "resources") or None for each in containers] if isinstance(containers, list) else None
        places = [dig(pod_set.template, "spec", name) or None for name in ("nodeSelector", "tolerations", "affinity")]
        pod_sets.append((pod_set.count, pod_set.topology_request, needs, places))
    owner = state.local_queue_key(workload), state.submitter(workload.metadata)
    return msgspec.json.encode((owner, spec.priority, spec.maximum_execution_time_seconds, pod_sets), order="sorted")


def _add(counter: Counter[str], key: str, amount: int) -> None:
    counter[key] += amount
    if not counter[key]:
        del counter[key]
