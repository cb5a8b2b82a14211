"""What an installation can be told: the chart's values, which `pykueue install` reads too."""

from __future__ import annotations

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import yaml
from msgspec import Meta

from pykueue.api import names
from pykueue.api.config import ConfigurationError
from pykueue.api.config.decoding import decode
from pykueue.api.config.document import read_documents, refuse
from pykueue.api.config.loading import configuration_of
from pykueue.api.config.remarks import Remark, remarks_on
from pykueue.api.fields import Doc, always
from pykueue.api.meta import Json
from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.api.validation import Violation
from pykueue.deploy.manifests import DROPPED_SECTIONS, FIXED_SETTINGS, manifests
from pykueue.deploy.templating import render
from pykueue.jobs.described import decode_kinds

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


class Values(_Section, frozen=True):
    """The chart's values. `values.yaml` and its schema are generated from these fields."""

    image: Annotated[str, Meta(description="Required: an image built from the Dockerfile.")] = ""
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: tuple[Mapping, ...] = ()
    config: Annotated[Mapping, Meta(description="The controller's Configuration.")] = always(
        {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration"}
    )
    job_kinds: Annotated[tuple[Mapping, ...], Meta(description="Descriptions of more kinds of job to queue.")] = ()
    serve_v1beta1: Annotated[
        bool | None, Meta(description="Serve Kueue's older API too. Null: where it is served already.")
    ] = msgspec.field(name="serveV1beta1", default=None)
    log_level: Literal["debug", "info", "warning"] = "info"
    replicas: Annotated[int, Doc(min=0), Meta(ge=0)] = 2
    resources: Mapping = always({"requests": {"cpu": "500m", "memory": "512Mi"}})
    node_selector: dict[str, str] = {}
    tolerations: tuple[Mapping, ...] = ()
    affinity: Mapping = {}
    priority_class_name: str = ""
    extra_volumes: tuple[Mapping, ...] = ()
    extra_volume_mounts: tuple[Mapping, ...] = ()
    cert_manager: CertManager = CertManager()
    service_monitor: ServiceMonitor = ServiceMonitor()

    def as_json(self) -> Json:
        fields: Json = msgspec.json.decode(msgspec.json.encode(self))
        return fields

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
        frameworks = configuration_of(config, "config").integrations.frameworks
        return dot | texts | {"checksum": checksum, "frameworks": frameworks}


def read_values(path: Path, namespace: str) -> Json:
    """The values in a file, checked. Raises `ConfigurationError`."""
    documents = read_documents(path) or [{}]
    if len(documents) > 1 or not isinstance(documents[0], dict):
        raise ConfigurationError(path, "is not one YAML mapping; write values such as `replicas: 3`")
    values_of(documents[0], path, namespace)
    return dict(documents[0])


def values_of(given: Json, source: Path | str, namespace: str = DEFAULT_NAMESPACE) -> Values:
    """The given values over the defaults, as in Helm. Raises `ConfigurationError`, whose lines start with `source`."""
    violations: list[Violation] = []
    defaults = {name: value for name, value in Values().as_json().items() if value is not None}
    values: Values = decode(merged(defaults, given), Values, "", violations)
    refuse(source, violations)
    check_configuration(values.config, f"{source}: config", namespace)
    if values.job_kinds:
        decode_kinds(values.job_kinds, f"{source}: jobKinds")
    return values


def check_configuration(document: Json, source: Path | str, namespace: str) -> list[Remark]:
    """The remarks on a Configuration. Raises `ConfigurationError`."""
    return remarks_on(document, configuration_of(document | {"namespace": namespace}, source))


def merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {name: merged(base.get(name), value) for name, value in over.items()}
