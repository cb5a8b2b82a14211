# Pods and placements on a node that stopped answering. The timers run on the wall clock, so do not combine this suite with --kill-every.
# Nodes fail and pods are deleted in step 3 (0 s). Steps 3, 4 and 5 end at about 5, 45 and 75 s, around the timers at 30 and 61 s.
# Kueue does not look at a node again when its 30 s are up, so the scenarios that replace one date its failure back.
config: {featureGates: {FailureRecoveryPolicy: true, TASReplaceNodeDueToNotReadyOverFixedTime: true}}
observe:
  Job: [spec.suspend]
  Workload: [status.admission.podSetAssignments.*.topologyAssignment, status.unhealthyNodes, status.conditions.Evicted]
  Pod: [status.phase, status.conditions.KueueFailureRecovery]

parts:
- &ready [{type: Ready, status: "True"}]
- &cpu2 {allocatable: {cpu: 2, pods: 110}, conditions: *ready}
- &cpu3 {allocatable: {cpu: 3, pods: 110}, conditions: *ready}
- &topology {create: {kind: Topology, name: $-t, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}}
- &flavor {create: {kind: ResourceFlavor, name: $-tas, spec: {nodeLabels: {pool: $}, topologyName: $-t}}}
- &queue {create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: $-tas, resources: [{name: cpu, nominalQuota: 100}]}]}]}}}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &cluster
  - {create: {kind: Node, name: $-a, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-a}, status: *cpu2}}
  - {create: {kind: Node, name: $-b, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-b}, status: *cpu3}}
  - *topology
  - *flavor
  - *queue
  - *main
- &node [{create: {kind: Node, name: $-a}}]
- &unreachable {patch: Node/$-a, merge: {spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}}}
- &pod {kind: Pod, name: p, requests: {cpu: 1}, annotations: {kueue.x-k8s.io/safe-to-forcefully-delete: "true"}, spec: {nodeName: $-a, terminationGracePeriodSeconds: 1}}
- &runs {status: Pod/p, merge: {status: {phase: Running}}}
- &held {finalizers: [example.com/hold]}
- &job {kind: Job, name: a, queue: main, count: 2, requests: {cpu: 1}}
- &placed {create: {kind: Pod, name: p, requests: {cpu: 1}, labels: {kueue.x-k8s.io/podset: main}, spec: {nodeName: $-a, nodeSelector: {kubernetes.io/hostname: $-a}},
    annotations: {kueue.x-k8s.io/workload: of-job-a, kueue.x-k8s.io/podset-unconstrained-topology: "true"}}}
- &not-ready {status: Node/$-a, merge: {status: {conditions: [{type: Ready, status: "False", lastTransitionTime: $now}]}}}
- &past-30 {wait: 36}
- &past-61 {wait: 26}

scenarios:
- name: pod-stuck-on-an-unreachable-node-is-deleted-a-minute-after-its-grace-period
  steps: [*node, [{create: *pod}], [*runs], [*unreachable, {delete: Pod/p}], [*past-30], [*past-61]]
- name: stuck-pod-is-marked-failed-unless-it-succeeded
  steps:
  - *node
  - [{create: {<<: *pod, metadata: *held}}, {create: {<<: *pod, name: done, metadata: *held}}]
  - [*runs]
  - [*unreachable, {delete: Pod/p}, {delete: Pod/done}, {status: Pod/done, merge: {status: {phase: Succeeded}}}]
  - [*past-30]
  - [*past-61]
- name: pods-that-did-not-opt-in-or-are-not-past-their-grace-period-stay
  steps:
  - *node
  - - create: {<<: *pod, annotations: {}}
    - create: {<<: *pod, name: declined, annotations: {kueue.x-k8s.io/safe-to-forcefully-delete: "false"}}
    - create: {<<: *pod, name: patient, spec: {nodeName: $-a, terminationGracePeriodSeconds: 3600}}
    - create: {<<: *pod, name: undeleted}
  - [*runs]
  - [*unreachable, {delete: Pod/p}, {delete: Pod/declined}, {delete: Pod/patient}]
  - [*past-30]
  - [*past-61]
- name: stuck-pod-stays-until-its-node-is-unreachable
  steps: [*node, [{create: *pod}], [*runs], [*not-ready, {delete: Pod/p}], [*past-30], [*past-61], [*unreachable]]
- name: node-that-recovers-in-time-is-kept
  steps: [*cluster, [{create: *job}], [*placed, *runs], [*not-ready], [{status: Node/$-a, merge: {status: {conditions: *ready}}}, *past-30]]
- name: node-that-has-long-been-not-ready-is-replaced-at-once
  steps:
  - *cluster
  - [{create: *job}]
  - [*placed, *runs]
  - [{status: Node/$-a, merge: {status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}]
- name: job-is-evicted-when-no-node-can-replace-the-failed-one
  steps:
  - *cluster
  - [{create: {<<: *job, count: 5}}]
  - [*placed, *runs]
  - [{status: Node/$-a, merge: {status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}]
