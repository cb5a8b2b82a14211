# Elastic Jobs on a topology: running pods keep their nodes when the Job is resized. A node's CPUs are its room for pods.
config: {featureGates: {ElasticJobsViaWorkloadSlicesWithTAS: true}}
observe:
  Job: [spec.suspend, spec.template.spec.schedulingGates]
  Workload: [spec.podSets.*.count, status.admission.podSetAssignments.*.topologyAssignment, status.conditions.Evicted, status.conditions.Finished]
  Pod: [spec.schedulingGates, spec.nodeSelector]

parts:
- &ready [{type: Ready, status: "True"}]
- &cpu2 {allocatable: {cpu: 2, pods: 110}, conditions: *ready}
- &cpu3 {allocatable: {cpu: 3, pods: 110}, conditions: *ready}
- &cpu6 {allocatable: {cpu: 6, pods: 110}, conditions: *ready}
- &topology {create: {kind: Topology, name: $-t, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}}
- &flavor {create: {kind: ResourceFlavor, name: $-tas, spec: {nodeLabels: {pool: $}, topologyName: $-t}}}
- &queue {create: {kind: ClusterQueue, name: $-q, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: $-tas, resources: [{name: cpu, nominalQuota: 100}]}]}]}}}
- &main {create: {kind: LocalQueue, name: main, spec: {clusterQueue: $-q}}}
- &cluster
  - {create: {kind: Node, name: $-a, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-a}, status: *cpu2}}
  - {create: {kind: Node, name: $-b, labels: {pool: $, block: b1, rack: r1, kubernetes.io/hostname: $-b}, status: *cpu3}}
  - {create: {kind: Node, name: $-c, labels: {pool: $, block: b1, rack: r2, kubernetes.io/hostname: $-c}, status: *cpu6}}
  - *topology
  - *flavor
  - *queue
  - *main
- &anywhere {kueue.x-k8s.io/podset-unconstrained-topology: "true"}
- &job {kind: Job, name: a, queue: main, count: 2, requests: {cpu: 1}, annotations: {kueue.x-k8s.io/elastic-job: "true"},
    spec: {completions: 100, template: {metadata: {annotations: *anywhere}}}}
- &pod {kind: Pod, requests: {cpu: 1}, labels: {kueue.x-k8s.io/podset: main}, spec: {schedulingGates: [{name: kueue.x-k8s.io/elastic-job}, {name: kueue.x-k8s.io/topology}]},
    annotations: {<<: *anywhere, kueue.x-k8s.io/workload: of-job-a, kueue.x-k8s.io/workload-slice-name: of-job-a},
    metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: a, uid: "@uid:Job/a", controller: true}]}}

scenarios:
- name: scale-up-places-only-the-new-pods
  steps:
  - *cluster
  - [{create: *job}]
  - [{patch: Job/a, merge: {spec: {parallelism: 5}}}]
  - [{patch: Job/a, merge: {spec: {parallelism: 6}}}]
- name: scale-up-without-room-waits-while-the-job-keeps-its-nodes
  steps:
  - *cluster
  - [{create: *job}]
  - [{create: {kind: Job, name: other, queue: main, requests: {cpu: 6}}}]
  - [{patch: Job/a, merge: {spec: {parallelism: 7}}}]
  - [{finish: Job/other}]
- name: scale-down-and-up-again
  steps:
  - *cluster
  - [{create: {<<: *job, count: 8}}]
  - [{patch: Job/a, merge: {spec: {parallelism: 3}}}]
  - [{patch: Job/a, merge: {spec: {parallelism: 4}}}]
- name: new-pods-are-sent-to-the-new-nodes
  steps:
  - *cluster
  - [{create: *job}]
  - [{create: {<<: *pod, name: a-1}}, {create: {<<: *pod, name: a-2}}]
  - [{create: {<<: *pod, name: a-3}}]
  - [{patch: Job/a, merge: {spec: {parallelism: 3}}}]
- name: job-without-a-topology-request-is-placed-the-same-way
  steps:
  - *cluster
  - [{create: {<<: *job, spec: {completions: 100}}}]
  - [{patch: Job/a, merge: {spec: {parallelism: 5}}}]
- name: required-and-preferred-levels-are-refused
  steps:
  - *cluster
  - - create: {<<: *job, name: required, spec: {template: {metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: rack}}}}}
    - create: {<<: *job, name: preferred, spec: {template: {metadata: {annotations: {kueue.x-k8s.io/podset-preferred-topology: rack}}}}}
