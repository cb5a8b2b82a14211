"""Placing the pod sets of one Workload: in turn, each on what the earlier ones left, and never going back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from pykueue.api.domains import HOSTNAME, Domains, Path
from pykueue.scheduler.placement import Placed, PlacementRequest, Unplaced
from pykueue.scheduler.topology.capacity import NodeUsage
from pykueue.scheduler.topology.descent import Descent, Room, Shares, Shortfall
from pykueue.scheduler.topology.layout import Layout, spot_of
from pykueue.scheduler.topology.request import Layers, fault_of, layers_of, plan_of
from pykueue.scheduler.topology.vacancies import FreeCapacity

Outcome = tuple[Placed, ...] | Unplaced


def place(
    node_usage: NodeUsage,
    requests: Sequence[PlacementRequest],
    kept: Mapping[str, Placed] | None = None,
    avoid: Collection[str] = (),
) -> Outcome:
    """Where each pod set goes, in the order of `asks`. The ledger is left as it was.

    A pod set named in `kept` has those pods in place already. Its ask is for more, which go where they complete its
    slices and keep to its required level, but not to the hostnames in `avoid`.
    """
    found: dict[str, Placed] = {}
    turns = _turns(requests, kept or {})
    with node_usage.trial() as booked:
        for members in turns:
            outcome = _place_together(node_usage, members, kept.get(members[0].pod_set) if kept else None, avoid)
            if isinstance(outcome, Unplaced):
                return outcome
            found |= {placed.pod_set: placed for placed in outcome}
            if members is not turns[-1]:
                node_usage.book(outcome)
                booked += outcome
    return tuple(found[ask.pod_set] for ask in requests if ask.pods)


def can_place(
    node_usage: NodeUsage, requests: Sequence[PlacementRequest], kept: Mapping[str, Placed] | None = None
) -> bool:
    """A victim search asks this for every candidate, so the usual case is answered by counting alone."""
    turns = _turns(requests, ())
    if kept or len(turns) != 1 or (free_capacity := node_usage.free_capacity(turns[0][0].flavor)) is None:
        return not isinstance(place(node_usage, requests, kept), Unplaced)
    return not (_fault(free_capacity.layout, turns[0], None) or _descent(free_capacity, turns[0], None, ()).shortfall())


def joined(node_usage: NodeUsage, kept: Placed, added: Placed) -> Placed:
    """Both as one, in the order of the full paths. `added` must come from `place` on this state of the nodes."""
    free_capacity = node_usage.free_capacity(added.flavor)
    assert free_capacity is not None
    pods = _by_leaf(free_capacity.layout, kept) + _by_leaf(free_capacity.layout, added)
    return Placed(added.pod_set, added.flavor, added.amounts, added.levels, _domains(free_capacity.layout, pods))


def _turns(requests: Sequence[PlacementRequest], kept: Collection[str]) -> list[list[PlacementRequest]]:
    """Those that are placed together, in order. Of a group, the workers come before the leader."""
    turns: dict[tuple[str, str | int], list[PlacementRequest]] = {}
    for position, ask in enumerate(sorted(requests, key=lambda ask: ask.flavor)):
        if ask.pods:
            group = "" if ask.pod_set in kept else ask.request.pod_set_group_name
            turns.setdefault((ask.flavor, group or position), []).append(ask)
    return [sorted(members, key=lambda ask: -ask.pods) for members in turns.values()]


def _place_together(
    node_usage: NodeUsage, members: list[PlacementRequest], kept: Placed | None, avoid: Collection[str]
) -> Outcome:
    workers = members[0]
    free_capacity = node_usage.free_capacity(workers.flavor)
    if free_capacity is None:
        return Unplaced(workers.pod_set, workers.flavor, workers.pods, fault="the flavor's Topology does not exist")
    if fault := _fault(free_capacity.layout, members, kept):
        return Unplaced(workers.pod_set, workers.flavor, workers.pods, fault=fault)
    descent = _descent(free_capacity, members, kept, avoid)
    if shortfall := descent.shortfall():
        return _explained(free_capacity, workers, sum(ask.pods for ask in members), shortfall)
    return _placed(free_capacity.layout, members, descent.share_out())


def _descent(
    free_capacity: FreeCapacity, members: list[PlacementRequest], kept: Placed | None, avoid: Collection[str]
) -> Descent:
    workers, *leaders = members
    layout, layers = free_capacity.layout, layers_of(workers.request)
    room = Room(free_capacity.count(workers.needs).pods)
    for leader in leaders:  # it is one pod; if a hand-written one has more, they share a leaf
        amounts = tuple((resource, amount * leader.pods) for resource, amount in leader.needs.amounts)
        room = Room(room.alone, free_capacity.count(workers.needs, amounts).pods)
    if kept is not None:
        within, layers = _confinement(layout, workers, kept)
        room = _confined(layout, room, within, avoid)
    return Descent(layout, plan_of(workers.request, layers, layout.levels), room, workers.pods)


def _fault(layout: Layout, members: list[PlacementRequest], kept: Placed | None) -> str:
    workers = members[0]
    if len(members) > 2:
        return f"group {workers.request.pod_set_group_name} has more than two pod sets"
    selector = dict(workers.needs.node_selector)
    for key, value in workers.needs.node_selector:
        if selector[key] != value:
            return f"its node selector and its admission checks disagree on {key}"
    for path, _ in kept.domains if kept else ():
        if not layout.serves(spot_of(workers.flavor, path, on_nodes=layout.on_nodes)):
            return f"it also has pods on {'/'.join(path)}, which is gone, cordoned or not ready"
    return fault_of(workers.request, layout.levels)


def _confinement(layout: Layout, ask: PlacementRequest, kept: Placed) -> tuple[Path, Layers]:
    """The domain to which further pods must go, and the slices that they come in."""
    layers, paths = layers_of(ask.request), layout.paths[-1]
    remaining = _by_leaf(layout, kept)
    if not remaining:
        return (), layers
    if broken := [(level, size) for level, size in layers if ask.pods % size]:
        level, size = broken[-1]
        pods: Counter[Path] = Counter()
        for leaf, count in remaining.items():
            pods[paths[leaf][: layout.levels.index(level) + 1]] += count
        for domain, count in pods.items():
            if (count + ask.pods) % size == 0:
                return domain, layers[len(broken) :][-1:]
    if ask.request.required:
        return paths[next(iter(remaining))][: layout.levels.index(ask.request.required) + 1], layers
    return (), layers


def _confined(layout: Layout, room: Room, within: Path, avoid: Collection[str]) -> Room:
    inside, pods = layout.leaves_in(within), [0] * len(room.alone)
    pods[inside.start : inside.stop] = room.alone[inside.start : inside.stop]
    for hostname in layout.leaf_at.keys() & avoid:
        pods[layout.leaf_at[hostname]] = 0
    return Room(pods)


def _explained(free_capacity: FreeCapacity, ask: PlacementRequest, pods: int, shortfall: Shortfall) -> Unplaced:
    level, layers = ask.request.required, layers_of(ask.request)
    return Unplaced(ask.pod_set, ask.flavor, pods, level, layers, *shortfall, free_capacity.ruled_out(ask.needs))


def _placed(layout: Layout, members: list[PlacementRequest], shares: Shares) -> tuple[Placed, ...]:
    parts = [(members[0], shares.amounts)]
    if shares.leader is not None:
        parts.append((members[1], {shares.leader: members[1].pods}))
    levels = (HOSTNAME,) if layout.on_nodes else layout.levels
    return tuple(
        Placed(ask.pod_set, ask.flavor, ask.needs.amounts, levels, _domains(layout, pods)) for ask, pods in parts
    )


def _domains(layout: Layout, pods: Mapping[int, int]) -> Domains:
    paths, first = layout.paths[-1], -1 if layout.on_nodes else 0
    return tuple([(paths[leaf][first:], pods[leaf]) for leaf in sorted(pods)])


def _by_leaf(layout: Layout, placed: Placed) -> Counter[int]:
    pods: Counter[int] = Counter()
    for path, count in placed.domains:
        pods[layout.leaf_at[spot_of(placed.flavor, path, on_nodes=layout.on_nodes)]] += count
    return pods
