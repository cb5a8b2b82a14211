"""The explanation of a Workload that is in line, from trials on its `WhatIf`. It reads nothing that changes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from pykueue.api.clock import as_datetime
from pykueue.api.explanation import Allowance, Explanation, FlavorFit, Need, Position, Remedy
from pykueue.api.quantity import format_clamped
from pykueue.explain.allowance import budgets_of
from pykueue.explain.edits import JobEditor
from pykueue.explain.estimates import Estimate, Starts, Unknown
from pykueue.explain.heuristics import obstacles
from pykueue.explain.moves import Moves
from pykueue.explain.redaction import MAX_PEERS, Viewer
from pykueue.explain.remedies import Adviser, counted
from pykueue.explain.search import find_fixes
from pykueue.explain.what_if import Trial, WhatIf, queue_of
from pykueue.queueing import messages
from pykueue.scheduler import FlavorResource, Pending, Reserved, Wait, WaitReason
from pykueue.scheduler.budgets import NotCovered
from pykueue.scheduler.decisions import Mismatch, Shortage
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.quota import QuotaNode
from pykueue.scheduler.topology import Unplaced


@dataclass(frozen=True, slots=True)
class Case:
    """The question why one queued Workload waits, with private copies of all that the answer needs."""

    what_if: WhatIf
    editor: JobEditor
    viewer: Viewer
    classes: Mapping[int, str]
    moves: Moves
    """For other LocalQueues of its namespace that seem to have room."""
    unready: Sequence[Reserved]
    """The Workloads whose pods must be ready before anything more is admitted."""
    forecast: Generator[tuple[()], None, Estimate]

    def explain(self, known: Explanation) -> Explanation:
        what_if = self.what_if
        known = placed_in_line(known, what_if.line, what_if.workload, self.viewer)
        if not (queue := queue_of(what_if.scheduler, what_if.workload)).topology.is_complete:
            summary = f"The nodes of ClusterQueue {queue.name} are not known yet"
            remedy = Remedy("If this lasts, let pykueue list and watch nodes and pods", "Administrator")
            return replace(known, reason=WaitReason.TOPOLOGY_UNKNOWN.value, summary=summary, remedies=(remedy,))
        today = what_if.run()
        if today.admitted:
            return self._about_to_start(known, today)
        reason, summary = self._blocker(today)
        known = self._with_estimate(known)
        if isinstance(today.hold, NotCovered):
            workload = what_if.workload
            budgets = budgets_of(what_if.scheduler, queue, workload.local_queue, workload.user)
            known = replace(known, allowance=Allowance(workload.user, budgets=budgets))
        shortages = [each for each in today.assignment.obstacles if isinstance(each, Shortage)]
        holders, pairs = _holders(today, shortages)
        adviser = Adviser(what_if, self.editor, self.viewer)
        return replace(
            known,
            reason=reason.value,
            summary=summary,
            flavors=tuple(_flavors(today)),
            holders=tuple(self.viewer.peer(each, pairs) for each in holders[:MAX_PEERS]),
            holder_count=len(holders),
            remedies=(*self.moves.admitting()[:1], *map(adviser.remedy, find_fixes(what_if, today, self.classes))),
        )

    def _with_estimate(self, known: Explanation) -> Explanation:
        try:
            while True:
                next(self.forecast)
                self.what_if.pace.pause()
        except StopIteration as end:
            found: Estimate = end.value
        if isinstance(found, Starts):
            return replace(known, estimated_start=as_datetime(found.at), estimate_basis=found.assumptions)
        return replace(
            known, estimate_basis=(found.reason if isinstance(found, Unknown) else "It cannot start as it is",)
        )

    def _blocker(self, today: Trial) -> tuple[WaitReason, str]:
        """The reason to report, and its sentence. A permanent reason goes before any other."""
        queue, assignment, wait = today.queue, today.assignment, today.wait
        reason = assignment.failure or WaitReason.WAITING_FOR_QUOTA
        tried = Wait(today.workload.key, queue.name, reason, tuple(assignment.obstacles))
        if messages.real_reason(tried).traits.permanent:
            wait = tried
        elif today.hold is not None:
            wait = Wait(today.workload.key, queue.name, today.hold.reason, (today.hold,))
        elif wait is None and queue.strict and today.ahead:
            first = self.viewer.name(next((w for w in today.ahead if not queue.pending.limit_on(w)), today.ahead[0]))
            summary = f"ClusterQueue {queue.name} admits strictly in order, and {first} must start first"
            return WaitReason.BEHIND_IN_LINE, summary
        elif not assignment.fits:
            wait = wait if wait is not None and wait.reason is WaitReason.PREEMPTION_GATED else tried
        elif wait is None:
            return WaitReason.BEHIND_IN_LINE, f"It waits for those ahead of it in ClusterQueue {queue.name}"
        elif wait.reason.traits.limit or not wait.reason.traits.policy:
            wait = Wait(today.workload.key, queue.name, WaitReason.WAITING_FOR_QUOTA)  # it lost its room to another
        told_by_flavor = wait.obstacles and all(isinstance(each, Shortage | Mismatch) for each in wait.obstacles)
        return messages.real_reason(wait), (messages.headline if told_by_flavor else messages.why_waiting)(wait)

    def _about_to_start(self, known: Explanation, today: Trial) -> Explanation:
        queue = today.queue.name
        if self.unready:
            reason, awaited = WaitReason.WAITING_FOR_PODS_READY, self.unready
        elif today.awaited:
            reason, awaited = WaitReason.WAITING_FOR_PREEMPTED, today.awaited
        else:
            summary = f"Nothing stands in its way: it fits in ClusterQueue {queue}"
            return replace(known, state="Starting", reason="Starting", summary=summary)
        summary, names = messages.why_waiting(Wait("", queue, reason)), counted(len(awaited), "job")
        if len(awaited) <= 2:
            names = " and ".join(map(self.viewer.name, awaited))
        if today.preempts and not (self.unready or self.editor.exists):
            summary = f"It fits in ClusterQueue {queue} by preempting {names}"
        ends = [each.notice_until for each in awaited if each.notice_until < math.inf and not each.evicted]
        if ends and not self.unready:
            summary += f". The notice that it must give ends at {as_datetime(max(ends)):%Y-%m-%dT%H:%M:%SZ}"
            known = self._with_estimate(known)
        overdue = [] if self.unready else list(filter(None, map(self.viewer.overdue, awaited)))[:MAX_PEERS]
        summary = ". ".join([summary, *dict.fromkeys(overdue)])
        force = [Remedy("See why it does not stop, or delete its pods by force", "Administrator")] if overdue else []
        action = "have all pods ready, or end" if self.unready else "stop"
        if not self.unready and all(each.shrunk() is not each for each in awaited):
            action = "shrink"
        return replace(
            known,
            reason=reason.value,
            summary=summary,
            holders=tuple(self.viewer.peer(each, each.usage) for each in awaited[:MAX_PEERS]),
            holder_count=len(awaited),
            remedies=(Remedy(f"Wait for {names} to {action}", "Others"), *force),
        )


def placed_in_line(known: Explanation, line: Sequence[Pending], workload: Pending, viewer: Viewer) -> Explanation:
    ahead = line[: next(index for index, each in enumerate(line) if each.key == workload.key)]
    position = Position(len(ahead), sum(each.local_queue == workload.local_queue for each in ahead), len(line))
    return replace(known, position=position, ahead=tuple(map(viewer.peer, ahead[:MAX_PEERS])))


def _flavors(trial: Trial) -> Iterator[FlavorFit]:
    needs: defaultdict[tuple[str, str], list[Need]] = defaultdict(list)
    problems: dict[tuple[str, str], str] = {}
    for found in obstacles(trial):
        if isinstance(found, Mismatch | Unplaced):
            problems.setdefault((found.flavor, found.pod_set), _problem(found))
    for found in trial.assignment.obstacles:
        if isinstance(found, Shortage):
            figures = (format_clamped(found.resource, each) for each in (found.needed, found.free, found.most))
            needed, free, most = figures
            limit = _in_words(binding_limit(trial.queue, found))
            needs[found.flavor, found.pod_set].append(Need(found.resource, needed, free, most, limit))
    order = [flavor.name for group in trial.queue.spec.resource_groups for flavor in group.flavors]
    for flavor, pod_set in sorted({**needs, **problems}, key=lambda each: order.index(each[0])):
        yield FlavorFit(flavor, (pod_set,), tuple(needs[flavor, pod_set]), problems.get((flavor, pod_set), ""))


def _problem(found: Mismatch | Unplaced) -> str:
    if isinstance(found, Mismatch) or found.fault:
        return found.problem if isinstance(found, Mismatch) else found.fault
    where = f"the best {found.level}, {found.best[-1]}, lacks" if found.level and found.best else "its nodes lack"
    excluded = [f"nodes that {exclusion.describe()}: {n}" for exclusion, n in found.ruled_out[:MAX_PEERS]]
    return "; ".join([f"{where} room for {counted(found.short, 'more pod')}", *excluded])


def _in_words(limit: Limit) -> str:
    def shown(value: int) -> str:
        return format_clamped(limit.pair.resource, value)

    owner = f"{'ClusterQueue' if isinstance(limit.node, ClusterQueueState) else 'cohort'} {limit.node.name}"
    if limit.borrowing is not None:
        return f"{owner} has {shown(limit.quota)} and a borrowingLimit of {shown(limit.borrowing)}"
    if isinstance(limit.node, ClusterQueueState):
        return f"{owner} has a nominalQuota of {shown(limit.quota)}"
    withheld = f", and lendingLimits keep {shown(limit.withheld)} more idle" if limit.withheld else ""
    return f"{owner} has {shown(limit.quota)} to share{withheld}"


def _holders(trial: Trial, shortages: list[Shortage]) -> tuple[list[Reserved], set[FlavorResource]]:
    """The Workloads that hold what is short, the biggest first, and the flavors and resources that are short."""
    limits = [binding_limit(trial.queue, each) for each in shortages if each.needed <= each.most]
    queues = {node: None for limit in limits for node in below(limit.node) if isinstance(node, ClusterQueueState)}
    needed = {FlavorResource(each.flavor, each.resource): each.needed for each in shortages if each.needed <= each.most}
    if not limits and trial.assignment.needs_preemption:
        queues, needed = dict.fromkeys(trial.queue.tree.queues), trial.assignment.usage
    running = [each for queue in queues for each in queue.running.values() if not needed.keys().isdisjoint(each.usage)]
    if trial.hold is not None:
        scope = getattr(trial.hold, "scope", None)
        running = [each for each in trial.queue.running.values() if scope and scope.covers(each)]
        needed = {pair: 1 for each in running for pair in each.usage}
    running.sort(
        key=lambda each: (-max((each.usage.get(p, 0) / (n or 1) for p, n in needed.items()), default=0), each.key)
    )
    return running, set(needed)


class Limit(NamedTuple):
    """The quota or borrowing limit, at one node of the tree, that makes a resource short."""

    node: QuotaNode
    pair: FlavorResource
    quota: int
    """Its own and, for a cohort, what its members lend."""
    borrowing: int | None
    """Set if it is this node's borrowingLimit that binds. Otherwise the node is the root."""

    @property
    def withheld(self) -> int:
        """What is idle below the node, but kept by a lendingLimit."""
        return sum(each.account(self.pair).local for each in below(self.node) if each is not self.node)


def binding_limit(queue: ClusterQueueState, shortage: Shortage) -> Limit:
    """The limit on what the queue could ever have, if the request is past that, and otherwise on what is free."""
    pair, hopeless = FlavorResource(shortage.flavor, shortage.resource), shortage.needed > shortage.most
    for node in queue.path():
        account = node.account(pair)
        ceiling = account.quota + account.limits.borrowing
        if account.parent and (
            account.max_available == ceiling if hopeless else account.free() == ceiling - account.used
        ):
            return Limit(node, pair, account.quota, account.limits.borrowing)
    return Limit(node, pair, account.quota, None)


def below(node: QuotaNode) -> Iterator[QuotaNode]:
    """The node and its descendants."""
    yield node
    for child in node.children:
        yield from below(child)
