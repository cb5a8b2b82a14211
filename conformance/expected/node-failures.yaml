pod-stuck-on-an-unreachable-node-is-deleted-a-minute-after-its-grace-period:
- {}
- Pod/p: exists
  Pod/p status.phase: Pending
- Pod/p status.phase: Running
- Pod/p: deleting
- {}
- Pod/p: null
  Pod/p status.phase: null
stuck-pod-is-marked-failed-unless-it-succeeded:
- {}
- Pod/done: exists
  Pod/done status.phase: Pending
  Pod/p: exists
  Pod/p status.phase: Pending
- Pod/p status.phase: Running
- Pod/done: deleting
  Pod/done status.phase: Succeeded
  Pod/p: deleting
- {}
- Pod/done status.conditions.KueueFailureRecovery: True/KueueForcefullyDeleted
  Pod/p status.conditions.KueueFailureRecovery: True/KueueForcefullyDeleted
  Pod/p status.phase: Failed
pods-that-did-not-opt-in-or-are-not-past-their-grace-period-stay:
- {}
- Pod/declined: exists
  Pod/declined status.phase: Pending
  Pod/p: exists
  Pod/p status.phase: Pending
  Pod/patient: exists
  Pod/patient status.phase: Pending
  Pod/undeleted: exists
  Pod/undeleted status.phase: Pending
- Pod/p status.phase: Running
- Pod/declined: deleting
  Pod/p: deleting
  Pod/patient: deleting
- {}
- {}
stuck-pod-stays-until-its-node-is-unreachable:
- {}
- Pod/p: exists
  Pod/p status.phase: Pending
- Pod/p status.phase: Running
- Pod/p: deleting
- {}
- {}
- Pod/p: null
  Pod/p status.phase: null
node-that-recovers-in-time-is-kept:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Pod/p: exists
  Pod/p status.phase: Running
- {}
- {}
node-that-has-long-been-not-ready-is-replaced-at-once:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Pod/p: exists
  Pod/p status.phase: Running
- Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: null
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 2
job-is-evicted-when-no-node-can-replace-the-failed-one:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: 2
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: 3
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: kubernetes.io/hostname
- Pod/p: exists
  Pod/p status.phase: Running
- Job/a spec.suspend: true
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-a: null
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.$-b: null
  Workload/of-job-a status.admission.podSetAssignments.main.topologyAssignment.levels: null
  Workload/of-job-a status.conditions.Evicted: True/NodeFailures
