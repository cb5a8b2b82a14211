"""A pod template's topology annotations, as a pod set's `topologyRequest`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.topology import SliceConstraint, TopologyRequest
from pykueue.api.validation.common import is_qualified_name
from pykueue.api.workload import PodSet
from pykueue.jobs.fields import JobError, boolean, positive_integer

MAX_SLICE_LAYERS = 3

_MODES = (keys.PODSET_REQUIRED_TOPOLOGY, keys.PODSET_PREFERRED_TOPOLOGY, keys.PODSET_UNCONSTRAINED_TOPOLOGY)
_SLICE = (keys.PODSET_SLICE_REQUIRED_TOPOLOGY, keys.PODSET_SLICE_SIZE)
_LAYERS = keys.PODSET_SLICE_REQUIRED_TOPOLOGY_CONSTRAINTS


def topology_request(annotations: Mapping[str, str], ranks: TopologyRequest) -> TopologyRequest | None:
    """The request that the annotations make, with the kind's index labels from `ranks`. Raises `JobError`."""
    request = ranks
    if annotations:
        required, preferred, unconstrained = map(annotations.get, _MODES)
        level, size = map(annotations.get, _SLICE)
        request = replace(
            ranks,
            required=required or "",
            preferred=preferred or "",
            unconstrained=None if unconstrained is None else boolean(_MODES[2], unconstrained),
            pod_set_group_name=annotations.get(keys.PODSET_GROUP_NAME, "") if required or preferred else "",
            pod_set_slice_required_topology=level or "",
            pod_set_slice_size=None if size is None else positive_integer(_SLICE[1], size),
            podset_slice_required_topology_constraints=_layers(annotations[_LAYERS]) if _LAYERS in annotations else (),
        )
    return None if request == TopologyRequest() else request


def _layers(text: str) -> tuple[SliceConstraint, ...]:
    try:
        layers = msgspec.json.decode(text, type=tuple[SliceConstraint, ...])
    except (msgspec.DecodeError, RecursionError) as error:
        raise JobError(f'{error}; write JSON like [{{"topology": "rack", "size": 4}}]', field=_LAYERS) from None
    if not 1 <= len(layers) <= MAX_SLICE_LAYERS or not all(0 < layer.size < 2**31 for layer in layers):
        raise JobError(f"give 1 to {MAX_SLICE_LAYERS} layers, each with a size of at least 1", field=_LAYERS)
    return layers


def contradictions(
    annotations: Mapping[str, str], count: int | None, features: Features = DEFAULT_FEATURES
) -> Iterator[tuple[str, str]]:
    """Each annotation that does not go with the others, and the fix. `count` is the pod set's, if it is known."""
    if not features.topology:
        return
    if _LAYERS in annotations and not features.slice_layers:
        yield _LAYERS, f"is switched off in this cluster; ask for one layer with {_SLICE[0]}"
    request = topology_request(annotations, TopologyRequest()) or TopologyRequest()
    if len(modes := [key for key in _MODES if key in annotations]) > 1:
        yield modes[1], f"contradicts {modes[0]}; keep one of them"
    levels = [(key, annotations[key]) for key in (*_MODES[:2], _SLICE[0]) if key in annotations]
    levels += [(_LAYERS, layer.topology) for layer in request.podset_slice_required_topology_constraints]
    for key, level in levels:
        if not is_qualified_name(level):
            yield key, f"{level!r} is not a node label; name a level of the Topology"
    yield from _slice_contradictions(annotations, request, count)
    if (group := annotations.get(keys.PODSET_GROUP_NAME)) is not None:
        if group.isascii() and group.isdigit() and len(group.lstrip("0")) <= 20 and int(group.lstrip("0") or 0) < 2**64:
            yield keys.PODSET_GROUP_NAME, "cannot be a number; give the group a name"
        if any(key in annotations for key in (*_SLICE, _LAYERS)):
            yield keys.PODSET_GROUP_NAME, "a group cannot be sliced; remove it or the slice annotations"
        if not (request.required or request.preferred):
            yield keys.PODSET_GROUP_NAME, f"a group needs a level; add {_MODES[0]} or {_MODES[1]}"


def group_contradictions(pod_sets: Sequence[PodSet]) -> Iterator[tuple[str, str]]:
    """Each pod set whose group is not one leader and its workers at one level, and the fix."""
    groups: dict[str, list[tuple[PodSet, TopologyRequest]]] = {}
    for pod_set in pod_sets:
        if (request := pod_set.topology_request) and request.pod_set_group_name:
            groups.setdefault(request.pod_set_group_name, []).append((pod_set, request))
    for group, members in groups.items():
        name = members[0][0].name
        if len(members) != 2:
            yield name, f"group {group!r} has {len(members)} pod sets; give it two, a leader and its workers"
        elif all(pod_set.count != 1 for pod_set, _ in members):
            yield name, f"group {group!r} has no leader; give one of its pod sets a single pod"
        elif len({(request.required, request.preferred) for _, request in members}) > 1:
            yield name, f"the pod sets of group {group!r} ask for different topologies; give both the same"


def _slice_contradictions(
    annotations: Mapping[str, str], request: TopologyRequest, count: int | None
) -> Iterator[tuple[str, str]]:
    given = [key for key in _SLICE if key in annotations]
    layers = request.podset_slice_required_topology_constraints
    if layers and given:
        yield _LAYERS, f"contradicts {given[0]}; keep one of them"
    elif len(given) == 1:
        yield given[0], f"{_SLICE[0]} and {_SLICE[1]} go together; set both"
    if len({layer.topology for layer in layers}) < len(layers):
        yield _LAYERS, "names a level twice; give each layer its own"
    if any(outer.size % inner.size for outer, inner in pairwise(layers)):
        yield _LAYERS, "each size must divide the one before it"
    size = layers[0].size if layers else request.pod_set_slice_size
    if size is not None and count is not None and size > count:
        yield _LAYERS if layers else _SLICE[1], f"a slice of {size} exceeds the {count} pods; make it smaller"
