# Evicted pods give their quota back when they begin to terminate, not when they are gone.
config: {featureGates: {FastQuotaReleaseInPodIntegration: true}, integrations: {frameworks: [batch/job, pod]}}
apiVersions: {Binding: v1}
observe:
  Job: [spec.suspend]
  Pod: [spec.schedulingGates]
  Workload: [status.admission.clusterQueue, status.conditions.Evicted, status.conditions.Finished]
  ClusterQueue: [status.flavorsReservation.*.resources.*.total]

parts:
- &setup
  - create: {kind: ResourceFlavor, name: $-f}
  - create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, preemption: {withinClusterQueue: LowerPriority}, resourceGroups: [
      {coveredResources: [cpu], flavors: [{name: $-f, resources: [{name: cpu, nominalQuota: 4}]}]}]}}
  - create: {kind: WorkloadPriorityClass, name: $-high, value: 100}
  - create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}
- &urgent {create: {kind: Job, name: urgent, queue: main, requests: {cpu: 4}, priorityClass: $-high}}
- &next {create: {kind: Job, name: next, queue: main, requests: {cpu: 4}}}
- &pod {kind: Pod, queue: main, requests: {cpu: 1}, spec: {terminationGracePeriodSeconds: 3600}}
- &member {<<: *pod, labels: {kueue.x-k8s.io/pod-group-name: g}, annotations: {kueue.x-k8s.io/pod-group-total-count: "2"}}
- &pair [{create: {<<: *member, name: a}}, {create: {<<: *member, name: b}}]
- &bind {kind: Binding, target: {kind: Node, name: node}}
- &runs {status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
- &pair-runs [{create: {<<: *bind, name: a}}, {create: {<<: *bind, name: b}}, {status: Pod/a, merge: *runs}, {status: Pod/b, merge: *runs}]

scenarios:
- name: preemptor-starts-while-the-group-terminates
  steps: [*setup, *pair, *pair-runs, [*urgent]]
- name: preemptor-starts-while-a-lone-pod-terminates
  steps: [*setup, [{create: {<<: *pod, name: a}}], [{create: {<<: *bind, name: a}}, {status: Pod/a, merge: *runs}], [*urgent]]
- name: deactivated-group-frees-its-quota-at-once
  steps: [*setup, *pair, *pair-runs, [*next], [{patch: Workload/g, merge: {spec: {active: false}}}]]
- name: group-that-is-not-evicted-keeps-its-quota-while-a-pod-terminates
  steps: [*setup, *pair, *pair-runs, [*next], [{delete: Pod/a}]]
- name: batch-job-still-holds-its-quota-until-its-pods-are-gone
  steps:
  - *setup
  - [*next]
  - [{status: Job/next, merge: {status: {startTime: $now, active: 1}}}]
  - [*urgent]
  - [{status: Job/next, merge: {status: {active: 0}}}]
