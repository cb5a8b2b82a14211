# Prometheus alerting rules. They also fit the `spec` of a PrometheusRule.
groups:
- name: pykueue
  rules:
  - alert: PykueueNotScheduling
    expr: count(kueue_build_info) > 0 unless count(pykueue_leading == 1) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of pykueue leads, so no job is admitted.
      description: Run `pykueue doctor`, and read the log of the controller.
  - alert: PykueueDown
    expr: absent(kueue_build_info)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of pykueue answers, so queued jobs can be neither created nor admitted.
      description: Run `pykueue doctor`, and check that Prometheus may get /metrics.
  - alert: PykueueClusterQueueInactive
    expr: max by (cluster_queue) (kueue_cluster_queue_status{status="pending"}) == 1 and sum by (cluster_queue) (kueue_pending_workloads) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: ClusterQueue {{ $labels.cluster_queue }} admits nothing, and Workloads wait in it.
      description: Run `pykueue explain clusterqueue/{{ $labels.cluster_queue }}`.
  - alert: PykueueWorkloadsCannotStart
    expr: sum by (cluster_queue, underlying_cause) (kueue_unadmitted_workloads{underlying_cause=~"ExceedsMaxQuota|NoMatchingFlavor|Misconfigured"}) > 0
    for: 1h
    labels: {severity: info}
    annotations:
      summary: "{{ $value }} Workloads in ClusterQueue {{ $labels.cluster_queue }} will never start as things are ({{ $labels.underlying_cause }})."
      description: Run `pykueue explain` on one of them. It names the change that would admit it.
  - alert: PykueueQueueStalled
    expr: sum by (cluster_queue) (kueue_unadmitted_workloads{underlying_cause="WaitingForQuota"}) > 0 and sum by (cluster_queue) (kueue_reserving_active_workloads) == 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Workloads wait for quota in ClusterQueue {{ $labels.cluster_queue }}, although nothing runs in it.
      description: Its quota may be lent out with no right to reclaim it. Run `pykueue explain clusterqueue/{{ $labels.cluster_queue }}`.
  - alert: PykueueFrequentEvictions
    expr: |-
      sum by (cluster_queue) (increase(kueue_evicted_workloads_total[30m])) > 10
      and sum by (cluster_queue) (increase(kueue_evicted_workloads_total[30m]))
        > 0.5 * sum by (cluster_queue) (increase(kueue_quota_reserved_workloads_total[30m]))
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over half of what starts in ClusterQueue {{ $labels.cluster_queue }} is evicted.
      description: The label `reason` of kueue_evicted_workloads_total says why. A minimum run time limits what preemption wastes.
  - alert: PykueueSlowScheduling
    expr: histogram_quantile(0.99, sum by (le) (rate(kueue_admission_attempt_duration_seconds_bucket[10m]))) > 5
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Scheduling cycles take more than 5 s.
      description: Check the controller's CPU limit, and split any cohort in which hundreds of ClusterQueues preempt.
