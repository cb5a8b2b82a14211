boost-moves-a-waiting-job-ahead:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a status.admission.clusterQueue: $-q
- Job/b: exists
  Job/b spec.suspend: true
  Job/c: exists
  Job/c spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b spec.priority: 0
  Workload/of-job-c: exists
  Workload/of-job-c spec.priority: 100
- Workload/of-job-b metadata.annotations.kueue.x-k8s.io/priority-boost: '150'
- Job/b spec.suspend: false
  Workload/of-job-b status.admission.clusterQueue: $-q
boost-lets-a-waiting-job-preempt-until-it-is-removed:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 100
  Workload/of-job-a status.admission.clusterQueue: $-q
- Job/b: exists
  Job/b spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b spec.priority: 0
- Job/a spec.suspend: true
  Job/b spec.suspend: false
  Workload/of-job-a status.admission.clusterQueue: null
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-b metadata.annotations.kueue.x-k8s.io/priority-boost: '150'
  Workload/of-job-b status.admission.clusterQueue: $-q
- Workload/of-job-b metadata.annotations.kueue.x-k8s.io/priority-boost: null
- Job/b spec.suspend: true
  Job/c: exists
  Job/c spec.suspend: false
  Workload/of-job-b status.admission.clusterQueue: null
  Workload/of-job-b status.conditions.Evicted: True/Preempted
  Workload/of-job-b status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-c: exists
  Workload/of-job-c spec.priority: 100
  Workload/of-job-c status.admission.clusterQueue: $-q
boost-of-a-running-job-decides-who-is-preempted:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/b: exists
  Job/b spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 100
  Workload/of-job-a status.admission.clusterQueue: $-q
  Workload/of-job-b: exists
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b status.admission.clusterQueue: $-q
- Workload/of-job-a metadata.annotations.kueue.x-k8s.io/priority-boost: '-150'
  Workload/of-job-b metadata.annotations.kueue.x-k8s.io/priority-boost: '150'
- Job/a spec.suspend: true
  Job/c: exists
  Job/c spec.suspend: false
  Workload/of-job-a status.admission.clusterQueue: null
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-c: exists
  Workload/of-job-c spec.priority: 0
  Workload/of-job-c status.admission.clusterQueue: $-q
- Job/d: exists
  Job/d spec.suspend: true
  Workload/of-job-d: exists
  Workload/of-job-d spec.priority: 100
boost-counts-when-a-queue-reclaims-its-quota:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 100
  Workload/of-job-a status.admission.clusterQueue: $-other
- Job/b: exists
  Job/b spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b spec.priority: 0
- Job/a spec.suspend: true
  Job/b spec.suspend: false
  Workload/of-job-a status.admission.clusterQueue: null
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InCohortReclamation
  Workload/of-job-b metadata.annotations.kueue.x-k8s.io/priority-boost: '150'
  Workload/of-job-b status.admission.clusterQueue: $-q
boost-is-a-32-bit-integer-and-is-not-copied-from-the-job:
- {}
- Workload/signed: exists
  Workload/signed metadata.annotations.kueue.x-k8s.io/priority-boost: '+2147483647'
  Workload/signed status.admission.clusterQueue: $-q
  'action 0: create Workload/word': refused
  'action 1: create Workload/empty': refused
  'action 2: create Workload/fraction': refused
  'action 3: create Workload/spaced': refused
  'action 4: create Workload/grouped': refused
  'action 5: create Workload/huge': refused
- Job/a: exists
  Job/a spec.suspend: true
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 0
  'action 0: patch Workload/signed': refused
preemptor-keeps-freed-quota-from-a-job-within-its-nominal-quota:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/b: exists
  Job/b spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a status.admission.clusterQueue: $-q
  Workload/of-job-b: exists
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b status.admission.clusterQueue: $-q
- {}
- Job/a spec.suspend: true
  Job/b spec.suspend: true
  Job/urgent: exists
  Job/urgent spec.suspend: true
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-b status.conditions.Evicted: True/Preempted
  Workload/of-job-b status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-urgent: exists
  Workload/of-job-urgent spec.priority: 100
- Job/rival: exists
  Job/rival spec.suspend: true
  Workload/of-job-rival: exists
  Workload/of-job-rival spec.priority: 200
- Workload/of-job-a status.admission.clusterQueue: null
- Job/urgent spec.suspend: false
  Workload/of-job-b status.admission.clusterQueue: null
  Workload/of-job-urgent status.admission.clusterQueue: $-q
preemptor-keeps-freed-quota-from-a-borrower-of-higher-priority:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/b: exists
  Job/b spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a status.admission.clusterQueue: $-q
  Workload/of-job-b: exists
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b status.admission.clusterQueue: $-q
- {}
- Job/a spec.suspend: true
  Job/b spec.suspend: true
  Job/urgent: exists
  Job/urgent spec.suspend: true
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-b status.conditions.Evicted: True/Preempted
  Workload/of-job-b status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-urgent: exists
  Workload/of-job-urgent spec.priority: 100
- Job/rival: exists
  Job/rival spec.suspend: true
  Workload/of-job-rival: exists
  Workload/of-job-rival spec.priority: 200
- Workload/of-job-a status.admission.clusterQueue: null
- Job/urgent spec.suspend: false
  Workload/of-job-b status.admission.clusterQueue: null
  Workload/of-job-urgent status.admission.clusterQueue: $-q
deactivated-preemptor-gives-up-its-place:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Job/b: exists
  Job/b spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a status.admission.clusterQueue: $-q
  Workload/of-job-b: exists
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b status.admission.clusterQueue: $-q
- {}
- Job/a spec.suspend: true
  Job/b spec.suspend: true
  Job/urgent: exists
  Job/urgent spec.suspend: true
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-b status.conditions.Evicted: True/Preempted
  Workload/of-job-b status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-urgent: exists
  Workload/of-job-urgent spec.priority: 100
- Job/rival: exists
  Job/rival spec.suspend: true
  Workload/of-job-rival: exists
  Workload/of-job-rival spec.priority: 200
- Workload/of-job-a status.admission.clusterQueue: null
- Job/rival spec.suspend: false
  Workload/of-job-rival status.admission.clusterQueue: $-other
  Workload/of-job-urgent status.conditions.Evicted: True/Deactivated
