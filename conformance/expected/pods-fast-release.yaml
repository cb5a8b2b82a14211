preemptor-starts-while-the-group-terminates:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '2'
  Pod/a: exists
  Pod/b: exists
  Workload/g: exists
  Workload/g status.admission.clusterQueue: $-q
- {}
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '4'
  Job/urgent: exists
  Job/urgent spec.suspend: false
  Pod/a: deleting
  Pod/b: deleting
  Workload/g status.admission.clusterQueue: null
  Workload/g status.conditions.Evicted: True/Preempted
  Workload/of-job-urgent: exists
  Workload/of-job-urgent status.admission.clusterQueue: $-q
preemptor-starts-while-a-lone-pod-terminates:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '1'
  Pod/a: exists
  Workload/of-pod-a: exists
  Workload/of-pod-a status.admission.clusterQueue: $-q
- {}
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '4'
  Job/urgent: exists
  Job/urgent spec.suspend: false
  Pod/a: deleting
  Workload/of-job-urgent: exists
  Workload/of-job-urgent status.admission.clusterQueue: $-q
  Workload/of-pod-a status.admission.clusterQueue: null
  Workload/of-pod-a status.conditions.Evicted: True/Preempted
  Workload/of-pod-a status.conditions.Finished: True/OwnerNotFound
deactivated-group-frees-its-quota-at-once:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '2'
  Pod/a: exists
  Pod/b: exists
  Workload/g: exists
  Workload/g status.admission.clusterQueue: $-q
- {}
- Job/next: exists
  Job/next spec.suspend: true
  Workload/of-job-next: exists
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '4'
  Job/next spec.suspend: false
  Pod/a: deleting
  Pod/b: deleting
  Workload/g status.admission.clusterQueue: null
  Workload/g status.conditions.Evicted: True/Deactivated
  Workload/of-job-next status.admission.clusterQueue: $-q
group-that-is-not-evicted-keeps-its-quota-while-a-pod-terminates:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '2'
  Pod/a: exists
  Pod/b: exists
  Workload/g: exists
  Workload/g status.admission.clusterQueue: $-q
- {}
- Job/next: exists
  Job/next spec.suspend: true
  Workload/of-job-next: exists
- Pod/a: deleting
batch-job-still-holds-its-quota-until-its-pods-are-gone:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-f.resources.cpu.total: '4'
  Job/next: exists
  Job/next spec.suspend: false
  Workload/of-job-next: exists
  Workload/of-job-next status.admission.clusterQueue: $-q
- {}
- Job/next spec.suspend: true
  Job/urgent: exists
  Job/urgent spec.suspend: true
  Workload/of-job-next status.conditions.Evicted: True/Preempted
  Workload/of-job-urgent: exists
- Job/urgent spec.suspend: false
  Workload/of-job-next status.admission.clusterQueue: null
  Workload/of-job-urgent status.admission.clusterQueue: $-q
