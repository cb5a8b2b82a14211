"""Sharing out one pod set over a layout: count what fits from the leaves up, choose domains, then go down again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from pykueue.api.domains import Path
from pykueue.scheduler.placement import first_ranks
from pykueue.scheduler.topology import balance
from pykueue.scheduler.topology.free_capacity import NO_LEADER
from pykueue.scheduler.topology.layout import Layout
from pykueue.scheduler.topology.request import Plan


class Room(NamedTuple):
    """What each domain of one level can take."""

    alone: list[int]
    beside: list[int] | None = None
    """With the leader in the domain as well, if there is one. Negative where the leader does not fit."""

    @property
    def net(self) -> list[int]:
        return self.alone if self.beside is None else self.beside

    def in_units_of(self, size: int) -> Room:
        if size == 1:
            return self
        return Room([n // size for n in self.alone], self.beside and [n // size for n in self.beside])

    def of_parents(self, bounds: list[int], scale: int = 1) -> Room:
        """A parent puts the leader in the child where it displaces least."""
        alone, beside, families = self.alone, self.beside, list(pairwise(bounds))
        totals = [scale * sum(alone[first:end]) for first, end in families]
        if beside is None:
            return Room(totals)
        costs = [
            min((alone[child] - beside[child] for child in range(first, end) if beside[child] >= 0), default=None)
            for first, end in families
        ]
        net = [NO_LEADER if cost is None else total - scale * cost for total, cost in zip(totals, costs, strict=True)]
        return Room(totals, net)


class Shares(NamedTuple):
    """What the domains of one level were given."""

    amounts: dict[int, int]
    leader: int | None = None


class Shortfall(NamedTuple):
    best: Path
    pods: int


class Descent:
    """The placement of one pod set. It owns the room of every domain at every level, in pods and in slices."""

    def __init__(self, layout: Layout, plan: Plan, leaves: Room, count: int, scores: list[int] | None = None) -> None:
        """`scores` says how much the pods prefer each leaf. That counts before room, and a parent has the sum."""
        self._layout, self._plan, self._count = layout, plan, count
        self._slice_depth, self._slice_size = plan.layers[0]
        self._wanted = -(-count // self._slice_size)
        """Slices. A last one that is not whole needs the room of a whole one."""
        self._pods = [leaves]
        for depth in reversed(range(len(layout.bounds))):
            unit = plan.unit(depth + 1)
            self._pods.insert(0, self._pods[0].in_units_of(unit).of_parents(layout.bounds[depth], unit))
        self._slices = self._pods[: self._slice_depth + 1]
        if self._slice_size > 1:
            self._slices = [self._slices[-1].in_units_of(self._slice_size)]
            for depth in reversed(range(self._slice_depth)):
                self._slices.insert(0, self._slices[0].of_parents(layout.bounds[depth]))
        self._scores: list[list[int]] = [scores or []]
        for bounds in reversed(layout.bounds):
            self._scores.insert(0, Room(self._scores[0]).of_parents(bounds).alone if scores else [])

    def shortfall(self) -> Shortfall | None:
        """The domain that comes closest and what it lacks, or None if the pods fit."""
        room, paths = self._slices[self._plan.start], self._layout.paths[self._plan.start]
        if not (self._plan.required and paths):
            room, paths = room.of_parents([0, len(paths)]), [()]
        most = max(room.net)
        if most >= self._wanted:
            return None
        if most < 0:  # the leader is one of the pods that lack room
            most = max(room.alone)
            return Shortfall(paths[room.alone.index(most)], max(self._wanted - most, 0) * self._slice_size + 1)
        return Shortfall(paths[room.net.index(most)], (self._wanted - most) * self._slice_size)

    def share_out(self) -> Shares:
        """The pods of each leaf. There must be no shortfall."""
        shares = (self._balanced() if self._plan.balanced else None) or self._packed()
        shares = Shares({domain: n * self._slice_size for domain, n in shares.amounts.items()}, shares.leader)
        for parents in range(self._slice_depth, len(self._layout.bounds)):
            unit = self._plan.unit(parents + 1)
            shares = self._divide(parents, shares, self._pods[parents + 1].in_units_of(unit), unit)
        return Shares(dict(first_ranks(self._count, sorted(shares.amounts.items()))), shares.leader)

    def _packed(self) -> Shares:
        """The slices of each domain of their level, on as few domains as can be."""
        depth, shares = self._choose()
        for parents in range(depth, self._slice_depth):
            children = [child for parent in sorted(shares.amounts) for child in self._children(parents, parent)]
            shares = self._fill_with_slices(parents + 1, children)
        return shares

    def _balanced(self) -> Shares | None:
        """The slices of each domain of their level, spread evenly. None if no domain above the preferred holds all."""
        start, layout = self._plan.start, self._layout
        depth = min(start + 1, self._slice_depth)
        room, pods = self._slices[depth], self._pods[depth].alone

        def family(domain: int) -> Sequence[int]:
            return sorted(self._children(start, domain), key=pods.__getitem__) if depth > start else [domain]

        bounds = layout.bounds[start - 1] if start else [0, len(layout.paths[0])]
        candidates = [[family(domain) for domain in range(first, end)] for first, end in pairwise(bounds)]
        displaced = min(alone - net for alone, net in zip(room.alone, room.net, strict=True) if net >= 0)
        chosen = balance.choose(candidates, room.alone, self._wanted + displaced)
        leader = next((domain for domain in chosen if room.beside and room.beside[domain] >= 0), None)
        most = {domain: (room.net if domain == leader else room.alone)[domain] for domain in chosen}
        if sum(most.values()) < self._wanted or (room.beside and leader is None):
            return None
        shares = Shares(balance.spread(most, self._wanted), leader)
        for parents in range(depth, self._slice_depth):
            shares = self._divide(parents, shares, self._slices[parents + 1])
        return shares

    def _choose(self) -> tuple[int, Shares]:
        depth = self._plan.start
        while (tightest := self._tightest(depth)) is None:
            if not (depth and self._plan.climbs):
                return depth, self._fill_with_slices(depth, range(len(self._layout.paths[depth])), spread=True)
            depth -= 1
        return depth, Shares({tightest: self._wanted}, None if self._pods[depth].beside is None else tightest)

    def _tightest(self, depth: int) -> int | None:
        room, slices = self._slices[depth].net, self._wanted
        if scores := self._scores[depth]:
            rivals = [score for score, n in zip(scores, room, strict=True) if n >= slices or not self._plan.required]
            best = max(rivals, default=0)
            room = [n if score == best else 0 for score, n in zip(scores, room, strict=True)]
        least = min([n for n in room if n >= slices], default=None)
        if least is None:
            return None
        return min([domain for domain, n in enumerate(room) if n == least], key=self._pods[depth].net.__getitem__)

    def _fill_with_slices(self, depth: int, domains: Iterable[int], *, spread: bool = False) -> Shares:
        room, pods = self._slices[depth], self._pods[depth]
        order = self._ordered(domains, room.alone, pods.alone)
        leader_order = order
        if spread and room.beside is not None:
            leader_order = self._ordered(domains, room.net, pods.net)
        return _fill(order, leader_order, room, self._scores[depth], self._wanted, best_fit=self._plan.best_fit)

    def _ordered(self, domains: Iterable[int], slices: list[int], pods: list[int]) -> list[int]:
        order = sorted(domains, key=pods.__getitem__)
        order.sort(key=slices.__getitem__, reverse=self._plan.best_fit)
        return order

    def _divide(self, depth: int, shares: Shares, room: Room, unit: int = 1) -> Shares:
        """The shares one level down, where each parent hands its own to its own children. `room` counts in `unit`s."""
        pods, scores = self._pods[depth + 1], self._scores[depth + 1]
        amounts: dict[int, int] = {}
        leader = None
        for parent, share in shares.amounts.items():
            order = sorted(self._children(depth, parent), key=pods.alone.__getitem__)
            leads = parent == shares.leader
            own = room if leads else Room(room.alone)
            part = _fill(order, order, own, scores, share // unit, best_fit=self._plan.best_fit)
            amounts |= {child: n * unit for child, n in part.amounts.items()}
            leader = part.leader if leads else leader
        return Shares(amounts, leader)

    def _children(self, depth: int, parent: int) -> range:
        bounds = self._layout.bounds[depth]
        return range(bounds[parent], bounds[parent + 1])


def _fill(
    order: list[int], leader_order: list[int], room: Room, scores: list[int], amount: int, *, best_fit: bool
) -> Shares:
    """The shares from filling the domains by score and then in order, starting with the leader's.

    With `best_fit`, the last is the tightest of its score that will do.
    """

    def tightest(domains: list[int], sizes: list[int]) -> int:
        best = [each for each in domains if scores[each] == scores[domains[0]]] if scores else domains
        return min((each for each in best if sizes[each] >= amount), key=sizes.__getitem__)

    if scores:
        order, leader_order = (sorted(each, key=scores.__getitem__, reverse=True) for each in (order, leader_order))
    alone, beside = room
    amounts, leader = {}, None
    if beside is not None:
        spare = sum(map(alone.__getitem__, order)) - amount
        able = [domain for domain in leader_order if beside[domain] >= 0 and alone[domain] - beside[domain] <= spare]
        leader = able[0]
        if best_fit and beside[leader] >= amount:
            leader = tightest(able, beside)
        amounts[leader] = min(beside[leader], amount)
        amount -= amounts[leader]
    others = [domain for domain in order if alone[domain] and domain != leader]
    for position, domain in enumerate(others):
        if not amount:
            break
        if best_fit and alone[domain] >= amount:
            domain = tightest(others[position:], alone)
        amounts[domain] = min(alone[domain], amount)
        amount -= amounts[domain]
    return Shares(amounts, leader)
