"""Which gated pods go where, and which nodes have failed a Workload."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from pykueue.api import domains, keys
from pykueue.api.core import Toleration
from pykueue.api.domains import HOSTNAME, Domains
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.topology import TopologyRequest
from pykueue.api.workload import PodSet, Workload
from pykueue.queueing.nodes import Pod, WorkloadPod
from pykueue.scheduler import NodeInfo, ranks, untolerated

Pods = Sequence[tuple[Pod, WorkloadPod]]
_OFFSET = re.compile(r"[+-]?[0-9]{1,18}")


NOT_READY_SECONDS = 30.0
"""After how long a node that is not ready has failed, where the end of its pods is not waited for."""


class BadOffset(Exception):
    """The pods' index offset is not a number, so no pod can be given a rank."""


class AssignedPodSet(NamedTuple):
    """A pod set with its topology assignment."""

    pod_set: PodSet
    admitted: int
    flavors: tuple[str, ...]
    levels: tuple[str, ...]
    domains: Domains

    @property
    def hostnames(self) -> list[str]:
        return [path[-1] for path, _ in self.domains] if self.levels[-1] == HOSTNAME else []


def assignments_of(workload: Workload) -> Iterator[AssignedPodSet]:
    pod_sets = {pod_set.name: pod_set for pod_set in workload.spec.pod_sets}
    for each in workload.status.admission.pod_set_assignments if workload.status.admission else ():
        if (stored := each.topology_assignment) and (pod_set := pod_sets.get(each.name)):
            count = pod_set.count if each.count is None else each.count
            yield AssignedPodSet(pod_set, count, tuple(each.flavors.values()), stored.levels, domains.decode(stored))


def selectors_for(
    workload: Workload, assignment: AssignedPodSet, pods: Pods, troubled: Collection[str] = ()
) -> Iterator[tuple[Pod, dict[str, str]]]:
    """The gated pods of the pod set that have a place, each with that place's node selector. Raises `BadOffset`.

    A pod whose place is on a `troubled` hostname stays gated, since it could only be failed there.
    """
    members, by_name, offset, running = [], {}, "", 0
    for pod, owned in pods:
        gated = keys.TOPOLOGY in owned.gates
        if owned.labels.get(keys.PODSET) == assignment.pod_set.name and not (gated and owned.deleting):
            selects = None if gated else tuple(owned.node_selector.get(level, "") for level in assignment.levels)
            members.append(ranks.Member(pod.metadata.name, owned.labels, selects))
            by_name[pod.metadata.name] = pod
            offset = offset or owned.index_offset
            running += not (gated or owned.deleting)
    if offset and not _OFFSET.fullmatch(offset):
        raise BadOffset(f"annotation {keys.POD_INDEX_OFFSET} of its pods is {offset[:20]!r}; make it a whole number")
    request = assignment.pod_set.topology_request or TopologyRequest()
    first = int(offset or 0) + ranks.group_offset(workload.spec.pod_sets, assignment.pod_set)
    unhealthy = {*troubled, *(node.name for node in workload.status.unhealthy_nodes)}
    # The assignment keeps the places of pods whose quota was given back.
    given_back = sum(each.count for each in workload.status.reclaimable_pods if each.name == assignment.pod_set.name)
    room = assignment.pod_set.count - given_back - running if given_back else math.inf
    for name, path in ranks.destinations(members, assignment.domains, request, assignment.admitted, first).items():
        if room > 0 and (assignment.levels[-1] != HOSTNAME or path[-1] not in unhealthy):
            room -= 1
            yield by_name[name], dict(zip(assignment.levels, path, strict=True))


class Health(NamedTuple):
    failed: list[str]
    """The hostnames that must be replaced."""
    stuck: list[Pod]
    """Pods that wait for a node which will never take them."""
    recheck_at: float | None = None
    """When the next node will have been not ready for too long."""
    troubled: Collection[str] = ()
    """The hostnames that take no new pod of the Workload, whether or not they have failed it yet."""


def health_of(
    assignments: Sequence[AssignedPodSet],
    pods: Pods,
    host_named: Callable[[str], NodeInfo | None],
    tolerations_of: Callable[[AssignedPodSet], Sequence[Toleration]],
    features: Features = DEFAULT_FEATURES,
    now: float = 0.0,
) -> Health:
    """A Workload's failed nodes and stuck pods. By default, a troubled node fails once none of its pods lives there."""
    if not features.node_replacement:
        return Health([], [])
    timed = features.replace_after_delay or not features.replace_after_pods_end
    assigned: set[str] = set()
    troubled: dict[str, str] = {}
    fails_at: dict[str, float] = {}  # whatever its pods do
    for assignment in assignments:
        assigned.update(hostnames := assignment.hostnames)
        tolerations = tolerations_of(assignment)
        for hostname in hostnames:
            if (host := host_named(hostname)) is None or host.ready is None:
                fails_at[hostname] = now
            elif not host.ready:
                fails_at[hostname] = host.unready_since + NOT_READY_SECONDS if timed else math.inf
                if features.replace_after_pods_end or fails_at[hostname] <= now:
                    troubled[hostname] = host.name
            elif features.replace_on_taints and host.taints and untolerated(host, tolerations):
                troubled[hostname] = host.name
                fails_at[hostname] = math.inf if features.replace_after_pods_end else now
    gone = {hostname for hostname, at in fails_at.items() if at <= now}
    inhabited = {owned.node_name for _, owned in pods if not owned.deleting}
    failed = gone.union(hostname for hostname, name in troubled.items() if name not in inhabited)

    on_nodes = {assignment.pod_set.name for assignment in assignments if assignment.levels[-1] == HOSTNAME}
    stuck = []
    for pod, owned in pods:
        unbound = not (owned.node_name or owned.gates or owned.deleting)
        if unbound and owned.labels.get(keys.PODSET) in on_nodes:
            wanted = owned.node_selector.get(HOSTNAME, "")
            if wanted in troubled or (wanted not in assigned and host_named(wanted)):
                stuck.append(pod)
    recheck_at = min((at for at in fails_at.values() if now < at < math.inf), default=None)
    return Health(sorted(failed), stuck, recheck_at, troubled.keys())
