# What one cluster shows of MultiKueue's preemption gates, quota automation and ClusterProfiles. No worker is ever connected.
config: {featureGates: {MultiKueueOrchestratedPreemption: true, MultiKueueManagerQuotaAutomation: true, MultiKueueClusterProfile: true}}
crds:  # a stand-in without a schema, since Kueue watches this kind
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: clusterprofiles.multicluster.x-k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}}
  spec: {group: multicluster.x-k8s.io, scope: Namespaced, names: {kind: ClusterProfile, plural: clusterprofiles}, versions: [
    {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}
observe:
  Workload: [spec.preemptionGates, status.preemptionGates, status.conditions.QuotaReserved, status.conditions.BlockedOnPreemptionGates, status.conditions.Evicted]
  Job: [spec.suspend]
  ClusterQueue: [spec.resourceGroups.*.flavors, status.conditions.MultiKueueManagerQuotaAutomation]
  MultiKueueCluster: [status.conditions.Active]

parts:
- &f {create: {kind: ResourceFlavor, name: $-f}}
- &quota {name: $-f, resources: &four [{name: cpu, nominalQuota: 4}]}
- &spec {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [*quota]}]}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &worker [*f, {create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec, preemption: {withinClusterQueue: LowerPriority}}}}, *main,
    {create: {kind: WorkloadPriorityClass, name: $-high, value: 100}}]
- &low {create: {kind: Job, name: low, queue: main, requests: {cpu: 3}}}
- &gated {kind: Workload, name: urgent, queue: main, requests: {cpu: 4}, spec: {priority: 100, preemptionGates: [&gate {name: kueue.x-k8s.io/multikueue}]}}
- &open-first {status: Workload/urgent, json: [{op: replace, path: /status/preemptionGates/0/position, value: Open}]}
- &cluster {create: {kind: MultiKueueCluster, name: $-w, spec: {clusterSource: {kubeConfig: {locationType: Secret, location: missing}}}}}
- &check {create: {kind: AdmissionCheck, name: $-check, spec: {controllerName: kueue.x-k8s.io/multikueue, parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: $-config}}}}
- &automated {create: {kind: MultiKueueConfig, name: $-config, spec: {clusters: [$-w], quotaManagement: Automated}}}
- &managing {<<: *spec, admissionChecksStrategy: {admissionChecks: [{name: $-check}]}}

scenarios:
- name: closed-gate-holds-back-preemption-until-it-opens
  steps: [*worker, [*low], [{create: *gated}], [*open-first]]
- name: closed-gate-does-not-hold-back-admission
  steps: [*worker, [*low], [{create: *gated}], [{finish: Job/low}]]
- name: every-gate-must-be-open
  steps:
  - *worker
  - [*low]
  - [{create: {<<: *gated, spec: {priority: 100, preemptionGates: [*gate, {name: example.com/budget}]}}}]
  - [*open-first]
  - [{status: Workload/urgent, json: [{op: replace, path: /status/preemptionGates/1/position, value: Open}]}]
- name: gated-workload-lets-others-pass-and-its-gate-closes-on-eviction
  steps:
  - *worker
  - [*low]
  - [{create: *gated}]
  - [{create: {kind: Job, name: small, queue: main, requests: {cpu: 1}}}]
  - [*open-first]
  - [{patch: ClusterQueue/$-q, merge: {spec: {stopPolicy: HoldAndDrain}}}]
- name: workload-without-victims-is-not-blocked-on-its-gate
  steps:
  - *worker
  - [{create: {kind: Job, name: peer, queue: main, requests: {cpu: 3}, priorityClass: $-high}}]
  - [{create: *gated}]
- name: automated-quota-is-zero-without-a-connected-worker
  steps:
  - [*f, *cluster, *check, {create: {kind: MultiKueueConfig, name: $-config, spec: {clusters: [$-w]}}}, *main,
      {create: {kind: ClusterQueue, name: $-q, spec: {<<: *managing, cohortName: $-all, resourceGroups: [
        {coveredResources: [cpu], flavors: [{name: $-f, resources: [{name: cpu, nominalQuota: 4, borrowingLimit: 2}]}]}]}}}]
  - [{patch: MultiKueueConfig/$-config, merge: {spec: {quotaManagement: Automated}}}]
  - [&by-hand {patch: ClusterQueue/$-q, json: [{op: replace, path: /spec/resourceGroups/0/flavors/0/resources, value: *four}]}]
  - [{patch: MultiKueueConfig/$-config, merge: {spec: {quotaManagement: Manual}}}]
  - [*by-hand]
  - [{patch: ClusterQueue/$-q, merge: {spec: {admissionChecksStrategy: null}}}]
- name: automation-needs-its-config-and-exactly-one-flavor
  steps:
  - [*f, *cluster, *check, *main, {create: {kind: ClusterQueue, name: $-q, spec: {<<: *managing, resourceGroups: [
      {coveredResources: [cpu], flavors: [*quota, {name: $-g, resources: *four}]}]}}}]
  - [*automated]
  - [{patch: ClusterQueue/$-q, json: [{op: remove, path: /spec/resourceGroups/0/flavors/1}]}]
- name: cluster-names-either-a-profile-that-exists-or-a-kubeconfig
  steps:
  - - create: {kind: MultiKueueCluster, name: $-w, spec: {clusterSource: {clusterProfileRef: {name: missing}}}}
  - - create: {kind: MultiKueueCluster, name: $-both, spec: {clusterSource: {clusterProfileRef: {name: missing}, kubeConfig: {locationType: Secret, location: missing}}}}
    - {patch: MultiKueueCluster/$-w, merge: {spec: {clusterSource: {clusterProfileRef: null, kubeConfig: {locationType: Secret, location: missing}}}}}
