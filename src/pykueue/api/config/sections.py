"""The sections for devices, servers and MultiKueue. Some keys are read only so that Kueue's files load."""

import re
from typing import Annotated, Literal

from pykueue.api.config.values import (
    BindAddress,
    DnsSubdomain,
    IpAddress,
    KindVersionGroup,
    LabelValue,
    QualifiedName,
    Seconds,
    SecondsFromNanoseconds,
    text,
)
from pykueue.api.core import LabelSelector
from pykueue.api.fields import Doc
from pykueue.api.keys import GROUP
from pykueue.api.meta import Wire

INCREMENTAL_DISPATCHER = f"{GROUP}/multikueue-dispatcher-incremental"

CipherSuite = Annotated[str, text(re.compile("TLS_[A-Z0-9_]+").fullmatch, "the IANA name of a cipher suite")]
MetricLabel = Annotated[
    str, text(re.compile(r"[A-Za-z]\w*", re.ASCII).fullmatch, "a letter, then letters, digits or _")
]


class CelSelector(Wire, frozen=True):
    expression: str


class DeviceSelector(Wire, frozen=True):
    cel: CelSelector


class DeviceQuantity(Wire, frozen=True):
    name: str
    driver: str
    device_selector: DeviceSelector


class DeviceSource(Wire, frozen=True):
    counter: DeviceQuantity  # its alternative, `capacity`, needs a feature gate that is off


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
