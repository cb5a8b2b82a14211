"""Which features are on. `api.config.gates` reads Kueue's feature gates into this value, and says what each means."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Features:
    """The switches that feature gates set. One whose prerequisite is off is off too."""

    # Scheduling
    admission_fair_sharing: bool = True
    concurrent_admission: bool = False
    flavor_fungibility: bool = True
    partial_admission: bool = True
    preemptors_first: bool = False
    priority_boost: bool = False
    priority_within_cohort: bool = True
    quota_check_strategy: bool = True
    reclaimable_pods: bool = True

    # Jobs and Workloads
    admission_gates: bool = True
    default_priority_class: bool = True
    elastic_jobs: bool = True
    explicit_status: bool = False
    failure_recovery: bool = False
    fast_quota_release: bool = False
    identifier_annotations: bool = True
    ignore_pods_ready: bool = False
    merge_patch_status: bool = False
    queue_labels: bool = True
    short_names: bool = False
    spark: bool = False
    strict_on_flavors: bool = False
    unadmitted_reasons: bool = True

    # Topology
    topology: bool = True
    balanced_placement: bool = False
    elastic_topology: bool = False
    least_free_first: bool = True
    node_replacement: bool = True
    preferred_affinity: bool = False
    replace_after_delay: bool = False
    replace_after_pods_end: bool = True
    replace_on_taints: bool = True
    replacement_fails_fast: bool = True
    slice_layers: bool = True

    # Devices
    devices: bool = True
    consumable_capacity: bool = False
    extended_resources: bool = True
    partitionable_devices: bool = True

    # Several clusters
    multikueue: bool = True
    cluster_profiles: bool = False
    dispatch_external_kinds: bool = True
    dispatch_in_listed_order: bool = True
    dispatch_step_size: bool = True
    orchestrated_preemption: bool = False
    quota_automation: bool = False
    remote_spec_sync: bool = True

    # Metrics and servers
    cohort_metrics: bool = True
    creation_latency_metric: bool = True
    custom_metric_labels: bool = False
    local_queue_metrics: bool = True
    tls_options: bool = True
    visibility: bool = True

    @property
    def preemption_gates(self) -> bool:
        return self.orchestrated_preemption or self.concurrent_admission


DEFAULT_FEATURES = Features()
