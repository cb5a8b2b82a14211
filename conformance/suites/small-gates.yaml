# Four gates that do not interact: short Workload names, explicit conditions on waiting Workloads, no waiting for ready pods, and strict onFlavors.
# No scenario can store an invalid onFlavors, so the one update that only RejectUpdatesToCQWithInvalidOnFlavors refuses is not here.
config:
  featureGates: {ShortWorkloadNames: true, UnadmittedWorkloadsExplicitStatus: true, DisableWaitForPodsReady: true, RejectUpdatesToCQWithInvalidOnFlavors: true}
observe:
  Job: [spec.suspend]
  Workload: [status.conditions]
  ClusterQueue: [spec.admissionChecksStrategy]

parts:
- &f {create: {kind: ResourceFlavor, name: $-f}}
- &quota {name: $-f, resources: &two [{name: cpu, nominalQuota: 2}]}
- &spec {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [*quota]}]}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &setup [*f, {create: {kind: ClusterQueue, name: $-q, spec: *spec}}, *main]
- &job {kind: Job, queue: main, requests: {cpu: 2}}

scenarios:
- name: long-names-are-cut-to-63-characters-and-stay-distinct
  steps:
  - *setup
  - [{create: {<<: *job, name: the-name-of-this-job-is-as-long-as-a-label-value-may-be-first}}]
  - [{create: {<<: *job, name: the-name-of-this-job-is-as-long-as-a-label-value-may-be-second}}]
  - [{finish: Job/the-name-of-this-job-is-as-long-as-a-label-value-may-be-first}]
- name: name-that-just-fits-is-kept
  steps:
  - *setup
  - [{create: {<<: *job, name: fifty-three-characters-are-the-most-that-stay-uncut-a}}]
  - [{create: {<<: *job, name: fifty-four-characters-are-one-more-than-stays-uncut-ab}}]
- name: job-behind-a-strict-head-says-that-it-was-not-evaluated
  steps:
  - [*f, {create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec, queueingStrategy: StrictFIFO}}}, *main]
  - [{create: {<<: *job, name: a}}]
  - [{create: {<<: *job, name: b}}]
  - [{create: {<<: *job, name: c}}]
  - [{finish: Job/a}]
- name: job-like-one-that-did-not-fit-gets-the-same-reason
  steps:
  - *setup
  - [{create: {<<: *job, name: a}}]
  - [{create: {<<: *job, name: b}}, {create: {<<: *job, name: huge, count: 2}}]
  - [{create: {<<: *job, name: c}}, {create: {<<: *job, name: also-huge, count: 2}}]
- name: jobs-of-missing-and-stopped-queues-say-so
  steps:
  - [*f, {create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec, stopPolicy: Hold}}}, *main]
  - [{create: {<<: *job, name: held}}, {create: {<<: *job, name: lost, queue: missing}}]
  - [{patch: ClusterQueue/$-q, merge: {spec: {stopPolicy: None}}}]
- name: readiness-of-pods-is-not-reported
  steps:
  - *setup
  - [{create: {<<: *job, name: a}}]
  - [{status: Job/a, merge: {status: {startTime: $now, active: 1, ready: 1}}}]
  - [{status: Job/a, merge: {status: {ready: 0}}}]
- name: checks-may-name-only-flavors-of-the-queue
  steps:
  - - *f
    - create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec, admissionChecksStrategy: {admissionChecks: [{name: $-check, onFlavors: [$-f]}]}}}
  - - create: {kind: ClusterQueue, name: $-wrong, spec: {<<: *spec, admissionChecksStrategy: &wrong {admissionChecks: [{name: $-check, onFlavors: [$-other]}]}}}
    - {patch: ClusterQueue/$-q, merge: {spec: {admissionChecksStrategy: *wrong}}}
    - {patch: ClusterQueue/$-q, merge: {spec: {resourceGroups: &renamed [{coveredResources: [cpu], flavors: [{name: $-other, resources: *two}]}]}}}
  - [{patch: ClusterQueue/$-q, merge: {spec: {resourceGroups: *renamed, admissionChecksStrategy: *wrong}}}]
