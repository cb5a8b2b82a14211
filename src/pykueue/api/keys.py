"""The labels, annotations, finalizers and scheduling gates that are part of the API."""

GROUP = "kueue.x-k8s.io"  # The API group, and the prefix of every key.
OUR_GROUP = "pykueue.dev"  # The API group and prefix of what Kueue does not have.
PROVREQ_PREFIX = f"provreq.{GROUP}/"  # Job annotations under it become ProvisioningRequest parameters.
PREDECESSOR_PREFIX = f"{OUR_GROUP}/predecessor-"  # Numbered annotations: a job that is waited for, and how it ended.

# Labels that users put on a job
QUEUE_NAME = f"{GROUP}/queue-name"  # The LocalQueue to wait in.
PRIORITY_CLASS = f"{GROUP}/priority-class"  # The WorkloadPriorityClass to use.
MAX_EXEC_TIME_SECONDS = f"{GROUP}/max-exec-time-seconds"  # How long the job may stay admitted, in all.

# Annotations that users put on a job
PREBUILT_WORKLOAD_NAME = f"{GROUP}/prebuilt-workload-name"  # An existing Workload to adopt. Also read as a label.
ADMISSION_GATED_BY = f"{GROUP}/admission-gated-by"  # Comma-separated controllers that hold up admission.
ELASTIC_JOB = f"{GROUP}/elastic-job"  # "true": the job may resize while it runs. Also the gate on its pods.
JOB_MIN_PARALLELISM = f"{GROUP}/job-min-parallelism"  # The fewest pods that a batch Job can start with.
JOB_COMPLETIONS_EQUAL_PARALLELISM = f"{GROUP}/job-completions-equal-parallelism"  # "true": completions shrink too.
STOPPED = f"{OUR_GROUP}/stopped"  # "true": the job is deactivated. Also on a Workload that was deactivated for it.
RESUMED_AT = f"{OUR_GROUP}/resumed-at"  # A new value undoes the controller's deactivation. Also on its Workload.
CHECKPOINTED_AT = f"{OUR_GROUP}/checkpointed-at"  # When the job last saved its work, in RFC 3339. Also on its Workload.
MIN_PARALLELISM = f"{OUR_GROUP}/min-parallelism"  # The fewest pods that preemption may leave an elastic Job.
SAFE_TO_FORCEFULLY_DELETE = f"{GROUP}/safe-to-forcefully-delete"  # On a pod, "true": from an unreachable node.
AFTER = f"{OUR_GROUP}/after"  # Comma-separated jobs, as TYPE/NAME, that must succeed before it is queued.
AFTER_ANY = f"{OUR_GROUP}/after-any"  # The same, for jobs that must end in any way.
AFTER_FAILURE = f"{OUR_GROUP}/after-failure"  # The same, for jobs that must fail.
FLAVOR = f"{OUR_GROUP}/flavor"  # On a pod template: the only flavor that it may get, in that flavor's resource group.

# What `pykueue submit` puts on a batch Job
CODE = f"{OUR_GROUP}/code"  # Annotation: the ConfigMap with its code, which the Job or its array owns.
PEERS = f"{OUR_GROUP}/peers"  # Annotation, "true": the controller makes it the headless Service `peers-NAME`.
SLURM_TASKS = f"{OUR_GROUP}/slurm-tasks"  # Annotation: it runs a batch script, with so many tasks in each pod.
UPLOAD = f"{OUR_GROUP}/upload"  # Admission gate: its code has yet to be stored.

# Annotations that the controller puts on a job
SUBMITTED_AT = f"{OUR_GROUP}/submitted-at"  # Where order of submission counts. Also on its Workload.
SUBMITTER = f"{OUR_GROUP}/submitter"  # The user whose job it is. Also on its Workload.
LAST_LINES = f"{OUR_GROUP}/last-lines"  # The end of the logs of the pods that its last eviction stopped, as JSON.
PREEMPT_AT = f"{OUR_GROUP}/preempt-at"  # The job has notice, and may be stopped from this time.
SHRUNK = f"{OUR_GROUP}/shrunk"  # "FROM to TO": the parallelism of an elastic Job, until its surplus pods are gone.
STOPPING = f"{GROUP}/stopping"  # "true" while a batch Job is half stopped.

# Arrays and dependencies
ARRAY = f"{OUR_GROUP}/array"  # Label on a point's Job, Workload and pods: its JobArray. Finalizer: not yet counted.
ARRAY_UID = f"{OUR_GROUP}/array-uid"  # Label on the same: the UID of that JobArray.
ARRAY_INDEX = f"{OUR_GROUP}/array-index"  # Label on the same: the point's index.
AWAITED = f"{OUR_GROUP}/awaited"  # Finalizer: jobs that wait for this one have yet to learn how it ended.

# On a Workload
JOB_UID = f"{GROUP}/job-uid"  # Label: the owner's UID.
JOB_OWNER_GVK = f"{GROUP}/job-owner-gvk"  # Annotation: the type of the StatefulSet or LeaderWorkerSet behind it.
JOB_OWNER_NAME = f"{GROUP}/job-owner-name"  # Annotation: that owner's name.
COMPONENT_WORKLOAD_INDEX = f"{GROUP}/component-workload-index"  # Annotation: which group of a LeaderWorkerSet.
IS_GROUP_WORKLOAD = f"{GROUP}/is-group-workload"  # Annotation, "true": it stands for a pod group.
WORKLOAD_SLICE_NAME = f"{GROUP}/workload-slice-name"  # Annotation, also on pods: an elastic job's first slice.
WORKLOAD_SLICE_REPLACEMENT_FOR = f"{GROUP}/workload-slice-replacement-for"  # Annotation: the slice replaced.
PRIORITY_BOOST = f"{GROUP}/priority-boost"  # Annotation, never taken from a job: a number added to its priority.
FIRST_QUEUE = f"{OUR_GROUP}/first-queue"  # Annotation: the LocalQueue that its job named before it was moved.
GUARDED = f"{OUR_GROUP}/guarded"  # Annotation, "true": its job is stopped if it runs more than it holds.
REAL_SIZE = f"{OUR_GROUP}/real-size"  # Annotation: what its job's pods were found to request, as JSON.
PARENT = f"{GROUP}/concurrent-admission-parent"  # Label, "true": its variants queue and are charged for it.
ALLOWED_FLAVORS = f"{GROUP}/workload-allowed-resource-flavors"  # Annotation: the only flavors for a variant.
CONCURRENT_ADMISSION = f"{GROUP}/concurrent-admission"  # Preemption gate: one variant preempts at a time.
RESOURCE_IN_USE = f"{GROUP}/resource-in-use"  # Finalizer, also on queues, flavors, checks and topologies.

# What the controller puts on a pod
WORKLOAD = f"{GROUP}/workload"  # Annotation: the admitted Workload.
PODSET = f"{GROUP}/podset"  # Label: the pod set.
LOCAL_QUEUE_NAME = f"{GROUP}/local-queue-name"  # Label: the LocalQueue.
CLUSTER_QUEUE_NAME = f"{GROUP}/cluster-queue-name"  # Label: the ClusterQueue.
MANAGED = f"{GROUP}/managed"  # Label, "true": the object is ours. Finalizer: the pod's end is not yet counted.
ADMISSION = f"{GROUP}/admission"  # Scheduling gate: the pod waits for admission.
TOPOLOGY = f"{GROUP}/topology"  # Scheduling gate: the pod waits for a topology domain.
POD_SUSPENDING_PARENT = f"{GROUP}/pod-suspending-parent"  # Annotation: the integration of its serving parent.
ROLE_HASH = f"{GROUP}/role-hash"  # Annotation: its pod set within a pod group.

# Pod groups, on each member
POD_GROUP_NAME = f"{GROUP}/pod-group-name"  # Annotation or label: the group.
POD_GROUP_TOTAL_COUNT = f"{GROUP}/pod-group-total-count"  # Annotation: the size of the group.
RETRIABLE_IN_GROUP = f"{GROUP}/retriable-in-group"  # Annotation, "false": failed members are not replaced.
POD_GROUP_SERVING = f"{GROUP}/pod-group-serving"  # Annotation, "true": the group never finishes.
POD_GROUP_FAST_ADMISSION = f"{GROUP}/pod-group-fast-admission"  # Annotation, "true": one pod speaks for all.
POD_GROUP_POD_INDEX = f"{GROUP}/pod-group-pod-index"  # Label: the pod's rank.
POD_GROUP_POD_INDEX_LABEL = f"{GROUP}/pod-group-pod-index-label"  # Annotation: the label that holds the rank.
POD_INDEX_OFFSET = f"{GROUP}/pod-index-offset"  # Annotation: the first rank of the pod set.

# Topology requests, as annotations on a pod template
PODSET_REQUIRED_TOPOLOGY = f"{GROUP}/podset-required-topology"  # The level whose one domain must hold all pods.
PODSET_PREFERRED_TOPOLOGY = f"{GROUP}/podset-preferred-topology"  # The level to try first.
PODSET_UNCONSTRAINED_TOPOLOGY = f"{GROUP}/podset-unconstrained-topology"  # "true": any nodes with room.
PODSET_SLICE_REQUIRED_TOPOLOGY = f"{GROUP}/podset-slice-required-topology"  # The level that holds each slice.
PODSET_SLICE_SIZE = f"{GROUP}/podset-slice-size"  # Pods in a slice.
PODSET_SLICE_REQUIRED_TOPOLOGY_CONSTRAINTS = f"{GROUP}/podset-slice-required-topology-constraints"  # Nested slices.
PODSET_GROUP_NAME = f"{GROUP}/podset-group-name"  # Pod sets of one group are placed together.

# On objects in a MultiKueue worker cluster
MULTIKUEUE_ORIGIN = f"{GROUP}/multikueue-origin"  # Label: the manager cluster that made it.
MULTIKUEUE_ORIGIN_UID = f"{GROUP}/multikueue-origin-uid"  # Annotation: the UID of the original.
MULTIKUEUE_WORKER_WORKLOAD_POD = f"{GROUP}/multikueue-worker-workload-pod"  # Label: a pod of a dispatched Workload.
COPY_OF = f"{OUR_GROUP}/copy-of"  # Annotation: the UID of the original and, on a Workload, its generation.
MANAGER_ID = f"{OUR_GROUP}/manager-id"  # Label: the UID of namespace kube-system in the manager cluster that made it.

# On a ClusterQueue of a MultiKueue manager cluster
DISPATCHING_SINCE = f"{OUR_GROUP}/dispatching-since"  # Annotation, a time: older jobs that cannot be sent run here.

# On the Secret or MultiKueueCluster of a joined worker
RENEW_TOKEN = f"{OUR_GROUP}/renew-token"  # Annotation, "true": its token may ask the worker for a successor.
WORKER_ID = f"{OUR_GROUP}/worker-id"  # Annotation: the UID of the worker's namespace kube-system.
WORKER_ACCOUNT = f"{OUR_GROUP}/worker-account"  # Annotation: our ServiceAccount there.
EXTERNAL_KINDS = f"{OUR_GROUP}/external-kinds"  # Annotation: those given with --kind, which a later join keeps.

# On the objects of an installation
AGGREGATE_TO_CONTROLLER = f"{OUR_GROUP}/aggregate-to-controller"  # Label, "true": the controller gets this ClusterRole.
KEPT_BY_CONTROLLER = f"{OUR_GROUP}/kept-by-controller"  # Annotation, "true": the controller writes these webhooks.
HOOKS_DIGEST = f"{OUR_GROUP}/hooks-digest"  # Annotation: what it last wrote, as some platforms amend the hooks.
PROBE = f"{OUR_GROUP}/probe"  # Label: the dry run that tests the way to the webhooks.
INSTALLED_VALUES = f"{OUR_GROUP}/values"  # Annotation on the ConfigMap: the values given, but for those in its data.
SETTINGS = f"{OUR_GROUP}/settings"  # Annotation on the controller's pods: a digest, so that a change replaces them.
MIGRATED_UP_TO = f"{OUR_GROUP}/migrated-up-to"  # Annotation on a CRD: its generation, and the last key migrated.

# On other objects
PRICES = f"{OUR_GROUP}/prices"  # Annotation on a ResourceFlavor: an hour's price, as in `nvidia.com/gpu=2.5,cpu=0.03`.
PERIOD = f"{OUR_GROUP}/period"  # Label on a UsageTotal: "months", or the month of its day.
NEWER_FIELDS = f"{OUR_GROUP}/newer-fields"  # Annotation, at v1beta1 only: the fields which that version lacks, as JSON.
POD_SETS = f"{OUR_GROUP}/pod-sets"  # Annotation on a Workload: "current", or a digest if it keeps an older size.
STOPPED = f"{OUR_GROUP}/stopped"  # Annotation in our patch of a stopped TrainJob, in place of its admission.
RESERVATION = f"{OUR_GROUP}/reservation"  # Annotation on a ProvisioningRequest: the reservation that it serves.
ASSIGNMENT = f"{OUR_GROUP}/assignment"  # Annotation on a ProvisioningRequest: a digest of the pod counts and flavors.
