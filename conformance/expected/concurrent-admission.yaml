job-moves-to-each-better-flavor-that-gets-room:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '2'
  Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a: exists
  Workload/of-job-a metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-a-variant-$-demand: exists
  Workload/of-job-a-variant-$-demand metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-demand
  Workload/of-job-a-variant-$-demand spec.active: true
  Workload/of-job-a-variant-$-demand spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-reserved: exists
  Workload/of-job-a-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-a-variant-$-reserved spec.active: true
  Workload/of-job-a-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot: exists
  Workload/of-job-a-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-a-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
- ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '2'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
  Job/a spec.template.spec.nodeSelector.pool: demand
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-demand
  Workload/of-job-a-variant-$-demand status.admission.podSetAssignments.main.flavors.cpu: $-demand
  Workload/of-job-a-variant-$-spot spec.active: false
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: null
- ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '2'
  Job/a spec.template.spec.nodeSelector.pool: reserved
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-demand spec.active: false
  Workload/of-job-a-variant-$-demand status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a-variant-$-reserved status.admission.podSetAssignments.main.flavors.cpu: $-reserved
- ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  Workload/of-job-a status.conditions.Finished: True/Succeeded
  Workload/of-job-a-variant-$-demand status.conditions.Finished: True/Succeeded
  Workload/of-job-a-variant-$-reserved status.conditions.Finished: True/Succeeded
  Workload/of-job-a-variant-$-spot status.conditions.Finished: True/Succeeded
waiting-job-takes-the-first-flavor-that-comes-free:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '2'
  Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a: exists
  Workload/of-job-a metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-a-variant-$-demand: exists
  Workload/of-job-a-variant-$-demand metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-demand
  Workload/of-job-a-variant-$-demand spec.active: true
  Workload/of-job-a-variant-$-demand spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-reserved: exists
  Workload/of-job-a-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-a-variant-$-reserved spec.active: true
  Workload/of-job-a-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot: exists
  Workload/of-job-a-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-a-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
- Job/b: exists
  Job/b spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-b spec.active: true
  Workload/of-job-b-variant-$-demand: exists
  Workload/of-job-b-variant-$-demand metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-demand
  Workload/of-job-b-variant-$-demand spec.active: true
  Workload/of-job-b-variant-$-demand spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-b-variant-$-reserved: exists
  Workload/of-job-b-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-b-variant-$-reserved spec.active: true
  Workload/of-job-b-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-b-variant-$-spot: exists
  Workload/of-job-b-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-b-variant-$-spot spec.active: true
  Workload/of-job-b-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
- Job/b spec.suspend: false
  Job/b spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a status.conditions.Finished: True/Succeeded
  Workload/of-job-a-variant-$-demand status.conditions.Finished: True/Succeeded
  Workload/of-job-a-variant-$-reserved status.conditions.Finished: True/Succeeded
  Workload/of-job-a-variant-$-spot status.conditions.Finished: True/Succeeded
  Workload/of-job-b status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-b-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
first-admission-is-retained:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '2'
  Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a: exists
  Workload/of-job-a metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-a-variant-$-demand: exists
  Workload/of-job-a-variant-$-demand metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-demand
  Workload/of-job-a-variant-$-demand spec.active: false
  Workload/of-job-a-variant-$-demand spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-reserved: exists
  Workload/of-job-a-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-a-variant-$-reserved spec.active: false
  Workload/of-job-a-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot: exists
  Workload/of-job-a-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-a-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
- {}
job-moves-only-to-the-last-acceptable-flavor-or-better:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '2'
  Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a: exists
  Workload/of-job-a metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-a-variant-$-demand: exists
  Workload/of-job-a-variant-$-demand metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-demand
  Workload/of-job-a-variant-$-demand spec.active: false
  Workload/of-job-a-variant-$-demand spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-reserved: exists
  Workload/of-job-a-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-a-variant-$-reserved spec.active: true
  Workload/of-job-a-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot: exists
  Workload/of-job-a-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-a-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
- {}
- ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '2'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
  Job/a spec.template.spec.nodeSelector.pool: reserved
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-reserved status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-spot spec.active: false
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: null
variant-preempts-and-the-victim-waits-for-every-flavor-again:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '2'
  Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: reserved
  Workload/of-job-a: exists
  Workload/of-job-a metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-reserved: exists
  Workload/of-job-a-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-a-variant-$-reserved spec.active: true
  Workload/of-job-a-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-reserved status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-spot: exists
  Workload/of-job-a-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-a-variant-$-spot spec.active: false
  Workload/of-job-a-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
- Job/a spec.suspend: true
  Job/a spec.template.spec.nodeSelector.pool: null
  Job/urgent: exists
  Job/urgent spec.suspend: false
  Job/urgent spec.template.spec.nodeSelector.pool: reserved
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a-variant-$-reserved status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-urgent: exists
  Workload/of-job-urgent metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-urgent spec.active: true
  Workload/of-job-urgent status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-urgent-variant-$-reserved: exists
  Workload/of-job-urgent-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-urgent-variant-$-reserved spec.active: true
  Workload/of-job-urgent-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-urgent-variant-$-reserved status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-urgent-variant-$-spot: exists
  Workload/of-job-urgent-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-urgent-variant-$-spot spec.active: false
  Workload/of-job-urgent-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
- Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: reserved
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-reserved status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-spot spec.active: false
  Workload/of-job-urgent status.conditions.Finished: True/Succeeded
  Workload/of-job-urgent-variant-$-reserved status.conditions.Finished: True/Succeeded
  Workload/of-job-urgent-variant-$-spot status.conditions.Finished: True/Succeeded
job-runs-on-spot-while-the-check-of-a-better-flavor-is-pending:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '2'
  Job/a: exists
  Job/a spec.suspend: true
  Workload/of-job-a: exists
  Workload/of-job-a metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-a spec.active: true
  Workload/of-job-a-variant-$-reserved: exists
  Workload/of-job-a-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-a-variant-$-reserved spec.active: true
  Workload/of-job-a-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-reserved status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-reserved status.admissionChecks.$-check.state: Pending
  Workload/of-job-a-variant-$-spot: exists
  Workload/of-job-a-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-a-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '2'
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
  Job/a spec.template.spec.nodeSelector.pool: reserved
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-reserved
  Workload/of-job-a-variant-$-reserved status.admissionChecks.$-check.state: Ready
  Workload/of-job-a-variant-$-spot spec.active: false
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: null
variants-follow-the-parent-and-the-flavors-of-the-queue:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '2'
  Job/a: exists
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a: exists
  Workload/of-job-a metadata.labels.kueue.x-k8s.io/concurrent-admission-parent: 'true'
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-a-variant-$-demand: exists
  Workload/of-job-a-variant-$-demand metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-demand
  Workload/of-job-a-variant-$-demand spec.active: true
  Workload/of-job-a-variant-$-demand spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-reserved: exists
  Workload/of-job-a-variant-$-reserved metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-reserved
  Workload/of-job-a-variant-$-reserved spec.active: true
  Workload/of-job-a-variant-$-reserved spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot: exists
  Workload/of-job-a-variant-$-spot metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: $-spot
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-a-variant-$-spot spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: true
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
- ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: null
  Workload/of-job-a-variant-$-demand: null
  Workload/of-job-a-variant-$-demand metadata.annotations.kueue.x-k8s.io/workload-allowed-resource-flavors: null
  Workload/of-job-a-variant-$-demand spec.active: null
  Workload/of-job-a-variant-$-demand spec.preemptionGates.kueue.x-k8s.io/concurrent-admission: null
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
  Job/a spec.suspend: true
  Job/a spec.template.spec.nodeSelector.pool: null
  Workload/of-job-a spec.active: false
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a-variant-$-reserved spec.active: false
  Workload/of-job-a-variant-$-spot spec.active: false
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: null
- ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '2'
  Job/a spec.suspend: false
  Job/a spec.template.spec.nodeSelector.pool: spot
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-spot
  Workload/of-job-a-variant-$-reserved spec.active: true
  Workload/of-job-a-variant-$-spot spec.active: true
  Workload/of-job-a-variant-$-spot status.admission.podSetAssignments.main.flavors.cpu: $-spot
policy-is-validated-and-cannot-change:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.flavorsReservation.$-demand.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-reserved.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsReservation.$-spot.resources.cpu.total: '0'
- 'action 0: create ClusterQueue/$-strict': refused
  'action 1: create ClusterQueue/$-no-group': refused
  'action 2: create ClusterQueue/$-two-groups': refused
  'action 3: create ClusterQueue/$-unknown': refused
  'action 4: create ClusterQueue/$-retained': refused
  'action 5: patch ClusterQueue/$-q': refused
  'action 6: patch ClusterQueue/$-q': refused
