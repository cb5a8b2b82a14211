"""The scheduler with the cluster played in memory: decisions take effect at once, and victims leave when told to."""

import itertools
from collections import Counter
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from pykueue.api import conditions, state
from pykueue.api.clock import as_datetime
from pykueue.api.domains import HOSTNAME
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.meta import ObjectMeta
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, CohortSpec
from pykueue.api.reservations import ReservationSpec
from pykueue.api.topology import TopologyRequest
from pykueue.api.workload import PodSet, Workload, WorkloadSpec, WorkloadStatus
from pykueue.queueing.convert import WorkloadConverter, admission_of
from pykueue.queueing.nodes import read_node
from pykueue.scheduler import (
    AssignNodes,
    Displace,
    PlacementFailed,
    Policy,
    Preempt,
    Reserve,
    Reserved,
    Scheduler,
    VirtualCluster,
    Wait,
)

FAIR = Policy(fair_strategies=("LessThanOrEqualToFinalShare", "LessThanInitialShare"))
CLASSICAL = Policy()
MAX_EVICTIONS = 2000


def quotas(**flavors):
    """One resource group for cpu. A flavor is its nominal quota, or (nominal, borrowingLimit, lendingLimit)."""
    entries = []
    for name, limits in flavors.items():
        values = limits if isinstance(limits, tuple) else (limits,)
        quota = dict(zip(("nominalQuota", "borrowingLimit", "lendingLimit"), values, strict=False))
        entries.append({"name": name, "resources": [{"name": "cpu", **quota}]})
    return [{"coveredResources": ["cpu"], "flavors": entries}]


def pod_set(requests, count=1, name="main", min_count=None, topology=None, **pod):
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": requests}}], **pod}}
    return PodSet(name, template, count, min_count, topology and msgspec.convert(topology, TopologyRequest))


def host(name, allocatable, ready="True", spec=None, **labels):
    """A node that has room for 110 pods, unless `allocatable` says otherwise."""
    status = {"allocatable": {"pods": 110, **allocatable}, "conditions": [{"type": "Ready", "status": ready}]}
    node = {"metadata": {"name": name, "labels": {HOSTNAME: name, **labels}}, "spec": spec or {}, "status": status}
    return read_node(msgspec.json.encode(node)).host


class Rehearsal(VirtualCluster):
    """A virtual cluster with builders for tests, which keeps each decision. No pod is ready until that is reported."""

    def __init__(self, policy=CLASSICAL, tick=1):
        """Each arrival and each end takes `tick` seconds."""
        super().__init__(Scheduler(policy), 1000.0)
        self.tick = tick
        self.converter = WorkloadConverter()
        self.workloads = {}
        self.grants = {}
        self.started = {}
        self.obstacles = {}
        self.reasons = {}
        self.leaving = {}
        self.evictions = Counter()
        self._uids = itertools.count()

    def flavor(self, name, **spec):
        self.scheduler.set_flavor(name, msgspec.convert(spec, ResourceFlavorSpec))

    def topology(self, name, *levels):
        self.scheduler.set_topology(name, levels)

    def node(self, name, allocatable, **fields):
        self.scheduler.capacity.set_node(name, host(name, allocatable, **fields))

    def cohort(self, name, **spec):
        self.scheduler.set_cohort(name, msgspec.convert(spec, CohortSpec))

    def queue(self, name, **spec):
        self.scheduler.set_cluster_queue(name, msgspec.convert(spec, ClusterQueueSpec))

    def policy(self, name, **spec):
        self.scheduler.set_cluster_queue_policy(name, msgspec.convert(spec, ClusterQueuePolicySpec))

    def reserve(self, name, start, end, *, queue="q", cohort="", owner=None, users=(), cpu=None, created=0, **spec):
        """`start` and `end` are in seconds, and `owner` is a LocalQueue's name."""
        spec |= {"start": as_datetime(start), "end": as_datetime(end), "resources": {"cpu": cpu} if cpu else {}}
        spec["from"] = {"cohort": cohort} if cohort else {"clusterQueue": queue}
        if owner or users:
            spec["for"] = {"users": users} | ({"localQueue": {"namespace": "", "name": owner}} if owner else {})
        self.scheduler.set_reservation(name, msgspec.convert(spec, ReservationSpec), created)

    def local_policy(self, name="main", **spec):
        self.scheduler.set_local_queue_policy(f"/{name}", msgspec.convert(spec, LocalQueuePolicySpec))

    def enqueue(self, name, queue, *pod_sets, cpu=None, priority=0, local_queue="main", limit=None, user=""):
        self.now += self.tick
        spec = WorkloadSpec(
            pod_sets or (pod_set({"cpu": cpu}),), local_queue, priority, maximum_execution_time_seconds=limit
        )
        workload = self.workloads[name] = Workload(ObjectMeta(name=name, uid=f"{next(self._uids):06}"), spec)
        demand = self.converter.requests(workload, (), lambda _: None)
        super().submit(replace(self.converter.pending(workload, queue, demand), queued_at=self.now, user=user))
        self.scheduler.validate()

    def submit(self, *args, **kwargs):
        self.enqueue(*args, **kwargs)
        self.settle()

    def finish(self, name):
        self.now += self.tick
        super().finish(name)
        self.scheduler.validate()
        for record in (self.workloads, self.grants, self.leaving):
            record.pop(name, None)

    def wait(self, seconds):
        """Let time pass. Each Workload ends at its time limit."""
        until = self.now + seconds
        while (at := self.next_event) <= until:
            self.advance(at)
            self.settle()
        self.now = max(self.now, until)

    def release(self, name):
        """The victim's pods are gone."""
        del self.leaving[name], self.grants[name]
        self.requeue(self.submitted[name])
        self.scheduler.validate()

    def report(self, name, *, admitted=True, **status):
        """Show the scheduler the Workload as the API server would have it, with these further fields of its status."""
        known, workload, listed = self.scheduler.get(name), self.workloads[name], ()
        since = datetime.fromtimestamp(known.reserved_at, UTC)
        for type in (state.QUOTA_RESERVED, state.ADMITTED)[: 1 + admitted]:
            listed = conditions.put(listed, type, True, type, "", now=since, generation=1)
        admission = admission_of(Reserve(name, known.cluster_queue, self.grants[name]))
        status = replace(msgspec.convert(status, WorkloadStatus), conditions=listed, admission=admission)
        workload = replace(workload, status=status)
        running = replace(self.converter.reserved(workload), queued_at=known.queued_at)
        demand = self.converter.requests(workload, (), lambda _: None)
        self.scheduler.put(self.converter.on_nodes(running, workload, demand, self.scheduler.has_topology), self.now)

    def decide(self):
        """Run the cycles that are due, leaving victims in place."""
        decisions = super().decide()
        self.scheduler.validate()
        return decisions

    def as_started(self, workload):
        return replace(workload, admitted=True)

    def evict(self, victim):
        """Leave the victim in place, until it is released."""

    def carry_out(self, decision):
        super().carry_out(decision)
        match decision:
            case Reserve(key, _, grants):
                self.grants[key], self.started[key] = grants, self.now
                self.reasons.pop(key, None)
            case Preempt(key, _, reason) | Displace(key, reason):
                self.leaving[key] = reason
                self.evictions[key] += 1
            case Wait(key, _, reason, obstacles):
                self.reasons[key], self.obstacles[key] = reason, obstacles
            case AssignNodes(key, placed):
                by_name = {each.pod_set: each for each in placed}
                self.grants[key] = tuple(g._replace(placed=by_name.get(g.name)) for g in self.grants[key])
            case PlacementFailed(key, obstacle, _, evicts):
                self.obstacles[key] = (obstacle,)
                if evicts:
                    self.leaving[key] = "NodeFailures"

    def settle(self, pick=list):
        """Go on until nothing happens for a tick. `pick` chooses which of the victims leave next."""
        before = self.evictions.total()
        while self.decide() or self.leaving or self.scheduler.next_wake <= self.now + self.tick:
            assert self.evictions.total() - before < MAX_EVICTIONS, "evictions loop"
            if self.leaving:
                for name in pick(self.leaving):
                    self.release(name)
            elif self.scheduler.next_wake <= self.now + self.tick:
                self.now = max(self.now, self.scheduler.next_wake)

    @property
    def running(self):
        """Name -> the flavor of its cpu."""
        return {name: grants[0].flavors.get("cpu") for name, grants in self.grants.items()}

    def nodes_of(self, name, index=0):
        """Domain -> pods, for one pod set."""
        placed = self.grants[name][index].placed
        return placed and {"/".join(path): pods for path, pods in placed.domains}

    def charged(self):
        return [record for name in self.submitted if isinstance(record := self.scheduler.get(name), Reserved)]
