# A Workload that waits for every flavor at once, through one variant a flavor, and moves to a better one when it can.
# No Job here has active pods when it moves: Kueue then evicts the old variant over and over, and the step never settles.
config: {featureGates: {ConcurrentAdmission: true}}
observe:
  Job: [spec.suspend, spec.template.spec.nodeSelector]
  Workload: [metadata.labels.kueue.x-k8s.io/concurrent-admission-parent, metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors,
    spec.active, spec.preemptionGates, status.admission.podSetAssignments.*.flavors, status.admissionChecks.*.state, status.conditions.Finished]
  ClusterQueue: [status.flavorsReservation.*.resources.*.total]

parts:
- &f1 {create: {kind: ResourceFlavor, name: $-reserved, spec: {nodeLabels: {pool: reserved}}}}
- &f2 {create: {kind: ResourceFlavor, name: $-demand, spec: {nodeLabels: {pool: demand}}}}
- &f3 {create: {kind: ResourceFlavor, name: $-spot, spec: {nodeLabels: {pool: spot}}}}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &none [{name: cpu, nominalQuota: 0}]
- &two [{name: cpu, nominalQuota: 2}]
- &only-spot [{coveredResources: [cpu], flavors: [{name: $-reserved, resources: *none}, {name: $-demand, resources: *none}, {name: $-spot, resources: *two}]}]
- &only-reserved [{coveredResources: [cpu], flavors: [{name: $-reserved, resources: *two}, {name: $-spot, resources: *none}]}]
- &spec {namespaceSelector: {}, concurrentAdmissionPolicy: {migration: {mode: TryPreferredFlavors}}, resourceGroups: *only-spot}
- &setup [*f1, *f2, *f3, {create: {kind: ClusterQueue, name: $-q, spec: *spec}}, *main]
- &a {create: {kind: Job, name: a, queue: main, requests: {cpu: 2}}}
- &reserved-opens {patch: ClusterQueue/$-q, json: [{op: replace, path: /spec/resourceGroups/0/flavors/0/resources, value: *two}]}
- &demand-opens {patch: ClusterQueue/$-q, json: [{op: replace, path: /spec/resourceGroups/0/flavors/1/resources, value: *two}]}

scenarios:
- name: job-moves-to-each-better-flavor-that-gets-room
  steps: [*setup, [*a], [*demand-opens], [*reserved-opens], [{finish: Job/a}]]
- name: waiting-job-takes-the-first-flavor-that-comes-free
  steps: [*setup, [*a], [{create: {kind: Job, name: b, queue: main, requests: {cpu: 2}}}], [{finish: Job/a}]]
- name: first-admission-is-retained
  steps:
  - [*f1, *f2, *f3, {create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec, concurrentAdmissionPolicy: {migration: {mode: RetainFirstAdmission}}}}}, *main]
  - [*a]
  - [*reserved-opens]
- name: job-moves-only-to-the-last-acceptable-flavor-or-better
  steps:
  - [*f1, *f2, *f3, *main, {create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec,
      concurrentAdmissionPolicy: {migration: {mode: TryPreferredFlavors, constraints: {lastAcceptableFlavorName: $-reserved}}}}}}]
  - [*a]
  - [*demand-opens]
  - [*reserved-opens]
- name: variant-preempts-and-the-victim-waits-for-every-flavor-again
  steps:
  - - *f1
    - *f3
    - create: {kind: WorkloadPriorityClass, name: $-high, value: 100}
    - create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec, resourceGroups: *only-reserved, preemption: {withinClusterQueue: LowerPriority}}}
    - *main
  - [*a]
  - [{create: {kind: Job, name: urgent, queue: main, requests: {cpu: 2}, priorityClass: $-high}}]
  - [{finish: Job/urgent}]
- name: job-runs-on-spot-while-the-check-of-a-better-flavor-is-pending
  steps:
  - - *f1
    - *f3
    - create: {kind: AdmissionCheck, name: $-check, spec: {controllerName: example.com/check}}
    - {status: AdmissionCheck/$-check, merge: {status: {conditions: [{type: Active, status: "True", reason: Active, message: "", lastTransitionTime: $now}]}}}
    - create: {kind: ClusterQueue, name: $-q, spec: {<<: *spec, resourceGroups: *only-reserved, admissionChecksStrategy: {admissionChecks: [{name: $-check, onFlavors: [$-reserved]}]}}}
    - *main
  - [*a]
  - [{patch: ClusterQueue/$-q, json: [{op: replace, path: /spec/resourceGroups/0/flavors/1/resources, value: *two}]}]
  - [{status: Workload/of-job-a-variant-$-reserved, json: [{op: replace, path: /status/admissionChecks/0/state, value: Ready}]}]
- name: variants-follow-the-parent-and-the-flavors-of-the-queue
  steps:
  - *setup
  - [*a]
  - [{patch: ClusterQueue/$-q, json: [{op: remove, path: /spec/resourceGroups/0/flavors/1}]}, {wait: 2}]
  - [{patch: Workload/of-job-a, merge: {spec: {active: false}}}]
  - [{patch: Workload/of-job-a, merge: {spec: {active: true}}}]
- name: policy-is-validated-and-cannot-change
  steps:
  - *setup
  - - create: {kind: ClusterQueue, name: $-strict, spec: {<<: *spec, queueingStrategy: StrictFIFO}}
    - create: {kind: ClusterQueue, name: $-no-group, spec: {<<: *spec, resourceGroups: []}}
    - create: {kind: ClusterQueue, name: $-two-groups, spec: {<<: *spec, resourceGroups: [
        {coveredResources: [cpu], flavors: [{name: $-spot, resources: *two}]}, {coveredResources: [memory], flavors: [{name: $-demand, resources: [{name: memory, nominalQuota: 1Gi}]}]}]}}
    - create: {kind: ClusterQueue, name: $-unknown, spec: {<<: *spec, concurrentAdmissionPolicy: {migration: {mode: TryPreferredFlavors, constraints: {lastAcceptableFlavorName: other}}}}}
    - create: {kind: ClusterQueue, name: $-retained, spec: {<<: *spec, concurrentAdmissionPolicy: {migration: {mode: RetainFirstAdmission, constraints: {lastAcceptableFlavorName: $-spot}}}}}
    - {patch: ClusterQueue/$-q, merge: {spec: {concurrentAdmissionPolicy: {migration: {mode: RetainFirstAdmission}}}}}
    - {patch: ClusterQueue/$-q, merge: {spec: {concurrentAdmissionPolicy: null}}}
