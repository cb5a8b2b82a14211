scale-up-places-only-the-new-pods:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/elastic-job: true
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/topology: true
  Workload/of-job-a: exists
  Workload/of-job-a spec.podSets.main.count: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-a status.conditions.Finished: True/WorkloadSliceReplaced
  Workload/of-job-a+: exists
  Workload/of-job-a+ spec.podSets.main.count: 5
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-a+ status.conditions.Finished: True/WorkloadSliceReplaced
  Workload/of-job-a++: exists
  Workload/of-job-a++ spec.podSets.main.count: 6
  Workload/of-job-a++ status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a++ status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-a++ status.admission.podSetAssignments.main.topologyAssignment.$-c: 1
  Workload/of-job-a++ status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
scale-up-without-room-waits-while-the-job-keeps-its-nodes:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/elastic-job: true
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/topology: true
  Workload/of-job-a: exists
  Workload/of-job-a spec.podSets.main.count: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Job/other: exists
  Job/other spec.suspend: false
  Job/other spec.template.spec.schedulingGates.kueue.x-k8s.io/topology: true
  Workload/of-job-other: exists
  Workload/of-job-other spec.podSets.main.count: 1
  Workload/of-job-other status.admission.podSetAssignments.main.topologyAssignment.$-c: 1
  Workload/of-job-other status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-a+: exists
  Workload/of-job-a+ spec.podSets.main.count: 7
- Workload/of-job-a status.conditions.Finished: True/WorkloadSliceReplaced
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-c: 5
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
  Workload/of-job-other status.conditions.Finished: True/Succeeded
scale-down-and-up-again:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/elastic-job: true
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/topology: true
  Workload/of-job-a: exists
  Workload/of-job-a spec.podSets.main.count: 8
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 3
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-a spec.podSets.main.count: 3
- Workload/of-job-a status.conditions.Finished: True/WorkloadSliceReplaced
  Workload/of-job-a+: exists
  Workload/of-job-a+ spec.podSets.main.count: 4
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-b: 2
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
new-pods-are-sent-to-the-new-nodes:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/elastic-job: true
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/topology: true
  Workload/of-job-a: exists
  Workload/of-job-a spec.podSets.main.count: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Pod/a-1: exists
  Pod/a-1 spec.nodeSelector.kubernetes.io/hostname: $-a
  Pod/a-2: exists
  Pod/a-2 spec.nodeSelector.kubernetes.io/hostname: $-a
- Pod/a-3: exists
  Pod/a-3 spec.schedulingGates.kueue.x-k8s.io/elastic-job: true
  Pod/a-3 spec.schedulingGates.kueue.x-k8s.io/topology: true
- Pod/a-3 spec.nodeSelector.kubernetes.io/hostname: $-b
  Pod/a-3 spec.schedulingGates.kueue.x-k8s.io/elastic-job: null
  Pod/a-3 spec.schedulingGates.kueue.x-k8s.io/topology: null
  Workload/of-job-a status.conditions.Finished: True/WorkloadSliceReplaced
  Workload/of-job-a+: exists
  Workload/of-job-a+ spec.podSets.main.count: 3
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-b: 1
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
job-without-a-topology-request-is-placed-the-same-way:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/elastic-job: true
  Job/a spec.template.spec.schedulingGates.kueue.x-k8s.io/topology: true
  Workload/of-job-a: exists
  Workload/of-job-a spec.podSets.main.count: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-a status.conditions.Finished: True/WorkloadSliceReplaced
  Workload/of-job-a+: exists
  Workload/of-job-a+ spec.podSets.main.count: 5
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-a+ status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
required-and-preferred-levels-are-refused:
- {}
- 'action 0: create Job/required': refused
  'action 1: create Job/preferred': refused
