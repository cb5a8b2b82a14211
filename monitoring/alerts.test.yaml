# promtool test rules monitoring/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
- name: a healthy cluster is quiet
  interval: 1m
  input_series:
  - {series: 'kueue_build_info{pod="a"}', values: 1x120}
  - {series: 'pykueue_leading{pod="a"}', values: 1x120}
  - {series: 'kueue_cluster_queue_status{cluster_queue="q", status="pending"}', values: 0x120}
  - {series: 'kueue_pending_workloads{cluster_queue="q"}', values: 9x120}
  - {series: 'kueue_unadmitted_workloads{cluster_queue="q", underlying_cause="WaitingForQuota"}', values: 9x120}
  - {series: 'kueue_reserving_active_workloads{cluster_queue="q"}', values: 3x120}
  - {series: 'kueue_evicted_workloads_total{cluster_queue="q"}', values: 0+1x120}
  - {series: 'kueue_quota_reserved_workloads_total{cluster_queue="q"}', values: 0+9x120}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 2h, exp_samples: []}
- name: each fault fires its alert
  interval: 1m
  input_series:
  - {series: 'kueue_build_info{pod="a"}', values: 1x120}
  - {series: 'pykueue_leading{pod="a"}', values: 0x120}
  - {series: 'kueue_cluster_queue_status{cluster_queue="q", status="pending"}', values: 1x120}
  - {series: 'kueue_pending_workloads{cluster_queue="q"}', values: 9x120}
  - {series: 'kueue_unadmitted_workloads{cluster_queue="q", underlying_cause="WaitingForQuota"}', values: 8x120}
  - {series: 'kueue_unadmitted_workloads{cluster_queue="q", underlying_cause="ExceedsMaxQuota"}', values: 1x120}
  - {series: 'kueue_reserving_active_workloads{cluster_queue="q"}', values: 0x120}
  - {series: 'kueue_evicted_workloads_total{cluster_queue="q"}', values: 0+2x120}
  - {series: 'kueue_quota_reserved_workloads_total{cluster_queue="q"}', values: 0+3x120}
  - {series: 'kueue_admission_attempt_duration_seconds_bucket{le="5"}', values: 0x120}
  - {series: 'kueue_admission_attempt_duration_seconds_bucket{le="10"}', values: 0+1x120}
  - {series: 'kueue_admission_attempt_duration_seconds_bucket{le="+Inf"}', values: 0+1x120}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 2h
    exp_samples:
    - {labels: '{alertname="PykueueNotScheduling"}', value: 1}
    - {labels: '{alertname="PykueueClusterQueueInactive"}', value: 1}
    - {labels: '{alertname="PykueueWorkloadsCannotStart"}', value: 1}
    - {labels: '{alertname="PykueueQueueStalled"}', value: 1}
    - {labels: '{alertname="PykueueFrequentEvictions"}', value: 1}
    - {labels: '{alertname="PykueueSlowScheduling"}', value: 1}
- name: no replica answers
  interval: 1m
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="PykueueDown"}', value: 1}
