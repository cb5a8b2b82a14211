# Preferred node affinity outranks the tightest fit. A node's CPUs are its room for pods.
config: {featureGates: {TASRespectNodeAffinityPreferred: true}}
observe:
  Workload: [status.admission.podSetAssignments.*.topologyAssignment]

parts:
- &ready [{type: Ready, status: "True"}]
- &cpu2 {allocatable: {cpu: 2, pods: 110}, conditions: *ready}
- &cpu3 {allocatable: {cpu: 3, pods: 110}, conditions: *ready}
- &cpu4 {allocatable: {cpu: 4, pods: 110}, conditions: *ready}
- &cpu6 {allocatable: {cpu: 6, pods: 110}, conditions: *ready}
- &topology {create: {kind: Topology, name: $-t, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}}
- &flavor {create: {kind: ResourceFlavor, name: $-tas, spec: {nodeLabels: {pool: $}, topologyName: $-t}}}
- &queue {create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: $-tas, resources: [{name: cpu, nominalQuota: 100}]}]}]}}}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &cluster
  - {create: {kind: Node, name: $-a, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-a}, status: *cpu2}}
  - {create: {kind: Node, name: $-b, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-b, net: fast}, status: *cpu3}}
  - {create: {kind: Node, name: $-c, labels: {pool: $, block: b1, rack: r2, kubernetes.io/hostname: $-c, disk: ssd}, status: *cpu4}}
  - {create: {kind: Node, name: $-d, labels: {pool: $, block: b1, rack: r2, kubernetes.io/hostname: $-d}, status: *cpu6}}
  - {create: {kind: Node, name: $-e, labels: {pool: $, block: b1, rack: r3, kubernetes.io/hostname: $-e, net: fast}, status: *cpu2}}
  - {create: {kind: Node, name: $-f, labels: {pool: $, block: b1, rack: r3, kubernetes.io/hostname: $-f, net: fast}, status: *cpu2}}
  - *topology
  - *flavor
  - *queue
  - *main
- &job {kind: Job, name: a, queue: main, requests: {cpu: 1}}
- &ssd {weight: 50, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}
- &fast {weight: 30, preference: {matchExpressions: [{key: net, operator: Exists}]}}
- &named {weight: 10, preference: {matchFields: [{key: metadata.name, operator: In, values: [$-d]}]}}
- &nowhere {weight: 100, preference: {matchExpressions: [{key: disk, operator: In, values: [tape]}]}}
- &likes-ssd {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [*ssd]}}}
- &likes-both {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [*ssd, *fast]}}}
- &likes-d {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [*named]}}}
- &likes-none {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [*nowhere]}}}
- &one-node {annotations: {kueue.x-k8s.io/podset-required-topology: kubernetes.io/hostname}}
- &one-rack {annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
- &prefer-rack {annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}}

scenarios:
- name: preferred-node-beats-the-tightest-until-it-is-full
  steps:
  - *cluster
  - [{create: {<<: *job, count: 3, spec: {template: {metadata: *one-node, spec: *likes-ssd}}}}]
  - [{create: {<<: *job, name: b, count: 3, spec: {template: {metadata: *one-node, spec: *likes-ssd}}}}]
- name: heavier-term-wins-and-the-fit-breaks-ties
  steps:
  - *cluster
  - [{create: {<<: *job, count: 2, spec: {template: {metadata: *one-node, spec: *likes-both}}}}]
  - [{create: {<<: *job, name: b, count: 2, spec: {template: {metadata: *one-node, spec: *likes-both}}}}]
  - [{create: {<<: *job, name: c, count: 2, spec: {template: {metadata: *one-node, spec: *likes-both}}}}]
- name: rack-scores-the-sum-of-its-nodes
  steps:
  - *cluster
  - [{create: {<<: *job, count: 2, spec: {template: {metadata: *one-rack, spec: *likes-both}}}}]
- name: required-rack-is-the-best-of-those-that-fit
  steps:
  - *cluster
  - [{create: {<<: *job, count: 5, spec: {template: {metadata: *one-rack, spec: *likes-both}}}}]
- name: affinity-outranks-a-preferred-rack
  steps:
  - *cluster
  - [{create: {<<: *job, count: 5, spec: {template: {metadata: *prefer-rack, spec: *likes-both}}}}]
- name: unconstrained-job-follows-its-affinity
  steps:
  - *cluster
  - [{create: {<<: *job, count: 2, spec: {template: {spec: *likes-d}}}}]
  - [{create: {<<: *job, name: b, count: 9, spec: {template: {spec: *likes-both}}}}]
- name: term-that-matches-no-node-changes-nothing
  steps:
  - *cluster
  - [{create: {<<: *job, count: 3, spec: {template: {metadata: *one-node, spec: *likes-none}}}}]
