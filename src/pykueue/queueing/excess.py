"""Comparing the pods that a job really runs with what its Workload holds.

Only what the job itself asks for can be excess. The cluster's own additions are not: LimitRange defaults, overhead,
and small injected sidecars. Nor is a change of the Configuration since the admission.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pykueue.api import quantity
from pykueue.api.core import Container, PodSpec, PodTemplate
from pykueue.api.workload import PodSet, Workload
from pykueue.queueing import real_size
from pykueue.queueing.admitted_pods import AdmittedPod, PodSize
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.real_size import RealSize
from pykueue.queueing.requests import Amounts, chargeable, pod_requests

SIDECAR_ALLOWANCE = {
    "cpu": quantity.parse(1),
    "memory": quantity.parse("2Gi"),
    "ephemeral-storage": quantity.parse("10Gi"),
}
"""What the containers that other webhooks inject into a pod may request together, and not count as excess."""

_REVISIONS = ("ReplicaSet", "RayCluster")
"""The kinds of which an operator runs two during an update."""
_MOST_REVISIONS = 3
"""The one in use, the next, and the last while it drains."""
_DEFAULTED = re.compile(r"([^:;]+) request for (?:init )?container ([^;]+)")


class Excess(NamedTuple):
    """The resources of which a job runs more than its Workload holds."""

    running: Mapping[str, int]
    held: Mapping[str, int]
    within_admission: bool
    """Whether the job was admitted with that much, and has given some back since. Its surplus pods may soon go."""
    real_sizes: Mapping[str, RealSize]
    """The sizes, by pod set, at which the Workload would cover its pods. Empty if it asks for no pods."""
    surge: bool = False
    """Whether all of it is the surge of a rolling update, which is allowed for a while."""

    def describe(self) -> str:
        def listed(amounts: Mapping[str, int]) -> str:
            return " and ".join(f"{quantity.format_clamped(name, n)} {name}" for name, n in amounts.items())

        return f"Its pods request {listed(self.running)}, but it holds {listed(self.held)}"


class _Counts(NamedTuple):
    granted: int
    held: int


def excess_of(
    workload: Workload, pods: Sequence[AdmittedPod], covered: Collection[str], converter: WorkloadConverter
) -> Excess | None:
    """The excess of the live `pods` over their Workload's quota, in the resources that its ClusterQueue covers."""

    def total(requests: Iterable[tuple[Amounts, int]]) -> Counter[str]:
        found = Counter[str]()
        for each, count in requests:
            found.update({name: n * count for name, n in chargeable(each, converter.rules).items() if name in covered})
        return found

    def whole(members: Iterable[AdmittedPod]) -> Counter[str]:
        return total((_requests(size.spec), n) for size, n in Counter(pod.size for pod in members).items())

    held = Counter[str]()
    for pair, amount in converter.reserved(workload).usage.items():
        held[pair.resource] += amount
    if not whole(pods) - held:
        return None
    counts, counted = _counts(workload), _without_surge(pods, workload)
    specs = {pod_set.name: _spec_of(pod_set) for pod_set in workload.spec.pod_sets}
    asked = {name: pod_requests(spec, (), {})[0] for name, spec in specs.items()}
    held |= total((asked[name], each.held) for name, each in counts.items())

    def own(members: Iterable[AdmittedPod]) -> Counter[str]:
        alike = Counter((pod.pod_set, pod.size) for pod in members)
        return total((_own_requests(size, specs.get(name)), n) for (name, size), n in alike.items())

    running = own(pod for members in counted.values() for pod in members)
    if not (over := sorted(running - held)):
        over = sorted((running := own(pods)) - held)
        return Excess({n: running[n] for n in over}, {n: held[n] for n in over}, False, {}, True) if over else None
    granted = held | total((asked[name], each.granted) for name, each in counts.items())
    # A job that restarts needs again what it gave back, and asks for that by itself once it is requeued.
    first_time = not real_size.recorded(workload)
    payers = {name: count for name, each in counts.items() if (count := each.granted if first_time else each.held)}
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, members in counted.items() if payers else ():
        totals[name if name in payers else next(iter(payers))] += whole(members)
    sizes = {}
    for name, amounts in totals.items():
        share = min(len(counted.get(name, ())) or payers[name], payers[name])
        runs = {resource: -(-amount // share) for resource, amount in amounts.items()}
        sizes[name] = RealSize.of(chargeable(asked[name], converter.rules), runs)
    return Excess({n: running[n] for n in over}, {n: held[n] for n in over}, not running - granted, sizes)


def _counts(workload: Workload) -> dict[str, _Counts]:
    assert workload.status.admission is not None
    given = {each.name: each.count for each in workload.status.admission.pod_set_assignments}
    spare = {each.name: each.count for each in workload.status.reclaimable_pods}
    counts = {}
    for pod_set in workload.spec.pod_sets:
        granted = given.get(pod_set.name) or pod_set.count
        counts[pod_set.name] = _Counts(granted, max(0, min(granted, pod_set.count - spare.get(pod_set.name, 0))))
    return counts


def _without_surge(pods: Sequence[AdmittedPod], workload: Workload) -> dict[str, list[AdmittedPod]]:
    """The pods by pod set. Where an operator keeps a few revisions, only those of the largest one count."""
    job = workload.metadata.controller
    by_set: defaultdict[str, list[AdmittedPod]] = defaultdict(list)
    revisions: defaultdict[str, dict[str, list[AdmittedPod]]] = defaultdict(dict)
    for pod in pods:
        by_set[pod.pod_set].append(pod)
        if job and pod.owner and pod.owner.kind in _REVISIONS and pod.owner.uid != job.uid:
            revisions[pod.pod_set].setdefault(pod.owner.uid, []).append(pod)
    few = {name: each for name, each in revisions.items() if len(each) <= _MOST_REVISIONS}
    return by_set | {name: max(each.values(), key=len) for name, each in few.items()}


def _spec_of(pod_set: PodSet) -> PodSpec:
    return PodTemplate.of(pod_set.template).spec


@lru_cache(maxsize=4096)
def _requests(spec: bytes) -> Amounts:
    return pod_requests(msgspec.json.decode(spec, type=PodSpec), (), {})[0]


def _own_requests(size: PodSize, template: PodSpec | None) -> Amounts:
    """The pod's requests, less what the cluster has added to those of its template."""
    spec = msgspec.json.decode(size.spec, type=PodSpec)
    defaulted = {name.strip(): listed.replace(",", " ").split() for listed, name in _DEFAULTED.findall(size.defaulted)}

    def requests(names: Collection[str] | None) -> Amounts:
        def kept(containers: Iterable[Container]) -> Iterator[Container]:
            for each in containers:
                if names is None or each.name in names:
                    own = {k: v for k, v in each.resources.requests.items() if k not in defaulted.get(each.name, ())}
                    yield replace(each, resources=replace(each.resources, requests=own, limits={}))

        bare = PodSpec(tuple(kept(spec.containers)), tuple(kept(spec.init_containers)), spec.resources)
        return pod_requests(bare, (), {})[0]

    everything = requests(None)
    named = {each.name for each in (*template.containers, *template.init_containers)} if template else set()
    if named.isdisjoint(each.name for each in spec.containers):
        return everything  # its operator names the containers, so none can be told to be injected
    own = requests(named)
    injected = {name: value - own.get(name, 0) for name, value in everything.items()}
    return own | {name: everything[name] for name, value in injected.items() if value > SIDECAR_ALLOWANCE.get(name, 0)}
