"""Kueue's feature gates: the table of what moving each does, and the one place where they are read by name."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from pykueue.api.features import Features
from pykueue.api.validation.common import Violation, quoted, shown

ON, OFF = True, False


class Gate(NamedTuple):
    """One row of the table."""

    name: str
    default: bool
    moved: str
    """What the other value does, or why it does nothing."""
    switch: str = ""
    """The field of `Features` that it sets. Without one, moving it changes nothing here."""
    needs: str = ""
    """The gates without which it is off, with spaces between."""
    setting: str = ""
    """The key of the Configuration that counts only while it is on."""
    refused: bool = False
    """It cannot be moved off its default."""


def _implementation(name: str, needs: str = "") -> Gate:
    return Gate(name, ON, "it only picks between Kueue's implementations", needs=needs)


def _fix(name: str, kept: str, needs: str = "") -> Gate:
    return Gate(name, ON, f"it switches off a fix in Kueue, and here {kept}", needs=needs)


_TAS, _REPLACEMENT, _DRA = "TopologyAwareScheduling", "TASFailedNodeReplacement", "KueueDRAIntegration"

# fmt: off
_TABLE = (
    # Scheduling
    Gate("AdmissionFairSharing", ON, "past usage does not order LocalQueues", "admission_fair_sharing",
         setting="admissionFairSharing"),
    Gate("ConcurrentAdmission", OFF, "a job can wait for every flavor at once, and move to a better one",
         "concurrent_admission"),
    _fix("FairSharingPreemptWithinNominal", "a preemptor within its nominal quota need not pass the rules of shares"),
    _fix("FairSharingPrioritizeNonBorrowing", "heads that do not borrow still go first"),
    Gate("FlavorFungibility", ON, "`flavorFungibility` is ignored, and the first flavor that fits is taken",
         "flavor_fungibility"),
    _fix("FlavorFungibilityPreserveScanProgress", "a scan of flavors still goes on where it stopped",
         needs="FlavorFungibility"),
    Gate("PartialAdmission", ON, "a job starts with all its pods or not at all", "partial_admission"),
    Gate("PrioritizePreemptorWorkloads", OFF, "a preemptor that waits for its victims goes first in its cohort",
         "preemptors_first"),
    Gate("PriorityBoost", OFF, "a Workload's `priority-boost` annotation adds to its priority", "priority_boost"),
    Gate("PrioritySortingWithinCohort", ON, "the heads of different ClusterQueues go by age, not by priority",
         "priority_within_cohort"),
    Gate("QuotaCheckStrategy", ON, "a resource that a ClusterQueue does not cover is never free",
         "quota_check_strategy", setting="resources.quotaCheckStrategy"),
    Gate("ReclaimablePods", ON, "finished pods give no quota back before their job ends", "reclaimable_pods"),
    _fix("RecomputeAssignmentUponPreemptionTargetsOverlap", "a head that shares victims is still tried again at once"),
    Gate("SchedulerLibraryIntegration", OFF, "it runs kube-scheduler's plugins, which are Go code", refused=True),
    _implementation("SchedulingEquivalenceHashing"),
    _implementation("VectorizedResourceRequests"),

    # Jobs and Workloads
    Gate("AdmissionGatedBy", ON, "the `admission-gated-by` annotation is not checked, copied or obeyed",
         "admission_gates"),
    Gate("AssignQueueLabelsForPods", ON, "pods get no labels that name their queues", "queue_labels"),
    _fix("CleanupProvisioningRequestsOnEviction", "an evicted Workload's ProvisioningRequests are still deleted"),
    _fix("DeferRayServiceFinalizationForRedisCleanup", "a deleted RayService keeps its quota while Redis is cleaned"),
    Gate("DisableWaitForPodsReady", OFF, "`waitForPodsReady` is off", "ignore_pods_ready"),
    Gate("ElasticJobsViaWorkloadSlices", ON, "the `elastic-job` annotation is ignored, so a resize stops the job",
         "elastic_jobs"),
    Gate("FailureRecoveryPolicy", OFF, "pods that allow it are deleted by force from unreachable nodes",
         "failure_recovery"),
    Gate("FastQuotaReleaseInPodIntegration", OFF, "evicted pods give their quota back as they begin to terminate",
         "fast_quota_release"),
    _fix("FinishOrphanedWorkloads", "a Workload whose job is gone still finishes"),
    _fix("LWSImmutableGroupSize", "the size of a LeaderWorkerSet's groups stays fixed"),
    Gate("ManagedJobsNamespaceSelectorAlwaysRespected", ON,
         "Kueue refuses that too, and the way to manage a namespace is `managedJobsNamespaceSelector`", refused=True),
    _fix("PodIntegrationValidateGroupOwner", "a pod group still adopts only a group's Workload"),
    Gate("RejectUpdatesToCQWithInvalidOnFlavors", OFF,
         "a ClusterQueue with wrong `onFlavors` must be mended before any other edit", "strict_on_flavors"),
    _fix("RemoveFinalizersWithStrictPatch", "finalizers are still removed with a check of the version"),
    Gate("ShortWorkloadNames", OFF, "the names of new Workloads have at most 63 characters", "short_names"),
    _fix("SkipAncestorCheckForDeletedWorkloads", "a job that is being deleted still needs no owner"),
    Gate("SparkApplicationIntegration", OFF, "SparkApplications can be queued", "spark"),
    Gate("UnadmittedWorkloadsExplicitStatus", OFF, "a new Workload says that it waits even before it is tried",
         "explicit_status", needs="UnadmittedWorkloadsObservability"),
    Gate("UnadmittedWorkloadsObservability", ON,
         "the reasons for waiting are `Pending`, `Inadmissible` and `Waiting`, and have no metrics",
         "unadmitted_reasons"),
    _fix("ValidateRayAndSparkJobUpdates", "edits of Ray and Spark jobs are still checked"),
    Gate("WorkloadIdentifierAnnotations", ON,
         "the names of pod groups and prebuilt Workloads are written as labels where they fit, though read as either",
         "identifier_annotations"),
    Gate("WorkloadPriorityClassDefaulting", ON, "no job gets the WorkloadPriorityClass `default` unasked",
         "default_priority_class"),
    Gate("WorkloadRequestUseMergePatch", OFF, "a Workload's status is written by merge patch, not server-side apply",
         "merge_patch_status"),
    _fix("WorkloadValidateResourcesAreNonNegative", "negative requests are still refused"),
    _fix("WorkloadValidationForPodSetMetadata", "the labels and annotations of pod sets are still checked"),

    # Topology
    Gate(_TAS, ON, "topology requests and `topologyName` are ignored, and pods are not placed on nodes", "topology"),
    Gate("ElasticJobsViaWorkloadSlicesWithTAS", OFF, "an elastic job that has shrunk gives up its last nodes"
         " with its next slice", "elastic_topology",
         needs=f"ElasticJobsViaWorkloadSlices {_TAS}"),
    _fix("SkipReassignmentForPodOwnedWorkloads", "a lone pod is still not placed again"),
    _implementation("TASAssignmentsEncodingByHostnamePrefix"),
    Gate("TASBalancedPlacement", OFF, "pods that prefer a level are spread evenly over the fewest nodes",
         "balanced_placement", needs=_TAS),
    _implementation("TASCacheNodeMatchResults"),
    _implementation("TASCacheTopologyTree"),
    _implementation("TASCachingRemainingResources"),
    Gate(_REPLACEMENT, ON, "a failed node causes neither a replacement nor an eviction", "node_replacement",
         needs=_TAS),
    Gate("TASFailedNodeReplacementFailFast", ON, "a Workload waits for a replacement node, and is not evicted",
         "replacement_fails_fast", needs=_REPLACEMENT),
    _fix("TASHandleOverlappingFlavors", "flavors that share nodes still see each other's usage", needs=_TAS),
    Gate("TASMultiLayerTopology", ON, "the annotation for several layers of slices is refused", "slice_layers",
         needs=_TAS),
    Gate("TASProfileMixed", ON, "unconstrained pods go to the fewest nodes, not to the fullest", "least_free_first",
         needs=_TAS),
    _fix("TASRecomputeAssignmentWithinSchedulingCycle", "a head that lost its nodes is still tried again at once",
         needs=_TAS),
    Gate("TASReplaceNodeDueToNotReadyOverFixedTime", OFF,
         "a node fails after 30 s of not being ready, even if pods still run there", "replace_after_delay",
         needs=_REPLACEMENT),
    Gate("TASReplaceNodeOnNodeTaints", ON, "no taint makes a node fail", "replace_on_taints", needs=_TAS),
    Gate("TASReplaceNodeOnPodTermination", ON,
         "a node fails after 30 s of not being ready, or at once with a taint, whatever its pods do",
         "replace_after_pods_end", needs=_REPLACEMENT),
    Gate("TASRespectNodeAffinityPreferred", OFF, "preferred node affinity counts before the tightest fit",
         "preferred_affinity", needs=_TAS),
    _fix("TASValidateWorkloadSliceSize", "a slice size below 1 is still refused"),

    # Devices
    Gate(_DRA, ON, "a Workload with resource claims is not admitted", "devices",
         setting="resources.deviceClassMappings"),
    Gate("KueueDRAIntegrationConsumableCapacity", OFF,
         "a device class mapping can have a `capacity` source, to charge a claim its share of a device",
         "consumable_capacity", needs=_DRA),
    Gate("KueueDRAIntegrationExtendedResource", ON,
         "an extended resource is charged under its own name, not under its DeviceClass's", "extended_resources",
         needs=_DRA),
    Gate("KueueDRAIntegrationPartitionableDevices", ON, "a `counter` source of a device class mapping is refused",
         "partitionable_devices", needs=_DRA),
    _fix("KueueDRARejectWorkloadsWhenDRADisabled", "devices are still never admitted uncounted"),

    # Several clusters
    Gate("MultiKueue", ON, "nothing is dispatched, and no job gets a `managedBy`", "multikueue", setting="multiKueue"),
    Gate("MultiKueueAdaptersForCustomJobs", ON, "kinds that another controller queues are not dispatched",
         "dispatch_external_kinds", setting="multiKueue.externalFrameworks"),
    Gate("MultiKueueClusterProfile", OFF, "a worker can be named by its ClusterProfile", "cluster_profiles",
         setting="multiKueue.clusterProfile"),
    Gate("MultiKueueIncrementalDispatcherConfig", ON, "the incremental dispatcher adds 3 workers in each round",
         "dispatch_step_size", setting="multiKueue.incrementalDispatcherConfig"),
    Gate("MultiKueueIncrementalDispatcherRespectConfigOrder", ON,
         "the incremental dispatcher takes workers in the order of their names", "dispatch_in_listed_order"),
    _fix("MultiKueueKubeConfigPathValidation", "a kubeconfig file must still be under `/etc/multikueue/kubeconfigs`"),
    Gate("MultiKueueManagerQuotaAutomation", OFF, "`quotaManagement: Automated` sums the workers' quotas",
         "quota_automation"),
    Gate("MultiKueueOrchestratedPreemption", OFF, "one worker at a time may preempt for a job",
         "orchestrated_preemption"),
    Gate("MultiKueueRemoteSpecSync", ON, "edits of a RayService's `serveConfigV2` do not reach its worker",
         "remote_spec_sync"),

    # Metrics and servers
    Gate("CustomMetricLabels", OFF, "metrics get the labels of `metrics.customLabels`", "custom_metric_labels",
         setting="metrics.customLabels"),
    Gate("LocalQueueMetrics", ON, "LocalQueues have no metrics", "local_queue_metrics",
         setting="metrics.localQueueMetrics"),
    Gate("MetricForWorkloadCreationLatency", ON, "the time to create a Workload has no metric",
         "creation_latency_metric"),
    Gate("MetricsForCohorts", ON, "the `kueue_cohort_subtree_*` and `*_info` metrics of cohorts and queues are gone",
         "cohort_metrics"),
    Gate("TLSOptions", ON, "the servers use the default TLS settings", "tls_options", setting="tls"),
    Gate("VisibilityOnDemand", ON, "the visibility and explain APIs are not served", "visibility",
         setting="visibilityServer"),
)
# fmt: on

GATES = {gate.name: gate for gate in _TABLE}

_RETIRED_NAMES = """
    AdmissionCheckValidationRules ConfigurableResourceTransformations ExposeFlavorsInLocalQueue
    FlavorFungibilityImplicitPreferenceDefault HierarchialCohorts HierarchicalCohorts KeepQuotaForProvReqRetry
    LendingLimit LocalQueueDefaulting ManagedJobsNamespaceSelector MultiKueueAllowInsecureKubeconfigs
    MultiKueueBatchJobWithManagedBy MultiKueueRedoAdmissionOnEvictionInWorker MultiKueueWaitForWorkloadAdmitted
    MultiplePreemptions ObjectRetentionPolicies PropagateBatchJobLabelsToWorkload ProvisioningACC QueueVisibility
    SanitizePodSets SchedulerLongRequeueInterval SchedulerTimestampPreemptionBuffer
    SkipFinalizersForPodsSuspendedByParent TASImplicitDefaultUnconstrained TASLeastAllocated TASMostFreeCapacity
    TASProfileLeastFreeCapacity TASProfileMostFreeCapacity WorkloadResourceRequestsSummary
"""
RETIRED = dict.fromkeys(_RETIRED_NAMES.split(), "") | {
    "DRAExtendedResources": "KueueDRAIntegrationExtendedResource",
    "DynamicResourceAllocation": _DRA,
}
"""The gates that Kueue once had, each with its present name if it has one."""

_BOOLEANS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


def features_of(given: Mapping[str, bool]) -> Features:
    return Features(**{gate.switch: is_on(gate.name, given) for gate in _TABLE if gate.switch})


def is_on(name: str, given: Mapping[str, bool]) -> bool:
    """Whether a gate is on, together with all that it needs."""
    gate = GATES[name]
    return given.get(name, gate.default) and all(is_on(needed, given) for needed in gate.needs.split())


def check_gates(given: Mapping[str, Any]) -> Iterator[tuple[str, Violation]]:
    """Each gate that is refused, and why. One that is on only by default goes off with what it needs."""
    for name, wanted in given.items():
        if problem := _problem(name, wanted, given):
            yield name, Violation(path_of(name), problem)


def path_of(name: str) -> str:
    return f"featureGates[{shown(name)}]"


def parse_flag(text: str) -> dict[str, bool]:
    """The gates in the value of `--feature-gates`. Raises ValueError with the fix."""
    gates = {}
    for pair in filter(None, map(str.strip, text.split(","))):
        name, _, value = (part.strip() for part in pair.partition("="))
        if value.lower() not in _BOOLEANS:
            raise ValueError(f"{quoted(pair)} is not valid here; write Name=true or Name=false, with commas between")
        gates[name] = _BOOLEANS[value.lower()]
    return gates


def _problem(name: str, wanted: object, given: Mapping[str, bool]) -> str:
    if name in RETIRED:
        return ""
    if (gate := GATES.get(name)) is None:
        known = {each.lower(): each for each in (*GATES, *RETIRED)}
        close = get_close_matches(name[:100].lower(), known, n=1, cutoff=0.7)
        return "unknown feature gate; " + (f"did you mean {known[close[0]]}?" if close else "remove it")
    if gate.refused and wanted != gate.default:
        return f"pykueue cannot switch this {'on' if wanted else 'off'}, as {gate.moved.replace('`', '')}; remove it"
    missing = [needed for needed in gate.needs.split() if not is_on(needed, given)]
    return f"needs {missing[0]}, which is off; switch that on, or this off" if wanted and missing else ""
