"""What a `topologyRequest` means, given the levels of a Topology."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pykueue.api.topology import TopologyRequest
from pykueue.scheduler.policy import Policy

Layers = tuple[tuple[str, int], ...]
"""The level and size of each layer of slices, outermost first."""


class Plan(NamedTuple):
    """Levels are given by depth: 0 is the widest."""

    start: int
    required: bool
    climbs: bool
    """If no domain of a level holds all pods, try the next wider one."""
    best_fit: bool
    """Use as few domains as can be. Otherwise use up the fullest first, which keeps the others whole."""
    layers: tuple[tuple[int, int], ...]
    """Never empty: without slices, each pod is one, at the last level."""
    balanced: bool = False
    """Spread the pods evenly over the domains just below the first level, where that can be done."""

    def unit(self, depth: int) -> int:
        """The pods that a domain below the outermost layer takes come in multiples of this."""
        return next((size for level, size in self.layers[1:] if level >= depth > self.layers[0][0]), 1)


def layers_of(request: TopologyRequest) -> Layers:
    if constraints := request.podset_slice_required_topology_constraints:
        return tuple((layer.topology, layer.size) for layer in constraints)
    level = request.pod_set_slice_required_topology
    return ((level, request.pod_set_slice_size or 1),) if level else ()


def is_explicit(request: TopologyRequest) -> bool:
    """Whether it asks for placement. One that only names the labels of ranks does not."""
    return bool(request.required or request.preferred or request.unconstrained is not None or layers_of(request))


def unknown_level(request: TopologyRequest, levels: Sequence[str]) -> str:
    named = (request.required or request.preferred, *(level for level, _ in layers_of(request)))
    return next((level for level in named if level and level not in levels), "")


def fault_of(request: TopologyRequest, levels: Sequence[str]) -> str:
    """Why no nodes could ever meet the request, or ""."""
    if level := unknown_level(request, levels):
        return f"the Topology has no level {level}"
    start, layers = request.required or request.preferred, layers_of(request)
    if start and layers and levels.index(layers[0][0]) < levels.index(start):
        return f"the slice level {layers[0][0]} is wider than the level {start} of the whole pod set"
    for (outer, outer_size), (inner, inner_size) in pairwise(layers):
        if levels.index(inner) <= levels.index(outer):
            return f"the slice level {inner} is not narrower than {outer}, which is listed before it"
        if outer_size % inner_size:
            return f"slices of {outer_size} pods cannot be cut into slices of {inner_size}"
    return ""


def plan_of(request: TopologyRequest, layers: Layers, levels: Sequence[str], policy: Policy) -> Plan:
    """The plan for a request, which must have no fault."""
    level, last = request.required or request.preferred, len(levels) - 1
    constrained = bool(level) and not request.unconstrained
    return Plan(
        start=levels.index(level) if level else 0 if layers else last,
        required=bool(request.required),
        climbs=constrained,
        best_fit=constrained or not policy.least_free_first,
        layers=tuple((levels.index(name), size) for name, size in layers) or ((last, 1),),
        balanced=policy.balanced_placement and constrained and not request.required,
    )
