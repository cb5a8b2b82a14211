long-names-are-cut-to-63-characters-and-stay-distinct:
- ClusterQueue/$-q: exists
- Job/the-name-of-this-job-is-as-long-as-a-label-value-may-be-first: exists
  Job/the-name-of-this-job-is-as-long-as-a-label-value-may-be-first spec.suspend: false
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may-: exists
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may- status.conditions.Admitted: True/Admitted
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may- status.conditions.QuotaReserved: True/QuotaReserved
- Job/the-name-of-this-job-is-as-long-as-a-label-value-may-be-second: exists
  Job/the-name-of-this-job-is-as-long-as-a-label-value-may-be-second spec.suspend: true
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may-+: exists
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may-+ status.conditions.Admitted: False/NoReservation
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may-+ status.conditions.QuotaReserved: False/WaitingForQuota
- Job/the-name-of-this-job-is-as-long-as-a-label-value-may-be-second spec.suspend: false
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may- status.conditions.Finished: True/Succeeded
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may-+ status.conditions.Admitted: True/Admitted
  Workload/of-job-the-name-of-this-job-is-as-long-as-a-label-value-may-+ status.conditions.QuotaReserved: True/QuotaReserved
name-that-just-fits-is-kept:
- ClusterQueue/$-q: exists
- Job/fifty-three-characters-are-the-most-that-stay-uncut-a: exists
  Job/fifty-three-characters-are-the-most-that-stay-uncut-a spec.suspend: false
  Workload/of-job-fifty-three-characters-are-the-most-that-stay-uncut-a: exists
  Workload/of-job-fifty-three-characters-are-the-most-that-stay-uncut-a status.conditions.Admitted: True/Admitted
  Workload/of-job-fifty-three-characters-are-the-most-that-stay-uncut-a status.conditions.QuotaReserved: True/QuotaReserved
- Job/fifty-four-characters-are-one-more-than-stays-uncut-ab: exists
  Job/fifty-four-characters-are-one-more-than-stays-uncut-ab spec.suspend: true
  Workload/of-job-fifty-four-characters-are-one-more-than-stays-uncut-a: exists
  Workload/of-job-fifty-four-characters-are-one-more-than-stays-uncut-a status.conditions.Admitted: False/NoReservation
  Workload/of-job-fifty-four-characters-are-one-more-than-stays-uncut-a status.conditions.QuotaReserved: False/WaitingForQuota
job-behind-a-strict-head-says-that-it-was-not-evaluated:
- ClusterQueue/$-q: exists
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- Job/b: exists
  Job/b spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
- Job/c: exists
  Job/c spec.suspend: true
  Workload/of-job-c: exists
  Workload/of-job-c status.conditions.Admitted: False/NoReservation
  Workload/of-job-c status.conditions.QuotaReserved: False/PendingEvaluation
- Job/b spec.suspend: false
  Workload/of-job-a status.conditions.Finished: True/Succeeded
  Workload/of-job-b status.conditions.Admitted: True/Admitted
  Workload/of-job-b status.conditions.QuotaReserved: True/QuotaReserved
  Workload/of-job-c status.conditions.QuotaReserved: False/WaitingForQuota
job-like-one-that-did-not-fit-gets-the-same-reason:
- ClusterQueue/$-q: exists
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- Job/b: exists
  Job/b spec.suspend: true
  Job/huge: exists
  Job/huge spec.suspend: true
  Workload/of-job-b: exists
  Workload/of-job-b status.conditions.Admitted: False/NoReservation
  Workload/of-job-b status.conditions.QuotaReserved: False/WaitingForQuota
  Workload/of-job-huge: exists
  Workload/of-job-huge status.conditions.Admitted: False/NoReservation
  Workload/of-job-huge status.conditions.QuotaReserved: False/ExceedsMaxQuota
- Job/also-huge: exists
  Job/also-huge spec.suspend: true
  Job/c: exists
  Job/c spec.suspend: true
  Workload/of-job-also-huge: exists
  Workload/of-job-also-huge status.conditions.Admitted: False/NoReservation
  Workload/of-job-also-huge status.conditions.QuotaReserved: False/ExceedsMaxQuota
  Workload/of-job-c: exists
  Workload/of-job-c status.conditions.Admitted: False/NoReservation
  Workload/of-job-c status.conditions.QuotaReserved: False/WaitingForQuota
jobs-of-missing-and-stopped-queues-say-so:
- ClusterQueue/$-q: exists
- Job/held: exists
  Job/held spec.suspend: true
  Job/lost: exists
  Job/lost spec.suspend: true
  Workload/of-job-held: exists
  Workload/of-job-held status.conditions.Admitted: False/NoReservation
  Workload/of-job-held status.conditions.QuotaReserved: False/Suspended
  Workload/of-job-lost: exists
  Workload/of-job-lost status.conditions.Admitted: False/NoReservation
  Workload/of-job-lost status.conditions.QuotaReserved: False/Misconfigured
- Job/held spec.suspend: false
  Workload/of-job-held status.conditions.Admitted: True/Admitted
  Workload/of-job-held status.conditions.QuotaReserved: True/QuotaReserved
readiness-of-pods-is-not-reported:
- ClusterQueue/$-q: exists
- Job/a: exists
  Job/a spec.suspend: false
  Workload/of-job-a: exists
  Workload/of-job-a status.conditions.Admitted: True/Admitted
  Workload/of-job-a status.conditions.QuotaReserved: True/QuotaReserved
- {}
- {}
checks-may-name-only-flavors-of-the-queue:
- ClusterQueue/$-q: exists
  ClusterQueue/$-q spec.admissionChecksStrategy.admissionChecks.$-check.onFlavors.0: $-f
- 'action 0: create ClusterQueue/$-wrong': refused
  'action 1: patch ClusterQueue/$-q': refused
  'action 2: patch ClusterQueue/$-q': refused
- ClusterQueue/$-q spec.admissionChecksStrategy.admissionChecks.$-check.onFlavors.0: $-other
