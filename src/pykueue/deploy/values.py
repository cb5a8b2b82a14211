"""What an installation can be told: the chart's values, which `pykueue install` reads too."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import yaml
from msgspec import Meta

from pykueue.api import names
from pykueue.api.config import ConfigurationError
from pykueue.api.config.decoding import decode
from pykueue.api.config.document import parse_documents, read_bytes, refuse
from pykueue.api.config.loading import configuration_of
from pykueue.api.config.remarks import Remark, remarks_on
from pykueue.api.fields import Doc, always
from pykueue.api.meta import Json
from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.api.validation import Violation
from pykueue.deploy.kueue_values import LIMITS, carried_over
from pykueue.deploy.manifests import DROPPED_SECTIONS, FIXED_SETTINGS, PORTS, manifests
from pykueue.deploy.templating import render
from pykueue.jobs.described import decode_kinds
from pykueue.jobs.templates import dig

if TYPE_CHECKING:
    Mapping = Json
else:
    Mapping = dict  # which `decode` takes as it comes


class _Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class CertManager(_Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Have cert-manager issue the certificate, not the controller.")] = False
    issuer_ref: Annotated[Mapping, Meta(description="Its issuer. Empty: a self-signed authority.")] = {}


class ServiceMonitor(_Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Have the Prometheus Operator scrape the controller.")] = False
    release: Annotated[str, Meta(description="A `release` label, if Prometheus selects monitors by one.")] = ""


class AggregatedApis(_Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Serve the visibility and explain APIs.")] = True
    auth_reader_role_binding: Annotated[
        bool, Meta(description="Make their RoleBinding in kube-system. If not, make it yourself.")
    ] = True


class Oidc(_Section, frozen=True):
    issuer_url: Annotated[str, Meta(description="The provider. Empty: people sign in with a Kubernetes token.")] = ""
    client_id: str = ""
    client_secret_name: Annotated[str, Meta(description="A Secret with the key `clientSecret`.")] = ""
    ca_config_map_name: Annotated[str, Meta(description="A ConfigMap with the provider's `ca.crt`.")] = ""
    scopes: Annotated[str, Meta(description="Empty: openid,email,profile.")] = ""
    username_claim: Annotated[str, Meta(description="Only if the API server does not trust the provider.")] = ""
    username_prefix: str = ""
    groups_claim: str = ""
    groups_prefix: str = ""


class Dashboard(_Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Serve it. Without TLS or a proxy, only to port-forward.")] = False
    url: Annotated[str, Meta(description="The address that people open.")] = ""
    tls_secret_name: Annotated[str, Meta(description="A kubernetes.io/tls Secret to serve TLS with.")] = ""
    behind_proxy: Annotated[bool, Meta(description="Serve plain HTTP to a proxy that serves TLS at `url`.")] = False
    session_lifetime: Annotated[str, Meta(description="Empty: 8h.")] = ""
    oidc: Oidc = Oidc()
    resources: Mapping = always({"requests": {"cpu": "100m", "memory": "256Mi"}})

    def violations(self) -> Iterator[Violation]:
        """What would keep its pod from starting. `_helpers.tpl` checks the same."""
        if not self.url and (self.behind_proxy or (self.oidc.issuer_url and self.tls_secret_name)):
            yield Violation("dashboard.url", "is needed behind a proxy and for oidc; give the address that people open")
        if bool(self.oidc.issuer_url) != bool(self.oidc.client_id):
            yield Violation("dashboard.oidc", "takes both issuerUrl and clientId")


_Port = Annotated[int, Doc(min=0, max=65535), Meta(ge=0, le=65535)]


class Ports(_Section, frozen=True):
    webhook: Annotated[_Port, Meta(description="The only one that the API server must reach. Default: 9443.")] = 0
    metrics: Annotated[_Port, Meta(description="Default: 8443.")] = 0
    health: Annotated[_Port, Meta(description="Default: 8081.")] = 0


class Values(_Section, frozen=True):
    """The chart's values. `values.yaml` and its schema are generated from these fields."""

    image: Annotated[str, Meta(description="Required: an image built from the Dockerfile.")] = ""
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: tuple[Mapping, ...] = ()
    config: Annotated[Mapping, Meta(description="The controller's Configuration.")] = always(
        {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration"}
    )
    feature_gates: Annotated[dict[str, bool], Meta(description="Gates beside those in `config`.")] = {}
    job_kinds: Annotated[tuple[Mapping, ...], Meta(description="Descriptions of more kinds of job to queue.")] = ()
    serve_v1beta1: Annotated[
        bool | None, Meta(description="Serve Kueue's older API too. Null: where it is served already.")
    ] = msgspec.field(name="serveV1beta1", default=None)
    aggregated_apis: AggregatedApis = AggregatedApis()
    ports: Annotated[Ports, Meta(description="The pods' ports. 0: as `config` says, or else the default.")] = Ports()
    host_network: Annotated[bool, Meta(description="For an API server that has no route to pods.")] = False
    dns_policy: Literal["", "ClusterFirst", "ClusterFirstWithHostNet", "Default"] = ""
    log_level: Literal["debug", "info", "warning"] = "info"
    replicas: Annotated[int, Doc(min=0), Meta(ge=0)] = 2
    resources: Mapping = always({"requests": {"cpu": "500m", "memory": "512Mi"}})
    strategy: Annotated[Mapping, Meta(description="The Deployment's. Empty: one replica at a time.")] = {}
    pod_annotations: dict[str, str] = {}
    pod_security_context: Mapping = always({"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}})
    container_security_context: Mapping = always(
        {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
    )
    topology_spread_constraints: Annotated[tuple[Mapping, ...], Meta(description="Empty: over nodes and zones.")] = ()
    node_selector: dict[str, str] = {}
    tolerations: tuple[Mapping, ...] = ()
    affinity: Mapping = {}
    priority_class_name: str = ""
    history_claim: Annotated[
        str, Meta(description="A PersistentVolumeClaim for the past runs of a single replica. Empty: an emptyDir.")
    ] = ""
    extra_env: tuple[Mapping, ...] = ()
    extra_volumes: tuple[Mapping, ...] = ()
    extra_volume_mounts: tuple[Mapping, ...] = ()
    cert_manager: CertManager = CertManager()
    service_monitor: ServiceMonitor = ServiceMonitor()
    dashboard: Dashboard = Dashboard()
    uninstall_hooks: Annotated[
        bool | None, Meta(description="Helm's hooks for uninstalling. Null: all but `helm template` have them.")
    ] = None

    def as_json(self) -> Json:
        fields: Json = msgspec.json.decode(msgspec.json.encode(self))
        return fields

    def flagged_gates(self) -> dict[str, bool]:
        """The gates that the pods get by flag, which keeps them apart from the user's Configuration."""
        return self.feature_gates | ({} if self.aggregated_apis.enabled else {"VisibilityOnDemand": False})

    def with_gates(self, config: Json) -> Json:
        return dict(merged({"featureGates": gates} if (gates := self.flagged_gates()) else {}, config))

    def manifests(self, namespace: str) -> list[Json]:
        dot = self.dot(namespace)
        return [obj for topic in manifests().values() for obj in render(topic, dot)]

    def dot(self, namespace: str) -> Json:
        """What Helm gives a template, and what `_helpers.tpl` computes from that."""
        dot: Json = {
            "Values": self.as_json(),
            "Release": {"Namespace": namespace, "Service": names.PYKUEUE},
            "Chart": {"AppVersion": version("pykueue")},
        }
        kept = {name: section for name, section in self.config.items() if name not in DROPPED_SECTIONS}
        config = merged(kept, render(FIXED_SETTINGS, dot))
        texts = {"config": yaml.safe_dump(config), "jobKinds": yaml.safe_dump_all(self.job_kinds)}
        checksum = hashlib.sha256(repr((texts, bool(self.serve_v1beta1))).encode()).hexdigest()
        frameworks = configuration_of(self.with_gates(config), "config").integrations.frameworks
        pairs = ",".join(f"{name}={str(on).lower()}" for name, on in sorted(self.flagged_gates().items()))
        flag = pairs and f"--feature-gates={pairs}"
        return dot | texts | {"checksum": checksum, "frameworks": frameworks, "gatesFlag": flag}


def read_values(path: Path, namespace: str) -> tuple[Json, list[Remark]]:
    """The values in a file, ours or those of Kueue's chart, and remarks on them. Raises `ConfigurationError`."""
    if not (documents := parse_documents(read_bytes(path, LIMITS), path, LIMITS)):
        return {}, []
    (document, node), *more = documents
    if more or not isinstance(document, dict):
        raise ConfigurationError(path, "is not one YAML mapping; write values such as `replicas: 3`")
    given, remarks = carried_over(document, path)
    given |= {key.value: None for key, _ in node.value if key.value in Values().as_json().keys() - given.keys()}  # null
    values_of(given, path, namespace)
    return given, remarks


def updated(values: Json, given: Json) -> Json:
    """`values` with those that are given again. Each is replaced whole, but a section's fields one by one."""
    sections = {field.encode_name for field in msgspec.structs.fields(Values) if isinstance(field.default, _Section)}
    return values | {
        name: merged(values.get(name), value) if name in sections else value for name, value in given.items()
    }


def values_of(given: Json, source: Path | str, namespace: str = DEFAULT_NAMESPACE) -> Values:
    """The given values over the defaults, as in Helm. Raises `ConfigurationError`, whose lines start with `source`."""
    violations: list[Violation] = []
    given = _without_nulls(merged(Values().as_json(), _without_nulls(given)))
    values: Values = decode(given, Values, "", violations)
    refuse(source, violations)
    refuse(source, list(values.dashboard.violations()))
    if values.history_claim and values.replicas > 1:
        problem = "needs replicas: 1, since each replica has a file of its own; for more, use PostgreSQL"
        refuse(source, [Violation("historyClaim", problem)])
    check_configuration(values.with_gates(values.config), f"{source}: config", namespace)
    configured, problem = values.config.get("featureGates") or {}, "contradicts another value; set it in one place"
    contradicted = (name for name, on in values.flagged_gates().items() if configured.get(name, on) != on)
    refuse(source, [Violation(f"config.featureGates[{name}]", problem) for name in contradicted])
    if values.job_kinds:
        decode_kinds(values.job_kinds, f"{source}: jobKinds")
    ports = {name: port.python({"Values": values.as_json()}) for name, port in PORTS.items()}
    if len(set(ports.values())) < len(ports):
        listed = ", ".join(f"{name} {port}" for name, port in ports.items())
        refuse(source, [Violation("ports", f"two are the same ({listed}); give each its own")])
    return values


def _without_nulls(values: Json) -> Json:
    """As in Helm, null stands for no value. Not so within the Configuration."""
    return {
        name: _without_nulls(value) if isinstance(value, dict) and name != "config" else value
        for name, value in values.items()
        if value is not None
    }


def remarks_on_config(given: Json, values: Values, namespace: str) -> list[Remark]:
    """The remarks on a Configuration that was given, with one for each setting that the installation decides."""
    used = yaml.safe_load(values.dot(namespace)["config"])
    remarks = check_configuration(values.with_gates(values.config), "config", namespace)
    for name in dict.fromkeys((*FIXED_SETTINGS, *DROPPED_SECTIONS)):
        section = given.get(name)
        for path in [(name, field) for field in section] if isinstance(section, dict) else [(name,)]:
            if dig(given, *path) not in (None, "", dig(used, *path)):
                remarks.append(Remark("note", ".".join(path), "has no effect, as the installation decides it"))
    return remarks


def check_configuration(document: Json, source: Path | str, namespace: str) -> list[Remark]:
    """The remarks on a Configuration. Raises `ConfigurationError`."""
    return remarks_on(document, configuration_of(document | {"namespace": namespace}, source))


def merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: merged(base.get(name), value) for name, value in over.items()}
