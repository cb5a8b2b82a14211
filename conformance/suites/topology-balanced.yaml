# Pods that prefer a topology level are spread evenly over the fewest domains. A node's CPUs are its room for pods.
config: {featureGates: {TASBalancedPlacement: true}}
observe:
  Workload: [status.admission.podSetAssignments.*.topologyAssignment]

parts:
- &ready [{type: Ready, status: "True"}]
- &cpu2 {allocatable: {cpu: 2, pods: 110}, conditions: *ready}
- &cpu5 {allocatable: {cpu: 5, pods: 110}, conditions: *ready}
- &cpu8 {allocatable: {cpu: 8, pods: 110}, conditions: *ready}
- &cpu10 {allocatable: {cpu: 10, pods: 110}, conditions: *ready}
- &cpu12 {allocatable: {cpu: 12, pods: 110}, conditions: *ready}
- &cpu15 {allocatable: {cpu: 15, pods: 110}, conditions: *ready}
- &topology {create: {kind: Topology, name: $-t, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}}
- &flavor {create: {kind: ResourceFlavor, name: $-tas, spec: {nodeLabels: {pool: $}, topologyName: $-t}}}
- &queue {create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: $-tas, resources: [{name: cpu, nominalQuota: 100}]}]}]}}}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &two-equal
  - {create: {kind: Node, name: $-a, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-a}, status: *cpu10}}
  - {create: {kind: Node, name: $-b, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-b}, status: *cpu10}}
  - *topology
  - *flavor
  - *queue
  - *main
- &uneven
  - {create: {kind: Node, name: $-a, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-a}, status: *cpu15}}
  - {create: {kind: Node, name: $-b, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-b}, status: *cpu12}}
  - {create: {kind: Node, name: $-c, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-c}, status: *cpu8}}
  - {create: {kind: Node, name: $-d, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-d}, status: *cpu2}}
  - *topology
  - *flavor
  - *queue
  - *main
- &racks
  - {create: {kind: Node, name: $-a, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-a}, status: *cpu15}}
  - {create: {kind: Node, name: $-b, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-b}, status: *cpu5}}
  - {create: {kind: Node, name: $-c, labels: {pool: $, block: b1, rack: r2, kubernetes.io/hostname: $-c}, status: *cpu10}}
  - {create: {kind: Node, name: $-d, labels: {pool: $, block: b1, rack: r2, kubernetes.io/hostname: $-d}, status: *cpu10}}
  - {create: {kind: Node, name: $-e, labels: {pool: $, block: b1, rack: r3, kubernetes.io/hostname: $-e}, status: *cpu12}}
  - *topology
  - *flavor
  - *queue
  - *main
- &blocks
  - {create: {kind: Node, name: $-a, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-a}, status: *cpu15}}
  - {create: {kind: Node, name: $-b, labels: {pool: $, block: b1, rack: r2, kubernetes.io/hostname: $-b}, status: *cpu5}}
  - {create: {kind: Node, name: $-c, labels: {pool: $, block: b2, rack: r1, kubernetes.io/hostname: $-c}, status: *cpu10}}
  - {create: {kind: Node, name: $-d, labels: {pool: $, block: b2, rack: r2, kubernetes.io/hostname: $-d}, status: *cpu10}}
  - *topology
  - *flavor
  - *queue
  - *main
- &job {kind: Job, name: a, queue: main, requests: {cpu: 1}}
- &rack {template: {metadata: {annotations: &by-rack {kueue.x-k8s.io/podset-preferred-topology: rack}}}}
- &host {template: {metadata: {annotations: {kueue.x-k8s.io/podset-preferred-topology: kubernetes.io/hostname}}}}
- &block {template: {metadata: {annotations: {kueue.x-k8s.io/podset-preferred-topology: block}}}}
- &done {finish: Job/a}

scenarios:
- name: pods-are-split-evenly-and-the-remainder-goes-to-the-first-node
  steps:
  - *two-equal
  - [{create: {<<: *job, count: 12, spec: *rack}}]
  - [*done]
  - [{create: {<<: *job, name: b, count: 13, spec: *host}}]
  - [{create: {<<: *job, name: c, count: 5, spec: *rack}}]
- name: the-fewest-and-tightest-nodes-are-used
  steps:
  - *uneven
  - [{create: {<<: *job, count: 16, spec: *rack}}]
  - [*done]
  - [{create: {<<: *job, name: b, count: 30, spec: *rack}}]
  - [{create: {<<: *job, name: c, count: 2, spec: *rack}}]
- name: the-rack-with-the-most-even-nodes-wins
  steps:
  - *racks
  - [{create: {<<: *job, count: 18, spec: *rack}}]
  - [*done]
  - [{create: {<<: *job, name: b, count: 22, spec: *rack}}]
- name: the-block-that-allows-the-most-even-split-wins
  steps:
  - *blocks
  - [{create: {<<: *job, count: 18, spec: *rack}}]
- name: job-that-fits-no-block-is-packed-as-usual
  steps:
  - *blocks
  - [{create: {<<: *job, count: 26, spec: *rack}}]
- name: top-level-is-balanced-across-the-cluster
  steps:
  - *blocks
  - [{create: {<<: *job, count: 24, spec: *block}}]
- name: slices-are-balanced-whole
  steps:
  - *uneven
  - - create: {<<: *job, count: 20, spec: {template: {metadata: {annotations: {<<: *by-rack,
        kueue.x-k8s.io/podset-slice-required-topology: kubernetes.io/hostname, kueue.x-k8s.io/podset-slice-size: "4"}}}}}
- name: required-and-unconstrained-jobs-are-not-balanced
  steps:
  - *two-equal
  - [{create: {<<: *job, count: 12, spec: {template: {metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: rack}}}}}}]
  - [*done]
  - [{create: {<<: *job, name: b, count: 12}}]
