"""Placing the pod sets of one Workload: in turn, each on what the earlier ones left, and never going back."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from pykueue.api.domains import HOSTNAME, Domains, Path
from pykueue.scheduler.journal import trial
from pykueue.scheduler.placement import Placed, PlacementRequest, Unplaced
from pykueue.scheduler.policy import Policy
from pykueue.scheduler.topology.capacity import NodeUsage
from pykueue.scheduler.topology.descent import Descent, Room, Shares
from pykueue.scheduler.topology.free_capacity import FreeCapacity
from pykueue.scheduler.topology.layout import Layout, spot_of
from pykueue.scheduler.topology.request import Layers, fault_of, layers_of, plan_of

Outcome = tuple[Placed, ...] | Unplaced


def place(
    node_usage: NodeUsage,
    requests: Sequence[PlacementRequest],
    kept: Mapping[str, Placed] | None = None,
    avoid: Collection[str] = (),
    *,
    with_causes: bool = True,
) -> Outcome:
    """Where each pod set goes, in the order of `requests`. The usage is left as it was.

    A pod set named in `kept` has those pods in place already. Its request is for more, which go where they complete its
    slices and keep to its required level, but not to the hostnames in `avoid`. A failure that will not be reported
    can do without its causes, which take a pass over the nodes.
    """
    found: dict[str, Placed] = {}
    groups = _groups(requests, kept or {})
    with trial() as journal:
        for members in groups:
            outcome = _place_together(node_usage, members, kept.get(members[0].pod_set) if kept else None, avoid)
            if isinstance(outcome, Unplaced):
                return _with_causes(node_usage, members[0], outcome) if with_causes else outcome
            found |= {placed.pod_set: placed for placed in outcome}
            if members is not groups[-1]:
                journal.book(node_usage, outcome)
    return tuple(found[req.pod_set] for req in requests if req.pods)


def can_place(
    node_usage: NodeUsage, requests: Sequence[PlacementRequest], kept: Mapping[str, Placed] | None = None
) -> bool:
    """Whether `place` would succeed. A victim search asks for every candidate, so the usual case only counts."""
    groups = _groups(requests, ())
    if kept or len(groups) != 1 or (free_capacity := node_usage.free_capacity(groups[0][0].flavor)) is None:
        return not isinstance(place(node_usage, requests, kept, with_causes=False), Unplaced)
    return not (
        _fault(free_capacity.layout, groups[0], None)
        or _descent(free_capacity, groups[0], None, (), node_usage.policy).shortfall()
    )


def joined(node_usage: NodeUsage, kept: Placed, added: Placed) -> Placed:
    """Two placements as one, in the order of the full paths. `added` must come from `place` on these same nodes."""
    free_capacity = node_usage.free_capacity(added.flavor)
    assert free_capacity is not None
    pods = _by_leaf(free_capacity.layout, kept) + _by_leaf(free_capacity.layout, added)
    return Placed(added.pod_set, added.flavor, added.amounts, added.levels, _domains(free_capacity.layout, pods))


def _groups(requests: Sequence[PlacementRequest], kept: Collection[str]) -> list[list[PlacementRequest]]:
    """The groups of requests that are placed together, in order. A group's workers come before its leader."""
    groups: dict[tuple[str, str | int], list[PlacementRequest]] = {}
    for position, req in enumerate(sorted(requests, key=lambda req: req.flavor)):
        if req.pods:
            group = "" if req.pod_set in kept else req.request.pod_set_group_name
            groups.setdefault((req.flavor, group or position), []).append(req)
    return [sorted(members, key=lambda req: -req.pods) for members in groups.values()]


def _place_together(
    node_usage: NodeUsage, members: list[PlacementRequest], kept: Placed | None, avoid: Collection[str]
) -> Outcome:
    workers = members[0]
    free_capacity = node_usage.free_capacity(workers.flavor)
    if free_capacity is None:
        return Unplaced(workers.pod_set, workers.flavor, workers.pods, fault="the flavor's Topology does not exist")
    if fault := _fault(free_capacity.layout, members, kept):
        return Unplaced(workers.pod_set, workers.flavor, workers.pods, fault=fault)
    descent = _descent(free_capacity, members, kept, avoid, node_usage.policy)
    if shortfall := descent.shortfall():
        pods, request = sum(req.pods for req in members), workers.request
        return Unplaced(workers.pod_set, workers.flavor, pods, request.required, layers_of(request), *shortfall)
    return _placed(free_capacity.layout, members, descent.share_out())


def _descent(
    free_capacity: FreeCapacity,
    members: list[PlacementRequest],
    kept: Placed | None,
    avoid: Collection[str],
    policy: Policy,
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
    plan = plan_of(workers.request, layers, layout.levels, policy)
    return Descent(layout, plan, room, workers.pods, free_capacity.scores(workers.needs))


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


def _confinement(layout: Layout, req: PlacementRequest, kept: Placed) -> tuple[Path, Layers]:
    """The domain to which further pods must go, and the slices that they come in."""
    layers, paths = layers_of(req.request), layout.paths[-1]
    remaining = _by_leaf(layout, kept)
    if not remaining:
        return (), layers
    if broken := [(level, size) for level, size in layers if req.pods % size]:
        level, size = broken[-1]
        pods: Counter[Path] = Counter()
        for leaf, count in remaining.items():
            pods[paths[leaf][: layout.levels.index(level) + 1]] += count
        for domain, count in pods.items():
            if (count + req.pods) % size == 0:
                return domain, layers[len(broken) :][-1:]
    if req.request.required:
        return paths[next(iter(remaining))][: layout.levels.index(req.request.required) + 1], layers
    return (), layers


def _confined(layout: Layout, room: Room, within: Path, avoid: Collection[str]) -> Room:
    inside, pods = layout.leaves_in(within), [0] * len(room.alone)
    pods[inside.start : inside.stop] = room.alone[inside.start : inside.stop]
    for hostname in layout.leaf_at.keys() & avoid:
        pods[layout.leaf_at[hostname]] = 0
    return Room(pods)


def _with_causes(node_usage: NodeUsage, req: PlacementRequest, failure: Unplaced) -> Unplaced:
    if failure.fault or (free_capacity := node_usage.free_capacity(req.flavor)) is None:
        return failure
    return failure._replace(ruled_out=free_capacity.ruled_out(req.needs))


def _placed(layout: Layout, members: list[PlacementRequest], shares: Shares) -> tuple[Placed, ...]:
    parts = [(members[0], shares.amounts)]
    if shares.leader is not None:
        parts.append((members[1], {shares.leader: members[1].pods}))
    levels = (HOSTNAME,) if layout.on_nodes else layout.levels
    return tuple(
        Placed(req.pod_set, req.flavor, req.needs.amounts, levels, _domains(layout, pods)) for req, pods in parts
    )


def _domains(layout: Layout, pods: Mapping[int, int]) -> Domains:
    paths, first = layout.paths[-1], -1 if layout.on_nodes else 0
    return tuple([(paths[leaf][first:], pods[leaf]) for leaf in sorted(pods)])


def _by_leaf(layout: Layout, placed: Placed) -> Counter[int]:
    pods: Counter[int] = Counter()
    for path, count in placed.domains:
        pods[layout.leaf_at[spot_of(placed.flavor, path, on_nodes=layout.on_nodes)]] += count
    return pods
