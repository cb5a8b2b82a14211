# The reasons of conditions and Events, by the object and the condition that they appear on.
# Those for which a Workload waits are in `pykueue.api.reasons`.
Workload QuotaReserved:
  QuotaReserved: It holds quota.
Workload Admitted:
  Admitted: Its job may run.
  NoReservation: It holds no quota.
  UnsatisfiedAdmissionChecks: It holds quota, and a check is not `Ready`.
  UnsatisfiedChecks: The same, with the gate `UnadmittedWorkloadsObservability` off.
  PendingDelayedTopologyRequests: It holds quota, and has yet to get nodes.
Workload PodsReady:
  WaitForStart: Its pods have not all started.
  Started: They are ready.
  WaitForRecovery: Some are no longer ready.
  Recovered: They are ready again.
Workload Evicted:
  Preempted: It made way for another.
  PodsReadyTimeout: Its pods were not ready in time.
  AdmissionCheck: A check asked for a retry.
  LocalQueueStopped: Its LocalQueue is being drained.
  ClusterQueueStopped: Its ClusterQueue is being drained.
  VariantEvicted: The variant on which it ran was evicted, or a better one was admitted.
  ParentEvicted: The Workload of which it is a variant was evicted.
  Reservation: It was in the way of a Reservation.
  BudgetSpent: "A Budget with `whenSpent: Evict` has no hours left for it."
  NodeFailures: Nodes that it was placed on failed, and could not be replaced.
  JobEdited: Its job was edited, and keeps this Workload because its time limit counts there.
  ExceededQuota: Its job's pods requested more than it held.
  FailedToStart: Its admission could not be applied to its job.
  Deactivated: A user set `spec.active` to false.
  DeactivatedDueTo…: The controller did. The reason of `DeactivationTarget` follows.
  QuotaReserved: False. It holds quota again.
Workload Preempted:
  InClusterQueue: For one of its own ClusterQueue.
  InCohortReclamation: For the owner of the quota that it borrowed.
  InCohortReclaimWhileBorrowing: For a borrower of higher priority.
  InCohortFairSharing: For a ClusterQueue with a lower share.
  QuotaReserved: False. It holds quota again.
Workload Requeued:
  Reactivated: "`spec.active` is true again. Until a Workload is requeued, the reason is that of its eviction."
  BackoffFinished: It has waited out its back-off.
  LocalQueueRestarted: Its LocalQueue runs again.
  ClusterQueueRestarted: Its ClusterQueue runs again.
  Inadmissible: False. Its devices cannot be counted.
  Admissible: They can be now.
Workload DeactivationTarget:
  AdmissionCheck: A check rejected it.
  MaximumExecutionTimeExceeded: It ran past its time limit.
  ExceededQuota: Its job ran pods although it asked for none.
  RequeuingLimitExceeded: Its pods failed to become ready too often.
  NoWorkerCluster: Its job is for a worker cluster, and its queue has none.
  EvictedOnManagerCluster: Its original was evicted in the MultiKueue manager.
Workload WaitingForReplacementPods:
  PodsFailed: Some pods of its group must be replaced. After an eviction, the reason is that of the eviction.
  PodsReady: False. It has all its pods.
Workload TimeLimit under a policy:
  LocalQueuePolicy: It runs under its LocalQueue's default time limit.
Workload SchedulingFailed:
  SetAside: The scheduler failed on it, or on its LocalQueue or LocalQueuePolicy. It keeps any quota that it holds.
Workload KindNotEnabled:
  KindNotEnabled: The kind of its job is no longer in `integrations.frameworks`. It keeps any quota until the job is deleted.
Workload ExceedsQuota:
  ExceededQuota: Its job's pods request more than it holds.
Workload PreemptionNotice:
  PreemptionNotice: It will be preempted at the time in the message, if its quota is still needed.
Workload Shrunk:
  Shrunk: A preemptor has taken some of its elastic job's pods.
Workload PodsRemain:
  NotStopped: It is evicted, and its job has not stopped within its grace period.
  OutlivedJob: Its job has ended or is deleted, and pods of that job still run.
Workload Continued:
  SliceReplaced: It took over its running elastic job from another slice. The time is when that run began.
Workload Finished:
  Succeeded: Its job succeeded.
  Failed: Its job failed.
  FailedToStart: Set by Kueue and earlier releases. Its job is queued again.
  OutOfSync: It no longer matches its job.
  OwnerNotFound: Its job is gone.
  WorkloadSliceReplaced: A newer slice of its elastic job took over.
JobArray Complete:
  Succeeded: Every point has succeeded.
JobArray Failed:
  PointsFailed: Every point has ended, and some have failed.
JobArray Suspended:
  Stopped: It has the annotation `pykueue.dev/stopped`.
JobArray Blocked:
  PointRefused: The next point's Job was refused, and is tried again. Other reasons are those for which a Workload waits.
LocalQueue Active:
  Ready: It passes Workloads on.
  Stopped: It has a `stopPolicy`.
  ClusterQueueDoesNotExist: Its ClusterQueue is missing.
  ClusterQueueIsInactive: Its ClusterQueue admits nothing.
  SchedulingFailed: The scheduler failed on it or on its policy.
ClusterQueue Active:
  Ready: It admits Workloads.
  Stopped: It has a `stopPolicy`.
  Terminating: It is being deleted.
  FlavorNotFound: A ResourceFlavor is missing.
  TopologyNotFound: A flavor's Topology is missing.
  AdmissionCheckNotFound: An AdmissionCheck is missing.
  AdmissionCheckInactive: An AdmissionCheck is not active.
  MultipleMultiKueueAdmissionChecks: It has more than one MultiKueue check.
  MultiKueueAdmissionCheckAppliedPerFlavor: Its MultiKueue check does not cover every flavor.
  MultiKueueWithProvisioningRequest: It has both a MultiKueue and a provisioning check.
  SchedulingFailed: The scheduler failed on it, or on an object that it depends on.
  Unknown: Its cohorts form a cycle, or are nested too deeply.
AdmissionCheck Active for provisioning:
  Active: It requests nodes.
  BadParametersRef: It names no ProvisioningRequestConfig that exists.
  ProvisioningRequestNotServed: The autoscaler's CRD is missing.
AdmissionCheck Active for MultiKueue:
  Active: Every worker is connected.
  SomeActiveClusters: Some are.
  NoUsableClusters: None is.
  BadConfig: It names no MultiKueueConfig that exists.
MultiKueueCluster Active:
  Active: It is connected.
  BadKubeConfig: Its kubeconfig cannot be read.
  InsecureKubeConfig: Its kubeconfig is refused.
  ClientConnectionFailed: It cannot be reached, or refuses us.
  MultiKueueClusterProfileFeatureDisabled: It has a `clusterProfileRef`, and the feature gate is off.
  BadClusterProfile: Its ClusterProfile is missing, or offers no provider that is configured.
  BadRestConfig: The address in its ClusterProfile is refused.
ClusterQueue MultiKueueManagerQuotaAutomation:
  QuotaAutomated: Its quota follows the workers'.
  NotRequested: Its MultiKueueConfig does not ask for that.
  UnsupportedConfiguration: Its quota cannot follow them. The message says why.
Workload BlockedOnPreemptionGates:
  PreemptionGated: It has victims, and a gate is closed.
Active of a policy:
  Applied: It is in force.
  LocalQueueDoesNotExist: No LocalQueue has its name.
  ClusterQueueDoesNotExist: No ClusterQueue has its name.
  Invalid: A value cannot be read.
  InvalidQuota: An entry of `quotas` cannot be used. The rest of the policy applies.
  SchedulingFailed: The scheduler failed on it.
Reservation Ready:
  Ready: It holds quota.
  Invalid: An amount, its schedule or its time zone cannot be read.
  ClusterQueueNotFound: Its ClusterQueue is missing.
  CohortNotFound: Its Cohort is missing.
  FlavorNotFound: There is no quota for its flavor.
  ResourceNotFound: There is no quota for one of its resources.
  ExceedsQuota: It asks for more than there ever is.
  LocalQueueNotFound: Its owner is missing. It holds its quota all the same.
  LocalQueueOutsideCohort: Its owner cannot reach that quota. It holds it all the same.
  SchedulingFailed: The scheduler failed on it.
Reservation Overbooked:
  Fits: It gets all that it asks for.
  EarlierReservation: One that was made earlier takes some of that.
  QuotaTooLow: The quota in force at that time is less.
Budget Active:
  Applied: It is in force.
  ScopeDoesNotExist: Its queue or cohort is missing.
  ResourceNotCovered: Its ClusterQueue does not count its resource.
  Invalid: A value cannot be read.
Budget Spent:
  BudgetSpent: No hours are left. A Warning has the same reason.
  HoursLeft: Some are.
Pod TerminationTarget:
  WorkloadEvictedDueTo…: Its Workload was evicted. The reason of the eviction follows.
  WorkloadDeleted: Its Workload was deleted.
  NoMatchingWorkload: Its Workload no longer matches it.
  NotAdmitted: It runs without an admission.
Pod TerminatedByKueue for topology:
  UnschedulableOnAssignedNode: The node that it was sent to will not take it.
Pod KueueFailureRecovery:
  KueueForcefullyDeleted: It was stuck on an unreachable node. A Warning has the same reason.
Events on a Workload:
  EvictedDueTo…: It was evicted. The reason of the eviction follows. A new reason for waiting is a Warning of that name.
  Preempted: It was preempted.
  PreemptionNotice: It was given notice.
  NoticeWithdrawn: Its quota is no longer needed.
  Shrunk: A preemptor takes some of its pods.
  PreemptedWorkload: It preempted another.
  AdmissionCheckRejected: A check rejected it.
  MaximumExecutionTimeExceeded: It ran past its time limit.
  ExceededQuota: Its job's pods request more than it holds.
  NotStopped: Its job has not stopped within its grace period.
  OutlivedJob: Pods of its ended or deleted job still run.
  KindNotEnabled: The kind of its job is not enabled.
  SecondPassFailed: It holds quota, but got no nodes.
  InvalidPodIndex: Its pods cannot be ranked, and stay gated.
  FailedCreate: Its ProvisioningRequest was refused.
  MultiKueue: Something went wrong with its dispatch.
  WriteRefused: The API server refused a write to it.
Events on a job or pod:
  Started: It was admitted.
  Stopped: It lost its admission.
  PreemptionNotice: It was given notice.
  Shrunk: A preemptor takes some of its pods.
  Suspended: The job that it belongs to is not admitted.
  Deleted: It stayed deactivated past the retention.
  ExcessPodDeleted: Its pod group has enough without it.
  PodTerminatedByKueue: The node that it was sent to will not take it.
  ErrWorkloadCompose: No Workload can be made of it.
  KindInactive: The CRD of its kind lacks a field that queueing needs.
  WorkloadNameConflict: Another Workload has the name of its group.
  WorkloadPriorityClassNotFound: Its priority class is missing.
  FlavorNotFound: A flavor of its admission is missing.
  NoPeerService: The Service by which its pods find each other cannot be made.
  JobNestingTooDeep: It has too many ancestors.
  WriteRefused: The API server refused a write to it.
Explanation:
  Starting: Nothing stands in its way.
  Admitted: Its job may run.
  Evicted: It keeps its quota until its pods have stopped.
  Finished: Its job has ended, and its Workload is gone.
  Ready: The queue is active.
