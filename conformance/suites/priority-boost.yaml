# An annotation that raises or lowers a Workload's priority, and preemptors that go first while their victims stop.
config: {featureGates: {PriorityBoost: true, PrioritizePreemptorWorkloads: true}}
observe:
  Job: [spec.suspend]
  Workload: [metadata.annotations.kueue.x-k8s.io/priority-boost, spec.priority, status.admission.clusterQueue, status.conditions.Evicted, status.conditions.Preempted]

parts:
- &f {create: {kind: ResourceFlavor, name: $-f}}
- &high {create: {kind: WorkloadPriorityClass, name: $-high, value: 100}}
- &top {create: {kind: WorkloadPriorityClass, name: $-top, value: 200}}
- &zero [{coveredResources: [cpu], flavors: [{name: $-f, resources: [{name: cpu, nominalQuota: 0}]}]}]
- &two [{coveredResources: [cpu], flavors: [{name: $-f, resources: [{name: cpu, nominalQuota: 2}]}]}]
- &four [{coveredResources: [cpu], flavors: [{name: $-f, resources: [{name: cpu, nominalQuota: 4}]}]}]
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &other {create: {kind: LocalQueue, name: other, spec: {clusterQueue: $-other}}}
- &member {namespaceSelector: {}, cohortName: $-all}
- &plain [*f, *high, {create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: *two}}}, *main]
- &preempting [*f, *high, {create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: *four, preemption: {withinClusterQueue: LowerPriority}}}}, *main]
- &borrower {<<: *member, preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: LowerPriority, borrowWithinCohort: {policy: LowerPriority}}}
- &shared
  - *f
  - *high
  - *top
  - create: {kind: ClusterQueue, name: $-q, spec: {<<: *borrower, resourceGroups: *two}}
  - create: {kind: ClusterQueue, name: $-other, spec: {<<: *member, resourceGroups: *two}}
  - *main
  - *other
- &job {kind: Job, queue: main, requests: {cpu: 2}}
- &a {create: {<<: *job, name: a}}
- &b {create: {<<: *job, name: b}}
- &runs {status: {startTime: $now, active: 1}}
- &both-run [{status: Job/a, merge: *runs}, {status: Job/b, merge: *runs}]
- &stops {status: {active: 0}}
- &urgent {create: {<<: *job, name: urgent, count: 2, priorityClass: $-high}}
- &rival {create: {<<: *job, name: rival, queue: other, priorityClass: $-top}}
- &raised {metadata: {annotations: {kueue.x-k8s.io/priority-boost: "150"}}}
- &lowered {metadata: {annotations: {kueue.x-k8s.io/priority-boost: "-150"}}}
- &workload {kind: Workload, queue: main, requests: {cpu: 2}}

scenarios:
- name: boost-moves-a-waiting-job-ahead
  steps:
  - *plain
  - [*a]
  - [*b, {create: {<<: *job, name: c, priorityClass: $-high}}]
  - [{patch: Workload/of-job-b, merge: *raised}]
  - [{finish: Job/a}]
- name: boost-lets-a-waiting-job-preempt-until-it-is-removed
  steps:
  - *preempting
  - [{create: {<<: *job, name: a, count: 2, priorityClass: $-high}}]
  - [*b]
  - [{patch: Workload/of-job-b, merge: *raised}]
  - [{patch: Workload/of-job-b, merge: {metadata: {annotations: {kueue.x-k8s.io/priority-boost: null}}}}]
  - [{create: {kind: Job, name: c, queue: main, requests: {cpu: 3}, priorityClass: $-high}}]
- name: boost-of-a-running-job-decides-who-is-preempted
  steps:
  - *preempting
  - [{create: {<<: *job, name: a, priorityClass: $-high}}, *b]
  - [{patch: Workload/of-job-a, merge: *lowered}, {patch: Workload/of-job-b, merge: *raised}]
  - [{create: {<<: *job, name: c}}]
  - [{create: {<<: *job, name: d, count: 2, priorityClass: $-high}}]
- name: boost-counts-when-a-queue-reclaims-its-quota
  steps:
  - *shared
  - [{create: {<<: *job, name: a, queue: other, count: 2, priorityClass: $-high}}]
  - [*b]
  - [{patch: Workload/of-job-b, merge: *raised}]
- name: boost-is-a-32-bit-integer-and-is-not-copied-from-the-job
  steps:
  - *plain
  - - create: {<<: *workload, name: word, annotations: {kueue.x-k8s.io/priority-boost: high}}
    - create: {<<: *workload, name: empty, annotations: {kueue.x-k8s.io/priority-boost: ""}}
    - create: {<<: *workload, name: fraction, annotations: {kueue.x-k8s.io/priority-boost: "1.5"}}
    - create: {<<: *workload, name: spaced, annotations: {kueue.x-k8s.io/priority-boost: " 1"}}
    - create: {<<: *workload, name: grouped, annotations: {kueue.x-k8s.io/priority-boost: "1_000"}}
    - create: {<<: *workload, name: huge, annotations: {kueue.x-k8s.io/priority-boost: "2147483648"}}
    - create: {<<: *workload, name: signed, annotations: {kueue.x-k8s.io/priority-boost: "+2147483647"}}
  - - {patch: Workload/signed, merge: {metadata: {annotations: {kueue.x-k8s.io/priority-boost: low}}}}
    - create: {<<: *job, name: a, annotations: {kueue.x-k8s.io/priority-boost: "5"}}
- name: preemptor-keeps-freed-quota-from-a-job-within-its-nominal-quota
  steps: [*shared, [*a, *b], *both-run, [*urgent], [*rival], [{status: Job/a, merge: *stops}], [{status: Job/b, merge: *stops}]]
- name: preemptor-keeps-freed-quota-from-a-borrower-of-higher-priority
  steps:
  - - *f
    - *high
    - *top
    - create: {kind: Cohort, name: $-all, spec: {resourceGroups: *four}}
    - create: {kind: ClusterQueue, name: $-q, spec: {<<: *borrower, resourceGroups: *zero}}
    - create: {kind: ClusterQueue, name: $-other, spec: {<<: *member, resourceGroups: *zero}}
    - *main
    - *other
  - [*a, *b]
  - *both-run
  - [*urgent]
  - [*rival]
  - [{status: Job/a, merge: *stops}]
  - [{status: Job/b, merge: *stops}]
- name: deactivated-preemptor-gives-up-its-place
  steps: [*shared, [*a, *b], *both-run, [*urgent], [*rival], [{status: Job/a, merge: *stops}], [{patch: Workload/of-job-urgent, merge: {spec: {active: false}}}]]
