"""A small seeded cluster: its Configuration, its queues, and the jobs that will be submitted. CPU is all it counts."""

from dataclasses import dataclass

from pykueue.api.checks import AdmissionCheck
from pykueue.api.config.settings import (
    Configuration,
    FairSharing,
    Integrations,
    ObjectRetentionPolicies,
    RequeuingStrategy,
    WaitForPodsReady,
    WorkloadRetention,
)
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.workload import WorkloadPriorityClass
from tests.faults.kinds.job import NAMESPACE, Plan

BUSY_SECONDS = 20
"""Users submit and meddle for this long."""
PRIORITIES = {"low": 0, "middle": 50, "high": 100}


@dataclass(frozen=True)
class World:
    config: Configuration
    objects: list
    """Pairs of a resource and a manifest."""
    local_queues: list[str]
    largest_job: int
    """This many pods fit in every queue's own quota, so every job can finish."""
    plans: list[Plan]
    policies: list = ()
    """Pairs like `objects`."""
    nodes: list = ()
    submitters: tuple = ("",)

    @property
    def unserved(self):
        """The kinds whose CRDs are not installed."""
        return () if self.policies else ("clusterqueuepolicies", "localqueuepolicies", "reservations")


def draw_world(rng, on_offer):
    kinds = rng.sample(on_offer, rng.randint(min(2, len(on_offer)), len(on_offer)))
    configuration = _configuration(rng, kinds)
    flavors, largest = ["spot", "reserved"][: rng.choice([1, 1, 2])], rng.randint(2, 3)
    cohorts = rng.choice([[""], ["left"], ["left"], ["left", "right"]])
    checked = rng.random() < 0.3
    objects = [manifest(ResourceFlavor, name, spec={"nodeLabels": {"pool": name}}) for name in flavors]
    objects += [manifest(WorkloadPriorityClass, name, value=value) for name, value in PRIORITIES.items()]
    if checked:
        objects.append(manifest(AdmissionCheck, "budget", spec={"controllerName": "example.com/budget"}))
    if len(cohorts) > 1:
        for name in cohorts:
            groups = _quota(rng, flavors, 0, shared=True)
            objects.append(manifest(Cohort, name, spec={"parentName": "top", "resourceGroups": groups}))
    local_queues = [f"lq-{number}" for number in range(rng.randint(1, 3 if cohorts[0] else 2))]
    for number, name in enumerate(local_queues):
        spec = _cluster_queue(rng, flavors, largest, rng.choice(cohorts), checked=checked)
        objects.append(manifest(ClusterQueue, f"cq-{number}", spec=spec))
        objects.append(manifest(LocalQueue, name, spec={"clusterQueue": f"cq-{number}"}))
    rng.shuffle(objects)
    rush = rng.choice([0.1, 5, BUSY_SECONDS / 2])
    plans = [
        Plan(
            kind=rng.choice(kinds),
            name=f"job-{number}",
            at=rng.uniform(0, rush),
            queue=rng.choice(local_queues),
            priority=rng.choice(["", *PRIORITIES]),
            pods=rng.randint(1, largest),
            time_limit=rng.randint(2, 8) if rng.random() < 0.1 else None,
            false_starts=rng.choice([0, 0, 0, 0, 1, 2]) if configuration.wait_for_pods_ready else 0,
            lingers=rng.random() < 0.25,
        )
        for number in range(rng.randint(3, 5))
    ]
    if rng.random() < 0.2:
        plans = _ever_more_urgent(plans, largest)
    return World(configuration, objects, local_queues, largest, plans)


def _ever_more_urgent(plans, pods):
    """Each job wants the whole of one queue when the one before is half done."""
    return [
        plan._replace(at=4 * number, queue=plans[0].queue, priority=priority, pods=pods)
        for number, (plan, priority) in enumerate(zip(plans, PRIORITIES, strict=False))
    ]


def _configuration(rng, kinds):
    backoff = RequeuingStrategy(rng.choice(["Eviction", "Creation"]), rng.choice([None, 1]), 1, 4)
    pods_ready = WaitForPodsReady(6, rng.choice([2, 6]), rng.random() < 0.3, backoff)
    fair = FairSharing(("LessThanOrEqualToFinalShare", "LessThanInitialShare")[: rng.randint(1, 2)])
    retention = WorkloadRetention(rng.choice([None, None, 0, 3]), rng.choice([None, None, 0, 3]))
    return Configuration(
        integrations=Integrations(tuple(dict.fromkeys(kind.framework for kind in kinds))),
        wait_for_pods_ready=rng.choice([None, pods_ready]),
        fair_sharing=rng.choice([None, None, fair]),
        object_retention_policies=ObjectRetentionPolicies(retention),
    )


def _cluster_queue(rng, flavors, least, cohort, *, checked):
    reclaim = rng.choice(["Never", "LowerPriority", "Any"])
    spec = {
        "namespaceSelector": {},
        "queueingStrategy": rng.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"]),
        "resourceGroups": _quota(rng, flavors, least, shared=bool(cohort)),
        "flavorFungibility": {"whenCanPreempt": rng.choice(["MayStopSearch", "TryNextFlavor"])},
        "preemption": {
            "withinClusterQueue": rng.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"]),
            "reclaimWithinCohort": reclaim,
            "borrowWithinCohort": {"policy": "Never" if reclaim == "Never" else rng.choice(["Never", "LowerPriority"])},
        },
    }
    if cohort:
        spec["cohortName"] = cohort
    if checked and rng.random() < 0.7:
        rule = {"name": "budget", "onFlavors": flavors[: rng.randint(0, 1)]}
        spec["admissionChecksStrategy"] = {"admissionChecks": [rule]}
    return spec


def _quota(rng, flavors, least, *, shared):
    def cpu(nominal):
        limits = [name for name in ("borrowingLimit", "lendingLimit") if shared and rng.random() < 0.3]
        return {"name": "cpu", "nominalQuota": str(nominal), **{name: str(rng.randint(0, nominal)) for name in limits}}

    nominals = [least + rng.randint(0, 1), rng.randint(0, 2)]
    quotas = [{"name": name, "resources": [cpu(nominal)]} for name, nominal in zip(flavors, nominals, strict=False)]
    return [{"coveredResources": ["cpu"], "flavors": quotas}]


def manifest(kind, name, **fields):
    metadata = {"name": name, "namespace": NAMESPACE} if kind.resource.namespaced else {"name": name}
    return kind.resource, {"metadata": metadata, **fields}
