reason-comes-from-the-groups-that-were-scanned:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.flavorsUsage.$-m.resources.memory.total: '0'
  ClusterQueue/$-q status.flavorsUsage.$-tainted.resources.memory.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.flavorsUsage.$-m.resources.memory.total: '0'
  LocalQueue/main status.flavorsUsage.$-tainted.resources.memory.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.pendingWorkloads: 2
  Job/too-much-cpu: exists
  Job/too-much-cpu metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/too-much-cpu spec.parallelism: 1
  Job/too-much-cpu spec.suspend: true
  Job/too-much-of-both: exists
  Job/too-much-of-both metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/too-much-of-both spec.parallelism: 1
  Job/too-much-of-both spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 2
  Workload/of-job-too-much-cpu: exists
  Workload/of-job-too-much-cpu metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-too-much-cpu spec.active: true
  Workload/of-job-too-much-cpu spec.podSets.main.count: 1
  Workload/of-job-too-much-cpu spec.priority: 0
  Workload/of-job-too-much-cpu spec.queueName: main
  Workload/of-job-too-much-cpu status.conditions.Admitted: False/NoReservation
  Workload/of-job-too-much-cpu status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-too-much-cpu status.conditions.QuotaReserved: False/NoMatchingFlavor
  Workload/of-job-too-much-cpu status.resourceRequests.main.resources.cpu: '5'
  Workload/of-job-too-much-cpu status.resourceRequests.main.resources.memory: '1'
  Workload/of-job-too-much-of-both: exists
  Workload/of-job-too-much-of-both metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-too-much-of-both spec.active: true
  Workload/of-job-too-much-of-both spec.podSets.main.count: 1
  Workload/of-job-too-much-of-both spec.priority: 0
  Workload/of-job-too-much-of-both spec.queueName: main
  Workload/of-job-too-much-of-both status.conditions.Admitted: False/NoReservation
  Workload/of-job-too-much-of-both status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-too-much-of-both status.conditions.QuotaReserved: False/ExceedsMaxQuota
  Workload/of-job-too-much-of-both status.resourceRequests.main.resources.cpu: '5'
  Workload/of-job-too-much-of-both status.resourceRequests.main.resources.memory: '5'
uncovered-resource-beside-a-covered-one:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.pendingWorkloads: 2
  Job/gpu: exists
  Job/gpu metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/gpu spec.parallelism: 1
  Job/gpu spec.suspend: true
  Job/huge: exists
  Job/huge metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/huge spec.parallelism: 1
  Job/huge spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 2
  Workload/of-job-gpu: exists
  Workload/of-job-gpu metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-gpu spec.active: true
  Workload/of-job-gpu spec.podSets.main.count: 1
  Workload/of-job-gpu spec.priority: 0
  Workload/of-job-gpu spec.queueName: main
  Workload/of-job-gpu status.conditions.Admitted: False/NoReservation
  Workload/of-job-gpu status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-gpu status.conditions.QuotaReserved: False/NoMatchingFlavor
  Workload/of-job-gpu status.resourceRequests.main.resources.cpu: '1'
  Workload/of-job-gpu status.resourceRequests.main.resources.nvidia.com/gpu: '1'
  Workload/of-job-huge: exists
  Workload/of-job-huge metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-huge spec.active: true
  Workload/of-job-huge spec.podSets.main.count: 1
  Workload/of-job-huge spec.priority: 0
  Workload/of-job-huge spec.queueName: main
  Workload/of-job-huge status.conditions.Admitted: False/NoReservation
  Workload/of-job-huge status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-huge status.conditions.QuotaReserved: False/NoMatchingFlavor
  Workload/of-job-huge status.resourceRequests.main.resources.cpu: '9'
  Workload/of-job-huge status.resourceRequests.main.resources.example.com/gpu: '1'
waiting-job-loses-its-queue-label:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/b: exists
  Job/b metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/b spec.parallelism: 1
  Job/b spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-b: exists
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-b spec.active: true
  Workload/of-job-b spec.podSets.main.count: 1
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b spec.queueName: main
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-b status.resourceRequests.main.resources.cpu: '2'
- Job/b metadata.labels.kueue.x-k8s.io/queue-name: null
job-is-recreated-beside-its-old-workload:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.reservingWorkloads: 0
  Job/a: null
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: null
  Job/a spec.parallelism: null
  Job/a spec.suspend: null
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.reservingWorkloads: 0
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-a status.conditions.Finished: True/OwnerNotFound
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '1'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '1'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-a status.conditions.Finished: null
retry-on-a-waiting-workload-only-holds-it-back:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: true
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.admissionChecks.$-budget.state: Pending
  Workload/of-job-a status.conditions.Admitted: False/UnsatisfiedAdmissionChecks
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/b: exists
  Job/b metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/b spec.parallelism: 1
  Job/b spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-b: exists
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-b spec.active: true
  Workload/of-job-b spec.podSets.main.count: 1
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b spec.queueName: main
  Workload/of-job-b status.admissionChecks.$-budget.state: Pending
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-b status.resourceRequests.main.resources.cpu: '2'
- Workload/of-job-b status.admissionChecks.$-budget.state: Retry
- ClusterQueue/$-q status.reservingWorkloads: 0
  Job/a: null
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: null
  Job/a spec.parallelism: null
  Job/a spec.suspend: null
  LocalQueue/main status.reservingWorkloads: 0
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-a status.conditions.Finished: True/OwnerNotFound
  Workload/of-job-b status.conditions.QuotaReserved: False/PendingEvaluation
reserved-workload-loses-its-local-queue:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: true
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.admissionChecks.$-budget.state: Pending
  Workload/of-job-a status.conditions.Admitted: False/UnsatisfiedAdmissionChecks
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: null
  LocalQueue/main status.admittedWorkloads: null
  LocalQueue/main status.conditions.Active: null
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: null
  LocalQueue/main status.pendingWorkloads: null
  LocalQueue/main status.reservingWorkloads: null
  Workload/of-job-a status.admission.podSetAssignments.main.count: null
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: null
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.QuotaReserved: False/Misconfigured
- ClusterQueue/$-q status.reservingWorkloads: 1
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: False/UnsatisfiedAdmissionChecks
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
reserved-workload-loses-its-cluster-queue:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: true
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.admissionChecks.$-budget.state: Pending
  Workload/of-job-a status.conditions.Admitted: False/UnsatisfiedAdmissionChecks
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q: null
  ClusterQueue/$-q status.admittedWorkloads: null
  ClusterQueue/$-q status.conditions.Active: null
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: null
  ClusterQueue/$-q status.pendingWorkloads: null
  ClusterQueue/$-q status.reservingWorkloads: null
  LocalQueue/main status.conditions.Active: False/ClusterQueueDoesNotExist
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: null
  LocalQueue/main status.pendingWorkloads: 1
  LocalQueue/main status.reservingWorkloads: 0
  Workload/of-job-a status.admission.podSetAssignments.main.count: null
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: null
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.QuotaReserved: False/Misconfigured
cluster-queue-is-deleted-under-a-waiting-job:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/big: exists
  Job/big metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/big spec.parallelism: 1
  Job/big spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-big: exists
  Workload/of-job-big metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-big spec.active: true
  Workload/of-job-big spec.podSets.main.count: 1
  Workload/of-job-big spec.priority: 0
  Workload/of-job-big spec.queueName: main
  Workload/of-job-big status.conditions.Admitted: False/NoReservation
  Workload/of-job-big status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-big status.conditions.QuotaReserved: False/ExceedsMaxQuota
  Workload/of-job-big status.resourceRequests.main.resources.cpu: '5'
- ClusterQueue/$-q: null
  ClusterQueue/$-q status.admittedWorkloads: null
  ClusterQueue/$-q status.conditions.Active: null
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: null
  ClusterQueue/$-q status.pendingWorkloads: null
  ClusterQueue/$-q status.reservingWorkloads: null
  LocalQueue/main status.conditions.Active: False/ClusterQueueDoesNotExist
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: null
  Workload/of-job-big status.conditions.QuotaReserved: False/Misconfigured
equivalent-is-told-nothing-until-it-has-a-stale-reason:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/b: exists
  Job/b metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/b spec.parallelism: 1
  Job/b spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-b: exists
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-b spec.active: true
  Workload/of-job-b spec.podSets.main.count: 1
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b spec.queueName: main
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-b status.resourceRequests.main.resources.cpu: '2'
- ClusterQueue/$-q status.pendingWorkloads: 2
  Job/twin: exists
  Job/twin metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/twin spec.parallelism: 1
  Job/twin spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 2
  Workload/of-job-twin: exists
  Workload/of-job-twin metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-twin spec.active: true
  Workload/of-job-twin spec.podSets.main.count: 1
  Workload/of-job-twin spec.priority: 0
  Workload/of-job-twin spec.queueName: main
  Workload/of-job-twin status.conditions.PodsReady: False/WaitForStart
- ClusterQueue/$-q status.conditions.Active: False/Stopped
  LocalQueue/main status.conditions.Active: False/ClusterQueueIsInactive
  Workload/of-job-b status.conditions.QuotaReserved: False/Suspended
  Workload/of-job-twin status.conditions.Admitted: False/NoReservation
  Workload/of-job-twin status.conditions.QuotaReserved: False/Suspended
- ClusterQueue/$-q status.conditions.Active: True/Ready
  LocalQueue/main status.conditions.Active: True/Ready
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-twin status.conditions.QuotaReserved: False/WaitingForQuota
- ClusterQueue/$-q status.admittedWorkloads: 2
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '4'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 2
  Job/b spec.suspend: false
  Job/twin spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 2
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '4'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 2
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-a status.conditions.Finished: True/Succeeded
  Workload/of-job-b status.admission.podSetAssignments.main.count: 1
  Workload/of-job-b status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-b status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-b status.conditions.Admitted: True/Admitted
  Workload/of-job-b status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-b status.resourceRequests.main.resources.cpu: null
  Workload/of-job-twin status.admission.podSetAssignments.main.count: 1
  Workload/of-job-twin status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-twin status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-twin status.conditions.Admitted: True/Admitted
  Workload/of-job-twin status.conditions.QuotaReserved: True/QuotaReserved
gated-job-is-not-pending:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: true
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: False/AdmissionGated
- ClusterQueue/$-q status.pendingWorkloads: 1
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-a status.conditions.QuotaReserved: False/ExceedsMaxQuota
  Workload/of-job-a status.resourceRequests.main.resources.cpu: '5'
job-of-no-pods:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 0
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 0
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 0
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '0'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: True/Started
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '2'
  Job/a spec.parallelism: 2
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '2'
  Workload/of-job-a spec.podSets.main.count: 2
  Workload/of-job-a status.admission.podSetAssignments.main.count: 2
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
waiting-job-fails-or-is-deleted:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 2
  Job/b: exists
  Job/b metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/b spec.parallelism: 1
  Job/b spec.suspend: true
  Job/c: exists
  Job/c metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/c spec.parallelism: 1
  Job/c spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 2
  Workload/of-job-b: exists
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-b spec.active: true
  Workload/of-job-b spec.podSets.main.count: 1
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b spec.queueName: main
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-b status.resourceRequests.main.resources.cpu: '2'
  Workload/of-job-c: exists
  Workload/of-job-c metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-c spec.active: true
  Workload/of-job-c spec.podSets.main.count: 1
  Workload/of-job-c spec.priority: 0
  Workload/of-job-c spec.queueName: main
  Workload/of-job-c status.conditions.Admitted: False/NoReservation
  Workload/of-job-c status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-c status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-c status.resourceRequests.main.resources.cpu: '3'
- ClusterQueue/$-q status.pendingWorkloads: 0
  Job/c: null
  Job/c metadata.labels.kueue.x-k8s.io/queue-name: null
  Job/c spec.parallelism: null
  Job/c spec.suspend: null
  LocalQueue/main status.pendingWorkloads: 0
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-b status.conditions.Finished: True/Failed
  Workload/of-job-c metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-c status.conditions.Finished: True/OwnerNotFound
priority-label-on-a-job-with-a-pod-class-or-none:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.pendingWorkloads: 2
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: true
  Job/b: exists
  Job/b metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/b spec.parallelism: 1
  Job/b spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 2
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 500
  Workload/of-job-a spec.priorityClassRef.name: $-pods
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: False/ExceedsMaxQuota
  Workload/of-job-a status.resourceRequests.main.resources.cpu: '5'
  Workload/of-job-b: exists
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-b spec.active: true
  Workload/of-job-b spec.podSets.main.count: 1
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b spec.queueName: main
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-b status.conditions.QuotaReserved: False/ExceedsMaxQuota
  Workload/of-job-b status.resourceRequests.main.resources.cpu: '6'
- Job/a metadata.labels.kueue.x-k8s.io/priority-class: $-high
  Job/b metadata.labels.kueue.x-k8s.io/priority-class: $-high
  Workload/of-job-b spec.priority: 900
  Workload/of-job-b spec.priorityClassRef.name: $-high
- Job/b metadata.labels.kueue.x-k8s.io/priority-class: $-absent
deactivated-workload-is-not-charged-while-its-pods-run:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/b: exists
  Job/b metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/b spec.parallelism: 1
  Job/b spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-b: exists
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-b spec.active: true
  Workload/of-job-b spec.podSets.main.count: 1
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b spec.queueName: main
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-b status.resourceRequests.main.resources.cpu: '2'
- ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '2'
  ClusterQueue/$-q status.pendingWorkloads: 0
  Job/a spec.suspend: true
  Job/b spec.suspend: false
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '2'
  LocalQueue/main status.pendingWorkloads: 0
  Workload/of-job-a spec.active: false
  Workload/of-job-a status.conditions.Evicted: True/Deactivated
  Workload/of-job-a status.schedulingStats.evictions.0.count: 1
  Workload/of-job-a status.schedulingStats.evictions.0.reason: Deactivated
  Workload/of-job-b status.admission.podSetAssignments.main.count: 1
  Workload/of-job-b status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-b status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-b status.conditions.Admitted: True/Admitted
  Workload/of-job-b status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-b status.resourceRequests.main.resources.cpu: null
- Workload/of-job-a status.admission.podSetAssignments.main.count: null
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: null
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.QuotaReserved: False/Deactivated
  Workload/of-job-a status.conditions.Requeued: False/Deactivated
- ClusterQueue/$-q status.pendingWorkloads: 1
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-a status.conditions.Requeued: True/Reactivated
  Workload/of-job-a status.resourceRequests.main.resources.cpu: '3'
preempted-workload-is-deactivated-and-reactivated:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '2'
  ClusterQueue/$-q status.pendingWorkloads: 1
  Job/a spec.suspend: true
  Job/urgent: exists
  Job/urgent metadata.labels.kueue.x-k8s.io/priority-class: $-high
  Job/urgent metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/urgent spec.parallelism: 1
  Job/urgent spec.suspend: false
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '2'
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-a status.admission.podSetAssignments.main.count: null
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: null
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-a status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-a status.conditions.Requeued: True/Preempted
  Workload/of-job-a status.resourceRequests.main.resources.cpu: '3'
  Workload/of-job-a status.schedulingStats.evictions.0.count: 1
  Workload/of-job-a status.schedulingStats.evictions.0.reason: Preempted
  Workload/of-job-urgent: exists
  Workload/of-job-urgent metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-urgent spec.active: true
  Workload/of-job-urgent spec.podSets.main.count: 1
  Workload/of-job-urgent spec.priority: 900
  Workload/of-job-urgent spec.priorityClassRef.name: $-high
  Workload/of-job-urgent spec.queueName: main
  Workload/of-job-urgent status.admission.podSetAssignments.main.count: 1
  Workload/of-job-urgent status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-urgent status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-urgent status.conditions.Admitted: True/Admitted
  Workload/of-job-urgent status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-urgent status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 0
  LocalQueue/main status.pendingWorkloads: 0
  Workload/of-job-a spec.active: false
  Workload/of-job-a status.conditions.QuotaReserved: False/Deactivated
- ClusterQueue/$-q status.pendingWorkloads: 1
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-a spec.active: true
  Workload/of-job-a status.conditions.QuotaReserved: False/WaitingForQuota
- ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.pendingWorkloads: 0
  Job/a spec.suspend: false
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.pendingWorkloads: 0
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.Evicted: False/QuotaReserved
  Workload/of-job-a status.conditions.Preempted: False/QuotaReserved
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-a status.resourceRequests.main.resources.cpu: null
  Workload/of-job-urgent metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-urgent status.conditions.Finished: True/Succeeded
victim-finishes-before-it-is-released:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- {}
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/a spec.suspend: true
  Job/urgent: exists
  Job/urgent metadata.labels.kueue.x-k8s.io/priority-class: $-high
  Job/urgent metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/urgent spec.parallelism: 1
  Job/urgent spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-a status.schedulingStats.evictions.0.count: 1
  Workload/of-job-a status.schedulingStats.evictions.0.reason: Preempted
  Workload/of-job-urgent: exists
  Workload/of-job-urgent metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-urgent spec.active: true
  Workload/of-job-urgent spec.podSets.main.count: 1
  Workload/of-job-urgent spec.priority: 900
  Workload/of-job-urgent spec.priorityClassRef.name: $-high
  Workload/of-job-urgent spec.queueName: main
  Workload/of-job-urgent status.conditions.Admitted: False/NoReservation
  Workload/of-job-urgent status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-urgent status.conditions.QuotaReserved: False/WaitingForPreemptedWorkloads
  Workload/of-job-urgent status.resourceRequests.main.resources.cpu: '2'
- ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '2'
  ClusterQueue/$-q status.pendingWorkloads: 0
  Job/urgent spec.suspend: false
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '2'
  LocalQueue/main status.pendingWorkloads: 0
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-a status.conditions.Finished: True/Failed
  Workload/of-job-urgent status.admission.podSetAssignments.main.count: 1
  Workload/of-job-urgent status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-urgent status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-urgent status.conditions.Admitted: True/Admitted
  Workload/of-job-urgent status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-urgent status.resourceRequests.main.resources.cpu: null
preemptor-is-deleted-before-its-victim-stops:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- {}
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/a spec.suspend: true
  Job/urgent: exists
  Job/urgent metadata.labels.kueue.x-k8s.io/priority-class: $-high
  Job/urgent metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/urgent spec.parallelism: 1
  Job/urgent spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-a status.schedulingStats.evictions.0.count: 1
  Workload/of-job-a status.schedulingStats.evictions.0.reason: Preempted
  Workload/of-job-urgent: exists
  Workload/of-job-urgent metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-urgent spec.active: true
  Workload/of-job-urgent spec.podSets.main.count: 1
  Workload/of-job-urgent spec.priority: 900
  Workload/of-job-urgent spec.priorityClassRef.name: $-high
  Workload/of-job-urgent spec.queueName: main
  Workload/of-job-urgent status.conditions.Admitted: False/NoReservation
  Workload/of-job-urgent status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-urgent status.conditions.QuotaReserved: False/WaitingForPreemptedWorkloads
  Workload/of-job-urgent status.resourceRequests.main.resources.cpu: '2'
- ClusterQueue/$-q status.pendingWorkloads: 0
  Job/urgent: null
  Job/urgent metadata.labels.kueue.x-k8s.io/priority-class: null
  Job/urgent metadata.labels.kueue.x-k8s.io/queue-name: null
  Job/urgent spec.parallelism: null
  Job/urgent spec.suspend: null
  LocalQueue/main status.pendingWorkloads: 0
  Workload/of-job-urgent metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-urgent status.conditions.Finished: True/OwnerNotFound
- Job/a spec.suspend: false
  Workload/of-job-a status.conditions.Evicted: False/QuotaReserved
  Workload/of-job-a status.conditions.Preempted: False/QuotaReserved
  Workload/of-job-a status.conditions.Requeued: True/Preempted
drain-evicts-a-workload-without-a-job:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '1'
  ClusterQueue/$-q status.reservingWorkloads: 1
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '1'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/w: exists
  Workload/w spec.active: true
  Workload/w spec.podSets.main.count: 1
  Workload/w spec.queueName: main
  Workload/w status.admission.podSetAssignments.main.count: 1
  Workload/w status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/w status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/w status.conditions.Admitted: True/Admitted
  Workload/w status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.conditions.Active: False/Stopped
  LocalQueue/main status.conditions.Active: False/ClusterQueueIsInactive
  Workload/w status.conditions.Evicted: True/ClusterQueueStopped
  Workload/w status.schedulingStats.evictions.0.count: 1
  Workload/w status.schedulingStats.evictions.0.reason: ClusterQueueStopped
- ClusterQueue/$-q status.conditions.Active: True/Ready
  LocalQueue/main status.conditions.Active: True/Ready
- ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.reservingWorkloads: 0
  Workload/w spec.active: false
time-limit-of-a-waiting-job-changes:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/b: exists
  Job/b metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/b spec.parallelism: 1
  Job/b spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-b: exists
  Workload/of-job-b metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-b spec.active: true
  Workload/of-job-b spec.podSets.main.count: 1
  Workload/of-job-b spec.priority: 0
  Workload/of-job-b spec.queueName: main
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-b status.resourceRequests.main.resources.cpu: '2'
- Job/b metadata.labels.kueue.x-k8s.io/max-exec-time-seconds: '600'
  Workload/of-job-b spec.maximumExecutionTimeSeconds: 600
empty-queue-label-and-missing-owner:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- 'action 0: create Job/empty': refused
  'action 1: create Job/orphan': refused
workload-of-a-finished-job-is-deleted:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.reservingWorkloads: 0
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: null
  Workload/of-job-a status.conditions.Finished: True/Succeeded
- Workload/of-job-a: null
  Workload/of-job-a spec.active: null
  Workload/of-job-a spec.podSets.main.count: null
  Workload/of-job-a spec.priority: null
  Workload/of-job-a spec.queueName: null
  Workload/of-job-a status.admission.podSetAssignments.main.count: null
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: null
  Workload/of-job-a status.conditions.Admitted: null
  Workload/of-job-a status.conditions.Finished: null
  Workload/of-job-a status.conditions.PodsReady: null
  Workload/of-job-a status.conditions.QuotaReserved: null
both-queues-drain:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.reservingWorkloads: 0
  Job/a spec.suspend: true
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: False/Stopped
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.reservingWorkloads: 0
  Workload/of-job-a status.admission.podSetAssignments.main.count: null
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: null
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.Evicted: True/LocalQueueStopped
  Workload/of-job-a status.conditions.QuotaReserved: False/Suspended
  Workload/of-job-a status.conditions.Requeued: False/LocalQueueStopped
  Workload/of-job-a status.schedulingStats.evictions.0.count: 1
  Workload/of-job-a status.schedulingStats.evictions.0.reason: LocalQueueStopped
- ClusterQueue/$-q status.conditions.Active: False/Stopped
- ClusterQueue/$-q status.pendingWorkloads: 1
  LocalQueue/main status.conditions.Active: False/ClusterQueueIsInactive
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-a status.conditions.Requeued: True/LocalQueueRestarted
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.Evicted: False/QuotaReserved
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
indexed-job-reclaims-by-index:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '4'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 4
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '4'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 4
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 4
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '4'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '2'
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '2'
  Workload/of-job-a status.conditions.PodsReady: True/Started
  Workload/of-job-a status.reclaimablePods.main.count: 2
- {}
request-above-limit-and-pod-range:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.pendingWorkloads: 2
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 2
  Workload/inverted: exists
  Workload/inverted spec.active: true
  Workload/inverted spec.podSets.main.count: 1
  Workload/inverted spec.queueName: main
  Workload/inverted status.conditions.Admitted: False/NoReservation
  Workload/inverted status.conditions.QuotaReserved: False/Misconfigured
  Workload/inverted status.resourceRequests.main.resources.cpu: '2'
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 0
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: False/Misconfigured
  Workload/of-job-a status.resourceRequests.main.resources.cpu: '3'
raised-priority-of-a-running-job-protects-it-and-lowering-exposes-it:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q status.admittedWorkloads: 0
  ClusterQueue/$-q status.conditions.Active: True/Ready
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '0'
  ClusterQueue/$-q status.pendingWorkloads: 0
  ClusterQueue/$-q status.reservingWorkloads: 0
  LocalQueue/main: exists
  LocalQueue/main status.admittedWorkloads: 0
  LocalQueue/main status.conditions.Active: True/Ready
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '0'
  LocalQueue/main status.pendingWorkloads: 0
  LocalQueue/main status.reservingWorkloads: 0
- ClusterQueue/$-q status.admittedWorkloads: 1
  ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '3'
  ClusterQueue/$-q status.reservingWorkloads: 1
  Job/a: exists
  Job/a metadata.labels.kueue.x-k8s.io/priority-class: $-high
  Job/a metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/a spec.parallelism: 1
  Job/a spec.suspend: false
  LocalQueue/main status.admittedWorkloads: 1
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '3'
  LocalQueue/main status.reservingWorkloads: 1
  Workload/of-job-a: exists
  Workload/of-job-a metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-a spec.active: true
  Workload/of-job-a spec.podSets.main.count: 1
  Workload/of-job-a spec.priority: 900
  Workload/of-job-a spec.priorityClassRef.name: $-high
  Workload/of-job-a spec.queueName: main
  Workload/of-job-a status.admission.podSetAssignments.main.count: 1
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '3'
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- ClusterQueue/$-q status.pendingWorkloads: 1
  Job/urgent: exists
  Job/urgent metadata.labels.kueue.x-k8s.io/priority-class: $-high
  Job/urgent metadata.labels.kueue.x-k8s.io/queue-name: main
  Job/urgent spec.parallelism: 1
  Job/urgent spec.suspend: true
  LocalQueue/main status.pendingWorkloads: 1
  Workload/of-job-urgent: exists
  Workload/of-job-urgent metadata.finalizers.kueue.x-k8s.io/resource-in-use: true
  Workload/of-job-urgent spec.active: true
  Workload/of-job-urgent spec.podSets.main.count: 1
  Workload/of-job-urgent spec.priority: 900
  Workload/of-job-urgent spec.priorityClassRef.name: $-high
  Workload/of-job-urgent spec.queueName: main
  Workload/of-job-urgent status.conditions.Admitted: False/NoReservation
  Workload/of-job-urgent status.conditions.PodsReady: False/WaitForStart
  Workload/of-job-urgent status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-urgent status.resourceRequests.main.resources.cpu: '2'
- ClusterQueue/$-q status.flavorsUsage.$-f.resources.cpu.total: '2'
  Job/a metadata.labels.kueue.x-k8s.io/priority-class: $-low
  Job/a spec.suspend: true
  Job/urgent spec.suspend: false
  LocalQueue/main status.flavorsUsage.$-f.resources.cpu.total: '2'
  Workload/of-job-a spec.priority: 1
  Workload/of-job-a spec.priorityClassRef.name: $-low
  Workload/of-job-a status.admission.podSetAssignments.main.count: null
  Workload/of-job-a status.admission.podSetAssignments.main.flavors.cpu: null
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: null
  Workload/of-job-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-a status.conditions.Evicted: True/Preempted
  Workload/of-job-a status.conditions.Preempted: True/InClusterQueue
  Workload/of-job-a status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-a status.conditions.Requeued: True/Preempted
  Workload/of-job-a status.resourceRequests.main.resources.cpu: '3'
  Workload/of-job-a status.schedulingStats.evictions.0.count: 1
  Workload/of-job-a status.schedulingStats.evictions.0.reason: Preempted
  Workload/of-job-urgent status.admission.podSetAssignments.main.count: 1
  Workload/of-job-urgent status.admission.podSetAssignments.main.flavors.cpu: $-f
  Workload/of-job-urgent status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-urgent status.conditions.Admitted: True/Admitted
  Workload/of-job-urgent status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-urgent status.resourceRequests.main.resources.cpu: null
