partitions-are-charged-their-counter-for-each-pod:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '5'
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 50Gi
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- Job/b: exists
  Job/b spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
- Job/b spec.suspend: false
  Workload/of-job-b status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-b status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 40Gi
  Workload/of-job-b status.conditions.QuotaReserved: True/QuotaReserved
count-multiplies-the-charge:
- {}
- Job/two: exists
  Job/two spec.suspend: false
  Workload/of-job-two: exists
  Workload/of-job-two status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-two status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 20Gi
  Workload/of-job-two status.conditions.QuotaReserved: True/QuotaReserved
claim-that-matches-several-sizes-is-charged-the-largest:
- {}
- Job/either: exists
  Job/either spec.suspend: false
  Workload/of-job-either: exists
  Workload/of-job-either status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-either status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 40Gi
  Workload/of-job-either status.conditions.QuotaReserved: True/QuotaReserved
claims-that-cannot-be-charged-keep-the-job-waiting:
- {}
- Job/no-counter: exists
  Job/no-counter spec.suspend: true
  Job/not-selected: exists
  Job/not-selected spec.suspend: true
  Job/too-many: exists
  Job/too-many spec.suspend: true
  Workload/of-job-no-counter: exists
  Workload/of-job-no-counter status.conditions.QuotaReserved: False/Misconfigured
  Workload/of-job-not-selected: exists
  Workload/of-job-not-selected status.conditions.QuotaReserved: False/Misconfigured
  Workload/of-job-too-many: exists
  Workload/of-job-too-many status.conditions.QuotaReserved: False/Misconfigured
job-starts-when-its-devices-are-published:
- {}
- Job/late: exists
  Job/late spec.suspend: true
  Workload/of-job-late: exists
  Workload/of-job-late status.conditions.QuotaReserved: False/Misconfigured
- Job/late spec.suspend: false
  Workload/of-job-late status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-late status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 20Gi
  Workload/of-job-late status.conditions.QuotaReserved: True/QuotaReserved
incomplete-pool-is-ignored:
- {}
- {}
- Job/split: exists
  Job/split spec.suspend: true
  Workload/of-job-split: exists
  Workload/of-job-split status.conditions.QuotaReserved: False/Misconfigured
- Job/split spec.suspend: false
  Workload/of-job-split status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-split status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 30Gi
  Workload/of-job-split status.conditions.QuotaReserved: True/QuotaReserved
