"""Flavor assignment: for each pod set and resource group, scan the flavors in order and take one."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import msgspec

from pykueue.api.core import NodeSelectorTerm
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.quantity import MAX_AMOUNT
from pykueue.api.queues import ResourceGroup
from pykueue.api.schedule import Span
from pykueue.api.selectors import requirement_matches, tolerates
from pykueue.scheduler.calendar import HeldByReservation, Low
from pykueue.scheduler.decisions import Grant, Mismatch, Obstacle, ReservedForBackfill, Shortage, Uncovered, WaitReason
from pykueue.scheduler.journal import trial
from pykueue.scheduler.preemption import Search, Victim, find_victims, take_out
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context
from pykueue.scheduler.queue.entry import NextFlavors, PendingEntry
from pykueue.scheduler.queue.limits import time_left
from pykueue.scheduler.quota import FlavorResource, Usage
from pykueue.scheduler.records import Pending, Pod, PodSet, Reserved
from pykueue.scheduler.topology import Placed


class Mode(IntEnum):
    """How a request could get its quota, best first."""

    FIT = 0
    RECLAIM = 1  # by evicting only from other ClusterQueues
    PREEMPT = 2
    NO_VICTIMS = 3
    NO_FIT = 4


class _Result(NamedTuple):
    mode: Mode
    borrow_height: int = 0
    """How far up the tree it borrows from: 0 is not at all."""


class _Choice(msgspec.Struct, frozen=True):
    flavor: str
    results: list[_Result]
    """One result for each resource."""
    resume_at: int
    """Where the next attempt starts. 0 is the top."""
    refusals: list[WaitReason]
    """Why each flavor that was ruled out would not do."""


class _Beside(NamedTuple):
    """What a scan must mind of the pod set's other resource groups."""

    flavors: list[str]
    """Those chosen so far."""
    tried: set[str]
    """This group's, with which the later groups have been scanned already."""
    clashed: set[str]
    """Every chosen flavor that has ruled out a later one. The scan adds to it."""


MAX_COMBINATIONS = 256
"""Of the flavors of a pod set's resource groups. More than one is tried only where node labels clash."""
_NO_FIT = _Result(Mode.NO_FIT)
pair_of, _result = lru_cache(4096)(FlavorResource), lru_cache(_Result)  # a lookup is far cheaper than a new NamedTuple
_SEVERITY = attrgetter("traits.severity")


@dataclass(slots=True)
class Assignment:
    """The outcome of one attempt: the flavors, nodes and victims of a Workload, or why there are none."""

    grants: dict[int, Grant] = field(default_factory=dict)
    """By the pod set's position in the spec."""
    usage: Usage = field(default_factory=dict)
    """What it adds to the accounts."""
    replaced: Reserved | None = None
    needs_preemption: set[FlavorResource] = field(default_factory=set)
    borrow_height: int = 0
    failure: WaitReason | None = None
    """Set if no eviction could make it fit."""
    obstacles: list[Obstacle] = field(default_factory=list)
    next_flavors: NextFlavors = field(default_factory=dict)
    """Non-empty if flavors are left that the next attempt should go on with."""
    victims: list[Victim] = field(default_factory=list)
    placed: tuple[Placed, ...] = ()
    """What it adds to the nodes: now, once its victims are gone, or else if everyone were."""

    @property
    def fits(self) -> bool:
        return self.failure is None and not self.needs_preemption


@dataclass(slots=True)
class FlavorAssigner:
    """One attempt's choice of flavors for a Workload. It owns the attempt's options, and its last victim search."""

    context: Context
    workload: Pending
    queue: ClusterQueueState
    next_flavors: NextFlavors | None = None
    pinned: dict[int, Grant] | None = None
    """Consider only the flavors of this earlier attempt."""
    gone: Collection[str] = ()
    ceiling: Usage | None = None
    """The most that it may take of free quota, for the pairs with such a limit. Below 0, it may not preempt either."""
    may_preempt: bool = True
    needs_nodes: bool = True
    starts_at: float | None = None
    """The time for which Reservations are asked, if it is not now."""
    protected_until: float = math.inf
    _last_search: tuple[tuple[Usage, set[FlavorResource]], list[Victim]] | None = None
    """The search for the whole Workload is often the one just made for its only pair."""

    @property
    def involves_topology(self) -> bool:
        return self.needs_nodes and (self.workload.shape.asks_topology or bool(self.queue.topology.levels))

    def assign(self, counts: Sequence[int]) -> Assignment:
        assignment, shape = Assignment(), self.workload.shape
        replaced = self.queue.running.get(shape.replaces) if shape.replaces else None
        if replaced is not None:
            assignment.replaced = replaced
            assignment.usage = {pair: -amount for pair, amount in replaced.usage.items()}
        for members in [[0]] if len(shape.pod_sets) == 1 else _together(shape.pod_sets):
            if not self._assign_pod_sets(assignment, members, counts):
                break
        if replaced is not None:
            assignment.usage = {pair: max(0, amount) for pair, amount in assignment.usage.items()}
        return assignment

    def search(
        self, request: Usage, needs_preemption: set[FlavorResource], has_nodes: Callable[[], bool] | None = None
    ) -> list[Victim]:
        if not self.may_preempt:
            return []
        whole, calendar = request, self.queue.tree.calendar
        if len(request) > len(needs_preemption):  # what nobody would borrow changes no search
            account = self.queue.account
            request = {p: n for p, n in request.items() if p in needs_preemption or not account(p).is_ample(n)}
        if has_nodes is None and self._last_search is not None and self._last_search[0] == (request, needs_preemption):
            return self._last_search[1]
        search = Search(self.context, self.workload, self.queue, request, needs_preemption, self.gone, has_nodes)
        victims = self._beside_reservations(search, whole) if calendar else find_victims(search)
        self.protected_until = min(self.protected_until, search.protected_until)
        if has_nodes is None:
            self._last_search = (request, needs_preemption), victims
        return victims

    def _beside_reservations(self, search: Search, request: Usage) -> list[Victim]:
        """The victims that make room in the Reservations as well. One that ends before those begin is of no use."""
        calendar, has_nodes = self.queue.tree.calendar, search.has_nodes
        if calendar is None or not self.queue.may_preempt:
            return []
        search.has_nodes = lambda: not self.runs_into_reservation(request) and (has_nodes is None or has_nodes())
        with trial() as journal:
            for pair in sorted(search.needs_preemption):
                if self.queue.parent and (low := self.first_low(pair, request.get(pair, 0))):
                    calendar.book_as_used(journal, self.queue, pair, low)
            return find_victims(search)

    def runs_into_reservation(self, usage: Usage) -> bool:
        return any(self.first_low(pair, amount) for pair, amount in usage.items())

    def first_low(self, pair: FlavorResource, amount: int) -> Low | None:
        """The first slot, within the Workload's time limit, in which Reservations leave it less than `amount`."""
        queue, workload, calendar = self.queue, self.workload, self.queue.tree.calendar
        start = self.context.now if self.starts_at is None else self.starts_at
        if calendar is None or pair not in calendar.timetable.pairs or amount <= 0 or start == math.inf:
            return None
        run = Span(start, start // 1 + time_left(workload, queue.limits.of(workload)))
        return calendar.first_low(queue, calendar.holders_of(queue, workload), pair, run, amount)

    def _held(self, pair: FlavorResource, amount: int, pod_set: str) -> HeldByReservation | None:
        if (calendar := self.queue.tree.calendar) is None or (low := self.first_low(pair, amount)) is None:
            return None
        return calendar.obstacle(self.queue, calendar.holders_of(self.queue, self.workload), pair, low, pod_set)

    def _assign_pod_sets(self, assignment: Assignment, members: list[int], counts: Sequence[int]) -> bool:
        pod_sets, group_of = self.workload.shape.pod_sets, self.queue.group_of
        requests = {}
        by_group: dict[str, dict[str, int]] = {}
        for index in members:
            requests[index] = request = self._request(pod_sets[index], counts[index])
            for resource, amount in request.items():
                if resource in group_of:
                    amounts = by_group.setdefault(group_of[resource].covered_resources[0], {})
                    amounts[resource] = amounts.get(resource, 0) + amount
                elif amount and not self.context.policy.ignore_undeclared:
                    assignment.obstacles = [Uncovered(pod_sets[index].name, resource)]
                    assignment.failure = WaitReason.NO_MATCHING_FLAVOR
                    return False

        if len(by_group) == 1:
            [(name, amounts)] = by_group.items()
            choice = self._scan(assignment, members, group_of[name], amounts)
            choices = {name: choice} if choice else {}
        else:
            choices = self._scan_together(assignment, members, by_group)
        if assignment.failure:
            return False

        flavor_of = {}
        for name, choice in choices.items():
            if choice.resume_at and self.context.policy.flavor_fungibility:
                assignment.next_flavors[members[0], name] = choice.resume_at
            for (resource, amount), result in zip(by_group[name].items(), choice.results, strict=True):
                pair = pair_of(choice.flavor, resource)
                flavor_of[resource] = choice.flavor
                assignment.usage[pair] = assignment.usage.get(pair, 0) + amount
                assignment.borrow_height = max(assignment.borrow_height, result.borrow_height)
                if result.mode is not Mode.FIT:
                    assignment.needs_preemption.add(pair)
        for index, request in requests.items():
            amounts = {resource: amount for resource, amount in request.items() if resource in flavor_of}
            flavors = {resource: flavor_of[resource] for resource in amounts}
            assignment.grants[index] = Grant(pod_sets[index].name, counts[index], flavors, amounts)
        return True

    def _request(self, pod_set: PodSet, count: int) -> dict[str, int]:
        request = {resource: min(amount, MAX_AMOUNT) for resource, amount in pod_set.amounts(count).items()}
        if "pods" in self.queue.group_of:
            request["pods"] = count
        return request

    def _scan_together(
        self, assignment: Assignment, members: list[int], by_group: dict[str, dict[str, int]]
    ) -> dict[str, _Choice]:
        """A flavor for each resource group, such that one node can have the labels of all. Or else sets the failure."""
        names, clashed = sorted(by_group, key=lambda name: min(map(_fnv, by_group[name]))), set[str]()

        def combinations(before: Assignment, chosen: list[_Choice]) -> Iterator[tuple[Assignment, list[_Choice]]]:
            if len(chosen) == len(names):
                yield before, chosen
                return
            name, beside = names[len(chosen)], _Beside([each.flavor for each in chosen], set(), clashed)
            while beside.tried <= clashed:
                outcome = Assignment(usage=before.usage, obstacles=list(before.obstacles))
                choice = self._scan(outcome, members, self.queue.group_of[name], by_group[name], beside)
                if choice is None:
                    # Kueue's reason also counts the flavors that the earlier groups passed over.
                    earlier = [_mildest(each.refusals) for each in chosen if each.refusals]
                    outcome.failure = max(filter(None, [outcome.failure, *earlier]), key=_SEVERITY)
                    if outcome.obstacles or not beside.tried:
                        yield outcome, chosen
                    return
                yield from combinations(outcome, [*chosen, choice])
                beside.tried.add(choice.flavor)

        def rank(combination: tuple[Assignment, list[_Choice]]) -> tuple[int, ...]:
            outcome, chosen = combination
            if outcome.failure:
                return 2, _SEVERITY(outcome.failure)
            worst = [self._worst(each.results) for each in chosen]
            return (0,) if all(map(self._stops_at, worst)) else (1, *max(map(self._rank, worst)))

        found = list(islice(combinations(assignment, []), MAX_COMBINATIONS))
        outcome, chosen = min(found, key=rank) if clashed else found[0]
        assignment.obstacles, assignment.failure = outcome.obstacles, outcome.failure
        if clashed:
            # Positions that depend on each other might never be at the top together. Only a fit can have a next try.
            kept = int(rank((outcome, chosen)) == (0,))
            chosen[kept:] = [msgspec.structs.replace(each, resume_at=0) for each in chosen[kept:]]
        return dict(zip(names, chosen, strict=False))

    def _scan(
        self,
        assignment: Assignment,
        members: list[int],
        group: ResourceGroup,
        amounts: dict[str, int],
        beside: _Beside | None = None,
    ) -> _Choice | None:
        obstacles: list[Obstacle] = []
        refusals: list[WaitReason] = []
        best: tuple[tuple[int, ...], _Choice] | None = None
        start = self.next_flavors.get((members[0], group.covered_resources[0]), 0) if self.next_flavors else 0
        for position in range(start if start < len(group.flavors) else 0, len(group.flavors)):
            flavor = group.flavors[position].name
            if self.pinned is not None and not any(flavor in self.pinned[i].flavors.values() for i in members):
                continue
            if beside and flavor in beside.tried:
                continue
            if problem := self.mismatch(members, flavor, group):
                obstacles.append(problem)
                refusals.append(WaitReason.NO_MATCHING_FLAVOR)
                continue
            if beside and beside.flavors and (problem := self._clash(members, flavor, beside.flavors)):
                obstacles.append(problem)
                beside.clashed.update(beside.flavors)
                continue
            results, shortages = self._try_flavor(assignment.usage, members[0], flavor, amounts)
            obstacles += shortages
            worst = self._worst(results)
            if (
                self.ceiling
                and worst.mode < Mode.NO_VICTIMS
                and (reserved := self._reserved_for_others(assignment.usage, members[0], flavor, amounts, worst.mode))
            ):
                obstacles.append(reserved)
                refusals.append(WaitReason.WOULD_DELAY_RESERVED_START)
            elif worst.mode is Mode.NO_FIT:
                refusals.append(_refusal(shortages))
            elif self._stops_at(worst):
                assignment.obstacles += shortages
                return _Choice(flavor, results, (position + 1) % len(group.flavors), refusals)
            elif best is None or self._rank(worst) < best[0]:
                best = self._rank(worst), _Choice(flavor, results, 0, refusals)
        if best is None:
            assignment.obstacles = obstacles
            assignment.failure = _mildest(refusals or [WaitReason.NO_MATCHING_FLAVOR])
            return None
        if any(result.mode is not Mode.FIT for result in best[1].results):
            assignment.obstacles += obstacles
        return best[1]

    def _binds(self, flavor: str, group: ResourceGroup) -> bool:
        """Whether asking for the flavor binds this group. One that the queue lacks binds every group."""
        homes = [each for each in self.queue.spec.resource_groups if any(one.name == flavor for one in each.flavors)]
        return not homes or group in homes

    def mismatch(self, members: list[int], flavor: str, group: ResourceGroup) -> Mismatch | None:
        for index in members:
            pod_set = self.workload.shape.pod_sets[index]
            spec = self.context.flavors.get(flavor)
            if pod_set.flavors and flavor not in pod_set.flavors:
                return Mismatch(pod_set.name, flavor, "its running pods are on another")
            if (asked := pod_set.pod.flavor) and flavor != asked and self._binds(asked, group):
                return Mismatch(pod_set.name, flavor, f"the pods ask for flavor {asked}")
            if self.workload.shape.barred and (budget := dict(self.workload.shape.barred).get(flavor)):
                return Mismatch(pod_set.name, flavor, f"Budget {budget} has too little left at its weight")
            if problem := mismatch(pod_set.pod, spec) if spec else "it does not exist":
                return Mismatch(pod_set.name, flavor, problem)
            if (pod_set.topology or (spec and spec.topology_name)) and (
                problem := self.queue.topology.mismatch(pod_set, flavor, group)
            ):
                return Mismatch(pod_set.name, flavor, problem)
        return None

    def _clash(self, members: list[int], flavor: str, others: list[str]) -> Mismatch | None:
        """Why no node can serve the pods as this flavor and as the `others` at once."""
        pod_sets, labels = self.workload.shape.pod_sets, self.context.flavors[flavor].node_labels
        for other in others:
            theirs = self.context.flavors[other].node_labels
            for key, value in theirs.items():
                if labels.get(key, value) != value:
                    why = f"its nodes have {key}={labels[key]}, but the pods also need {other}, which has {key}={value}"
                    return Mismatch(pod_sets[members[0]].name, flavor, why)
            labels = labels | theirs
        for index in members:
            terms = pod_sets[index].pod.required_affinity
            if terms and not any(_could_match(term, labels) for term in terms):
                why = f"together with {' and '.join(others)}, its node labels do not match the pods' node affinity"
                return Mismatch(pod_sets[index].name, flavor, why)
        return None

    def _try_flavor(
        self, taken: Usage, index: int, flavor: str, amounts: dict[str, int]
    ) -> tuple[list[_Result], list[Obstacle]]:
        results, shortages, has_calendar = [], list[Obstacle](), self.queue.tree.calendar is not None
        pod_sets = self.workload.shape.pod_sets
        for resource, amount in amounts.items():
            pair = pair_of(flavor, resource)
            account = self.queue.account(pair)
            amount += taken.get(pair, 0)
            free = max(0, account.free())
            if amount <= free and has_calendar and (held := self._held(pair, amount, pod_sets[index].name)):
                shortages.append(held)
                result = _NO_FIT if _NO_FIT in results else self._try_preempting(pair, amount)
                results.append(result if result.mode < Mode.NO_VICTIMS else _NO_FIT)
                continue
            if amount <= free:
                results.append(_result(Mode.FIT, account.covering_ancestor(amount).height))
                continue
            most = account.max_available if amount <= account.max_available else self.queue.most(pair)
            shortages.append(Shortage(pod_sets[index].name, flavor, resource, amount, free, most))
            lost = amount > account.max_available or _NO_FIT in results
            results.append(_NO_FIT if lost else self._try_preempting(pair, amount))
        return results, shortages

    def _reserved_for_others(
        self, taken: Usage, index: int, flavor: str, amounts: dict[str, int], mode: Mode
    ) -> ReservedForBackfill | None:
        for resource, amount in amounts.items():
            pair = pair_of(flavor, resource)
            most = self.ceiling.get(pair, math.inf) if self.ceiling else math.inf
            if amount and (amount + taken.get(pair, 0) > most if mode is Mode.FIT else most < 0):
                return ReservedForBackfill(self.workload.shape.pod_sets[index].name, flavor, resource)
        return None

    def _try_preempting(self, pair: FlavorResource, amount: int) -> _Result:
        account, rules = self.queue.account(pair), self.queue.spec.preemption
        cover = account.covering_ancestor(amount)
        if not (
            amount <= account.nominal
            or cover.parent is not None
            or rules.borrow_within_cohort.policy != "Never"
            or (self.context.policy.fair_strategies and rules.reclaim_within_cohort != "Never")
        ):
            return _NO_FIT
        victims = self.search({pair: amount}, {pair})
        if not victims:
            return _result(Mode.NO_VICTIMS, cover.height)
        mode = Mode.PREEMPT if any(victim.queue is self.queue for victim in victims) else Mode.RECLAIM
        with trial() as journal:
            take_out(journal, victims)
            return _Result(mode, account.covering_ancestor(amount).height)

    def _rank(self, result: _Result) -> tuple[int, ...]:
        """The key by which results are compared. Lower is better."""
        if not self.context.policy.flavor_fungibility:
            return (result.mode,)
        if self.queue.spec.flavor_fungibility.preference == "PreemptionOverBorrowing":
            return max(result.mode, Mode.PREEMPT), result.borrow_height, result.mode
        return result

    def _worst(self, results: list[_Result]) -> _Result:
        if len(results) == results.count(results[0]):
            return results[0]
        if not self.context.policy.flavor_fungibility:
            return max(results)
        # A pair that only borrows can rank below one that needs evictions, yet the flavor needs them all the same.
        return _Result(max(result.mode for result in results), max(results, key=self._rank).borrow_height)

    def _stops_at(self, result: _Result) -> bool:
        if not self.context.policy.flavor_fungibility:
            return result.mode is Mode.FIT
        rules = self.queue.spec.flavor_fungibility
        return (
            result.mode < Mode.NO_VICTIMS
            and (result.mode is Mode.FIT or rules.when_can_preempt == "MayStopSearch")
            and (result.borrow_height == 0 or rules.when_can_borrow == "MayStopSearch")
        )


def _refusal(obstacles: list[Obstacle]) -> WaitReason:
    """Why a flavor will not do, even with victims."""
    shortages = [each for each in obstacles if isinstance(each, Shortage)]
    if any(each.needed > each.most for each in shortages):
        return WaitReason.EXCEEDS_MAX_QUOTA
    return WaitReason.WAITING_FOR_QUOTA if shortages else WaitReason.HELD_BY_RESERVATION


def _mildest(reasons: list[WaitReason]) -> WaitReason:
    return min(reasons, key=_SEVERITY)


def _together(pod_sets: Sequence[PodSet]) -> list[list[int]]:
    """The positions of the pod sets, with those of one group gathered at the first one's."""
    groups: dict[str | int, list[int]] = {}
    for index, pod_set in enumerate(pod_sets):
        groups.setdefault(pod_set.group or index, []).append(index)
    return list(groups.values())


@lru_cache(maxsize=1024)
def _fnv(resource: str) -> int:
    """The FNV-1a hash. Kueue visits resource groups in this order, which decides the failure that is reported."""
    digest = 0xCBF29CE484222325
    for byte in resource.encode():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


@dataclass(slots=True, eq=False)
class Nomination:
    """A Workload that is tried in this cycle, with the outcome of its attempt."""

    queue: ClusterQueueState
    entry: PendingEntry
    assignment: Assignment
    ceiling: Usage | None = None
    """What reserved starts and Reservations left to it when it was attempted."""
    shares_victims: bool = False
    """An earlier turn took some of its victims, so it was attempted again."""


def mismatch(pod: Pod, flavor: ResourceFlavorSpec) -> str:
    """Why the pod cannot use the flavor, or "" if it can. Label keys that the flavor does not set rule nothing out."""
    for taint in flavor.node_taints:
        if taint.effect != "PreferNoSchedule" and not tolerates((*pod.tolerations, *flavor.tolerations), taint):
            return f"the pods do not tolerate its taint {taint.key}"
    labels = flavor.node_labels
    for key, value in pod.node_selector:
        if labels.get(key, value) != value:
            return f"the pods select {key}={value} but its nodes have {key}={labels[key]}"
    if pod.required_affinity and not any(_could_match(term, labels) for term in pod.required_affinity):
        return "its node labels do not match the pods' required node affinity"
    return ""


def _could_match(term: NodeSelectorTerm, labels: dict[str, str]) -> bool:
    return all(requirement_matches(rule, labels) for rule in term.match_expressions if rule.key in labels)
