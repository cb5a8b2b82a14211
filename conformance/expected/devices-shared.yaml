requested-capacity-is-charged-for-each-pod:
- {}
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.cpu: '4'
  Workload/of-job-a status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 60Gi
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- Job/b: exists
  Job/b spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
- Job/b spec.suspend: false
  Workload/of-job-b status.admission.podSetAssignments.main.resourceUsage.cpu: '2'
  Workload/of-job-b status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 30Gi
  Workload/of-job-b status.conditions.QuotaReserved: True/QuotaReserved
claim-without-a-request-is-charged-the-default-or-the-whole-device:
- {}
- Job/default: exists
  Job/default spec.suspend: false
  Job/whole: exists
  Job/whole spec.suspend: false
  Workload/of-job-default: exists
  Workload/of-job-default status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-default status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 6Gi
  Workload/of-job-default status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-whole: exists
  Workload/of-job-whole status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-whole status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 40Gi
  Workload/of-job-whole status.conditions.QuotaReserved: True/QuotaReserved
request-is-rounded-up-by-the-policy-of-the-device:
- {}
- Job/to-min: exists
  Job/to-min spec.suspend: false
  Job/to-step: exists
  Job/to-step spec.suspend: false
  Job/to-value: exists
  Job/to-value spec.suspend: false
  Workload/of-job-to-min: exists
  Workload/of-job-to-min status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-to-min status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 2Gi
  Workload/of-job-to-min status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-to-step: exists
  Workload/of-job-to-step status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-to-step status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 10Gi
  Workload/of-job-to-step status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-to-value: exists
  Workload/of-job-to-value status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-to-value status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 32Gi
  Workload/of-job-to-value status.conditions.QuotaReserved: True/QuotaReserved
count-multiplies-the-charge:
- {}
- Job/two: exists
  Job/two spec.suspend: false
  Workload/of-job-two: exists
  Workload/of-job-two status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-two status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 10Gi
  Workload/of-job-two status.conditions.QuotaReserved: True/QuotaReserved
claim-is-charged-the-most-that-any-device-that-can-serve-it-would-take:
- {}
- Job/both: exists
  Job/both spec.suspend: false
  Job/one: exists
  Job/one spec.suspend: false
  Workload/of-job-both: exists
  Workload/of-job-both status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-both status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 8Gi
  Workload/of-job-both status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-one: exists
  Workload/of-job-one status.admission.podSetAssignments.main.resourceUsage.cpu: '1'
  Workload/of-job-one status.admission.podSetAssignments.main.resourceUsage.example.com/gpu-memory: 32Gi
  Workload/of-job-one status.conditions.QuotaReserved: True/QuotaReserved
claims-that-cannot-be-charged-keep-the-job-waiting:
- {}
- {}
- Job/no-capacity: exists
  Job/no-capacity spec.suspend: true
  Job/not-selected: exists
  Job/not-selected spec.suspend: true
  Job/over-max: exists
  Job/over-max spec.suspend: true
  Job/over-values: exists
  Job/over-values spec.suspend: true
  Job/too-many: exists
  Job/too-many spec.suspend: true
  Workload/of-job-no-capacity: exists
  Workload/of-job-no-capacity status.conditions.QuotaReserved: False/Misconfigured
  Workload/of-job-not-selected: exists
  Workload/of-job-not-selected status.conditions.QuotaReserved: False/Misconfigured
  Workload/of-job-over-max: exists
  Workload/of-job-over-max status.conditions.QuotaReserved: False/Misconfigured
  Workload/of-job-over-values: exists
  Workload/of-job-over-values status.conditions.QuotaReserved: False/Misconfigured
  Workload/of-job-too-many: exists
  Workload/of-job-too-many status.conditions.QuotaReserved: False/Misconfigured
