pods-are-split-evenly-and-the-remainder-goes-to-the-first-node:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 6
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 6
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- {}
- Workload/of-job-b: exists
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-a: 7
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-b: 6
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-c: exists
  Workload/of-job-c status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-c status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-c status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
the-fewest-and-tightest-nodes-are-used:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 8
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 8
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- {}
- Workload/of-job-b: exists
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-a: 14
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-b: 8
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-c: 8
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Workload/of-job-c: exists
  Workload/of-job-c status.admission.podSetAssignments.main.topologyAssignment.$-d: 2
  Workload/of-job-c status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
the-rack-with-the-most-even-nodes-wins:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 9
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-d: 9
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- {}
- Workload/of-job-b: exists
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-a: 11
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-e: 11
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
the-block-that-allows-the-most-even-split-wins:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 9
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-d: 9
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
job-that-fits-no-block-is-packed-as-usual:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 15
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 1
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 10
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
top-level-is-balanced-across-the-cluster:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 14
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 10
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
slices-are-balanced-whole:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 12
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-c: 8
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
required-and-unconstrained-jobs-are-not-balanced:
- {}
- Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 10
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- {}
- Workload/of-job-b: exists
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-a: 10
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.$-b: 2
  Workload/of-job-b status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
