"""The Configuration and its sections, with their defaults.

Durations are seconds. Some keys are read only so that Kueue's files load: `remarks` names those.
"""

import re
from functools import cached_property
from importlib.metadata import entry_points
from typing import Annotated, Any, Literal

from pykueue.api.config.decoding import (
    ZERO_IS_DEFAULT,
    BindAddress,
    DnsLabel,
    DnsSubdomain,
    IpAddress,
    KindVersionGroup,
    LabelValue,
    QualifiedName,
    QuantityText,
    Read,
    Seconds,
    SecondsFromNanoseconds,
    SecondsOrDefault,
    UrlPath,
    describe,
    suggestion,
    text,
)
from pykueue.api.config.gates import features_of
from pykueue.api.core import LabelSelector, SelectorRequirement
from pykueue.api.features import Features
from pykueue.api.fields import Doc
from pykueue.api.keys import GROUP
from pykueue.api.meta import Wire
from pykueue.api.names import DEFAULT_NAMESPACE

ENTRY_POINT_GROUP = "pykueue.job_kinds"

BUILT_IN = (
    "batch/job",
    "pod",
    "deployment",
    "statefulset",
    "jobset.x-k8s.io/jobset",
    "leaderworkerset.x-k8s.io/leaderworkerset",
    "kubeflow.org/jaxjob",
    "kubeflow.org/mpijob",
    "kubeflow.org/paddlejob",
    "kubeflow.org/pytorchjob",
    "kubeflow.org/tfjob",
    "kubeflow.org/xgboostjob",
    "trainer.kubeflow.org/trainjob",
    "ray.io/raycluster",
    "ray.io/rayjob",
    "ray.io/rayservice",
    "sparkoperator.k8s.io/sparkapplication",
    "workload.codeflare.dev/appwrapper",
)
RETIRED_FRAMEWORKS = ("kubeflow.org/mxjob",)
INCREMENTAL_DISPATCHER = f"{GROUP}/multikueue-dispatcher-incremental"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"

PreemptionStrategy = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
Natural = Annotated[int, Doc(min=0, max=2**31 - 1)]
CipherSuite = Annotated[str, text(re.compile("TLS_[A-Z0-9_]+").fullmatch, "the IANA name of a cipher suite")]
MetricLabel = Annotated[
    str, text(re.compile(r"[A-Za-z]\w*", re.ASCII).fullmatch, "a letter, then letters, digits or _")
]


def _framework(value: Any) -> Any:
    if value not in BUILT_IN + RETIRED_FRAMEWORKS:  # first, since finding entry points reads every installed package
        known = (*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names))
        if value not in known:
            raise ValueError(f"{describe(value)} is unknown; {suggestion(str(value), known)}")
    return value


Framework = Annotated[str, Read(_framework)]


class CelSelector(Wire, frozen=True):
    expression: str


class DeviceSelector(Wire, frozen=True):
    cel: CelSelector


class DeviceQuantity(Wire, frozen=True):
    name: str
    driver: DnsSubdomain
    device_selector: DeviceSelector


class DeviceSource(Wire, frozen=True):
    counter: DeviceQuantity | None = None
    capacity: DeviceQuantity | None = None

    @property
    def measured(self) -> DeviceQuantity:
        """The one of the two that is set."""
        measured = self.counter or self.capacity
        assert measured is not None
        return measured


class DeviceClassMapping(Wire, frozen=True):
    name: QualifiedName
    device_class_names: Annotated[tuple[DnsSubdomain, ...], Doc(min=1, max=8)]
    sources: tuple[DeviceSource, ...] = ()


class LocalQueueMetrics(Wire, frozen=True):
    enable: bool = False
    local_queue_selector: LabelSelector | None = None


class CustomLabel(Wire, frozen=True):
    name: MetricLabel
    source_label_key: QualifiedName = ""
    source_annotation_key: QualifiedName = ""
    source_kind: Literal["ClusterQueue", "LocalQueue", "Cohort", "Workload"] = "ClusterQueue"
    tracked_values: Annotated[tuple[str, ...], Doc(max=16)] = ()

    @property
    def label_key(self) -> str:
        """The Kubernetes label to read, or "" if the source is an annotation."""
        return "" if self.source_annotation_key else self.source_label_key or self.name


class Metrics(Wire, frozen=True):
    bind_address: BindAddress = ":8443"
    enable_cluster_queue_resources: bool = False
    local_queue_metrics: LocalQueueMetrics = LocalQueueMetrics(enable=True)
    custom_labels: tuple[CustomLabel, ...] = ()


class VisibilityServer(Wire, frozen=True):
    bind_address: IpAddress = ""
    bind_port: Annotated[int, Doc(min=1, max=65535)] = 8082


class IncrementalDispatcher(Wire, frozen=True):
    step_size: Annotated[int, Doc(min=1)] = 3


class ExternalFramework(Wire, frozen=True):
    name: KindVersionGroup


class Variable(Wire, frozen=True):
    name: str
    value: str = ""


class ExecConfig(Wire, frozen=True):
    command: str
    api_version: str
    interactive_mode: Literal["Never", "IfAvailable", "Always"]
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False


class AccessProvider(Wire, frozen=True):
    name: str
    exec_config: ExecConfig


class ClusterProfile(Wire, frozen=True):
    access_providers: tuple[AccessProvider, ...] = ()
    credentials_providers: tuple[AccessProvider, ...] = ()


class MultiKueue(Wire, frozen=True):
    gc_interval: Seconds = 60.0
    origin: LabelValue = "multikueue"
    worker_lost_timeout: Seconds = 900.0
    dispatcher_name: str = f"{GROUP}/multikueue-dispatcher-all-at-once"
    incremental_dispatcher_config: IncrementalDispatcher | None = None
    external_frameworks: tuple[ExternalFramework, ...] = ()
    cluster_profile: ClusterProfile = ClusterProfile()


class Tls(Wire, frozen=True):
    min_version: Literal["VersionTLS12", "VersionTLS13"] = "VersionTLS12"
    cipher_suites: tuple[CipherSuite, ...] = ()
    curve_preferences: tuple[Annotated[int, Doc(min=1, max=65535)], ...] = ()


class Controller(Wire, frozen=True):
    group_kind_concurrency: dict[str, int] = {}
    cache_sync_timeout: SecondsFromNanoseconds = 120.0


def all_but_system_namespaces(own: str) -> LabelSelector:
    return LabelSelector(match_expressions=(SelectorRequirement(NAMESPACE_NAME_LABEL, "NotIn", ("kube-system", own)),))


class Integrations(Wire, frozen=True):
    frameworks: tuple[Framework, ...] = ("batch/job",)
    external_frameworks: tuple[KindVersionGroup, ...] = ()
    label_keys_to_copy: tuple[QualifiedName, ...] = ()


class TrustedFrontEnds(Wire, frozen=True):
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


class RequeuingStrategy(Wire, frozen=True):
    timestamp: Literal["Eviction", "Creation"] = "Eviction"
    backoff_limit_count: Natural | None = None  # None: no limit
    backoff_base_seconds: Natural = 60
    backoff_max_seconds: Natural = 3600  # 0: no cap


class WaitForPodsReady(Wire, frozen=True):
    timeout: SecondsOrDefault = 1800.0
    recovery_timeout: Seconds = 1800.0  # 0: never. A file that leaves it out gets its own `timeout`
    block_admission: bool = False
    requeuing_strategy: RequeuingStrategy = RequeuingStrategy()


class FairSharing(Wire, frozen=True):
    preemption_strategies: tuple[PreemptionStrategy, ...] = ()  # never empty once loaded


class AdmissionFairSharing(Wire, frozen=True):
    usage_half_life_time: Seconds = 0.0
    usage_sampling_interval: Seconds = 300.0
    resource_weights: dict[str, Annotated[float, Doc(min=0)]] = {}  # 1 for any that is not listed


class Transformation(Wire, frozen=True):
    input: QualifiedName
    strategy: Literal["Retain", "Replace"] = "Retain"
    multiply_by: QualifiedName = ""
    outputs: dict[str, QuantityText] = {}


class Resources(Wire, frozen=True):
    exclude_resource_prefixes: tuple[str, ...] = ()
    quota_check_strategy: Literal["BlockUndeclared", "IgnoreUndeclared"] = "BlockUndeclared"
    transformations: tuple[Transformation, ...] = ()
    device_class_mappings: Annotated[tuple[DeviceClassMapping, ...], Doc(max=16)] = ()


class WorkloadRetention(Wire, frozen=True):
    after_finished: Seconds | None = None  # None: keep forever
    after_deactivated_by_kueue: Seconds | None = None


class ObjectRetentionPolicies(Wire, frozen=True):
    workloads: WorkloadRetention = WorkloadRetention()


class ClientConnection(Wire, frozen=True):
    qps: Annotated[float, ZERO_IS_DEFAULT] = 300.0
    burst: Annotated[Natural, ZERO_IS_DEFAULT] = 500


class LeaderElection(Wire, frozen=True):
    leader_elect: bool = True
    resource_lock: Literal["leases"] = "leases"
    resource_name: DnsSubdomain = "c1f6bfd2.kueue.x-k8s.io"
    resource_namespace: DnsLabel = DEFAULT_NAMESPACE  # a file that leaves it out gets its own `namespace`
    lease_duration: SecondsOrDefault = 15.0
    renew_deadline: SecondsOrDefault = 10.0
    retry_period: SecondsOrDefault = 2.0


class Webhook(Wire, frozen=True):
    port: Annotated[int, Doc(min=1, max=65535)] = 9443
    host: str = ""  # all addresses
    cert_dir: str = "/tmp/k8s-webhook-server/serving-certs"


class InternalCertManagement(Wire, frozen=True):
    enable: bool = True
    webhook_service_name: DnsLabel = "kueue-webhook-service"
    webhook_secret_name: DnsSubdomain = "kueue-webhook-server-cert"


class Health(Wire, frozen=True):
    health_probe_bind_address: BindAddress = ":8081"  # "0": off
    readiness_endpoint_name: UrlPath = "/readyz"
    liveness_endpoint_name: UrlPath = "/healthz"


class Configuration(Wire, frozen=True, dict=True):
    """Everything that the controller is told at start. A section that is None is switched off."""

    namespace: DnsLabel = DEFAULT_NAMESPACE
    manage_jobs_without_queue_name: bool = False
    managed_jobs_namespace_selector: LabelSelector = all_but_system_namespaces(DEFAULT_NAMESPACE)
    integrations: Integrations = Integrations()
    trusted_front_ends: TrustedFrontEnds = TrustedFrontEnds()
    wait_for_pods_ready: WaitForPodsReady | None = WaitForPodsReady()
    fair_sharing: FairSharing | None = None
    admission_fair_sharing: AdmissionFairSharing | None = None
    resources: Resources = Resources()
    object_retention_policies: ObjectRetentionPolicies = ObjectRetentionPolicies()
    feature_gates: dict[str, bool] = {}
    client_connection: ClientConnection | None = None
    leader_election: LeaderElection = LeaderElection()
    webhook: Webhook = Webhook()
    internal_cert_management: InternalCertManagement = InternalCertManagement()
    health: Health = Health()
    metrics: Metrics = Metrics()
    visibility_server: VisibilityServer = VisibilityServer()
    multi_kueue: MultiKueue = MultiKueue()
    tls: Tls = Tls()
    controller: Controller = Controller()
    pprof_bind_address: BindAddress = "0"

    @cached_property
    def features(self) -> Features:
        """The gates as typed switches. Nothing outside this package reads `feature_gates`."""
        return features_of(self.feature_gates)
