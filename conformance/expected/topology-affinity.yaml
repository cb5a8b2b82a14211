preferred-node-beats-the-tightest-until-it-is-full:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 3
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-b: exists
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
heavier-term-wins-and-the-fit-breaks-ties:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-b: exists
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-c: 2
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-c: exists
  Workload/of-job-c status.admission.podSetAssignments.main.topologyAssignment.$-e: 2
  Workload/of-job-c status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
rack-scores-the-sum-of-its-nodes:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-e: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
required-rack-is-the-best-of-those-that-fit:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 4
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-d: 1
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
affinity-outranks-a-preferred-rack:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 4
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-e: 1
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
unconstrained-job-follows-its-affinity:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-d: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-b: exists
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-b: 1
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-c: 4
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-e: 2
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-f: 2
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
term-that-matches-no-node-changes-nothing:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
