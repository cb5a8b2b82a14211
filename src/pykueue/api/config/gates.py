"""Kueue's feature gates. There is no gate system here: a file may name a gate only to ask for Kueue's default."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from pykueue.api.validation.violation import Violation, shown

# These two can be set either way.
DISABLE_WAIT_FOR_PODS_READY = "DisableWaitForPodsReady"
SPARK_INTEGRATION = "SparkApplicationIntegration"

_ON = """
    AdmissionFairSharing AdmissionGatedBy AssignQueueLabelsForPods CleanupProvisioningRequestsOnEviction
    DeferRayServiceFinalizationForRedisCleanup ElasticJobsViaWorkloadSlices FairSharingPreemptWithinNominal
    FairSharingPrioritizeNonBorrowing FinishOrphanedWorkloads FlavorFungibility
    FlavorFungibilityPreserveScanProgress KueueDRAIntegration KueueDRAIntegrationExtendedResource
    KueueDRAIntegrationPartitionableDevices KueueDRARejectWorkloadsWhenDRADisabled LWSImmutableGroupSize
    LocalQueueMetrics ManagedJobsNamespaceSelectorAlwaysRespected MetricForWorkloadCreationLatency MetricsForCohorts
    MultiKueue MultiKueueAdaptersForCustomJobs MultiKueueIncrementalDispatcherConfig
    MultiKueueIncrementalDispatcherRespectConfigOrder MultiKueueKubeConfigPathValidation MultiKueueRemoteSpecSync
    PartialAdmission PodIntegrationValidateGroupOwner PrioritySortingWithinCohort QuotaCheckStrategy ReclaimablePods
    RecomputeAssignmentUponPreemptionTargetsOverlap RemoveFinalizersWithStrictPatch SchedulingEquivalenceHashing
    SkipAncestorCheckForDeletedWorkloads SkipReassignmentForPodOwnedWorkloads TASAssignmentsEncodingByHostnamePrefix
    TASCacheNodeMatchResults TASCacheTopologyTree TASCachingRemainingResources TASFailedNodeReplacement
    TASFailedNodeReplacementFailFast TASHandleOverlappingFlavors TASMultiLayerTopology TASProfileMixed
    TASRecomputeAssignmentWithinSchedulingCycle TASReplaceNodeOnNodeTaints TASReplaceNodeOnPodTermination
    TASValidateWorkloadSliceSize TLSOptions TopologyAwareScheduling UnadmittedWorkloadsObservability
    ValidateRayAndSparkJobUpdates VectorizedResourceRequests VisibilityOnDemand WorkloadIdentifierAnnotations
    WorkloadPriorityClassDefaulting WorkloadValidateResourcesAreNonNegative WorkloadValidationForPodSetMetadata
"""
_OFF = """
    ConcurrentAdmission CustomMetricLabels ElasticJobsViaWorkloadSlicesWithTAS FailureRecoveryPolicy
    FastQuotaReleaseInPodIntegration KueueDRAIntegrationConsumableCapacity MultiKueueClusterProfile
    MultiKueueManagerQuotaAutomation MultiKueueOrchestratedPreemption PrioritizePreemptorWorkloads PriorityBoost
    RejectUpdatesToCQWithInvalidOnFlavors SchedulerLibraryIntegration ShortWorkloadNames TASBalancedPlacement
    TASReplaceNodeDueToNotReadyOverFixedTime TASRespectNodeAffinityPreferred UnadmittedWorkloadsExplicitStatus
    WorkloadRequestUseMergePatch
"""
_FIXED = dict.fromkeys(_ON.split(), True) | dict.fromkeys(_OFF.split(), False)
_KNOWN = (*_FIXED, DISABLE_WAIT_FOR_PODS_READY, SPARK_INTEGRATION)


def check_feature_gates(gates: Mapping[str, bool]) -> Iterator[Violation]:
    for name, wanted in gates.items():
        path = f"featureGates[{shown(name)}]"
        if name not in _KNOWN:
            close = get_close_matches(name[:100], _KNOWN, n=1, cutoff=0.85)
            yield Violation(path, "unknown feature gate; " + (f"did you mean {close[0]}?" if close else "remove it"))
        elif wanted != _FIXED.get(name, wanted):
            yield Violation(path, f"pykueue cannot switch this {'on' if wanted else 'off'}; remove it")
