"""What would not carry over from Kueue. Pure."""

from collections import defaultdict
from collections.abc import Iterator

from pykueue.api.config import Configuration
from pykueue.api.fields import STORED_VERSION
from pykueue.api.meta import Json, Untyped
from pykueue.api.paths import fields
from pykueue.api.v1beta1.definitions import served_versions
from pykueue.jobs.registry import KindError, enabled_kinds
from pykueue.upgrade.doctor.findings import Finding, condition, key, some
from pykueue.upgrade.doctor.settings import Settings
from pykueue.upgrade.doctor.survey import Survey

_IDLE_SETTINGS = (
    "controller",
    "integrations.podOptions",
    "metrics.customLabels",
    "multiKueue.clusterProfile",
    "pprofBindAddress",
    "queueVisibility",
    "tls.cipherSuites",
    "tls.curvePreferences",
)
_IDLE_FIELDS = {
    "ClusterQueue": "spec.concurrentAdmissionPolicy",
    "MultiKueueCluster": "spec.clusterSource.clusterProfileRef",
    "Workload": "spec.preemptionGates",
}


def findings(survey: Survey) -> Iterator[Finding]:
    if survey.settings is None:
        fix = "Name its file with --config."
        yield Finding("warning", "Not checked", "Kueue's Configuration was not found in the cluster.", fix)
    else:
        yield from _settings(survey.settings)
        if survey.settings.config:
            yield from _kinds(survey.settings.config, survey.objects.get("Workload", []))
    yield from _objects(survey)
    if survey.crds and not any(STORED_VERSION in served_versions(crd) for crd in survey.crds):
        message = f"This Kueue does not know {STORED_VERSION}, which pykueue stores, so you could not go back to it."
        yield Finding("warning", "Going back", message, f"First upgrade to a Kueue that serves {STORED_VERSION}.")
    for deployment in survey.deployments:
        namespace, _, name = key(deployment).partition("/")
        fix = f"kubectl -n {namespace} delete deployment {name} --cascade=foreground, and then `pykueue install`"
        message = "To switch, delete only Kueue's Deployment. Deleting its manifests would delete every queue."
        yield Finding("note", "Switching", message, fix)


def _settings(settings: Settings) -> Iterator[Finding]:
    if settings.gates_by_flag:
        message = f"pykueue has no --feature-gates flag, which here sets {', '.join(settings.gates_by_flag)}."
        yield Finding("warning", "Feature gates", message, "Move those that it accepts to featureGates.")
    if idle := [path for path in _IDLE_SETTINGS if _has(settings.document, path)]:
        yield Finding("note", "Configuration", f"These settings would have no effect: {', '.join(idle)}.")
    if _has(settings.document, "resources.deviceClassMappings[].sources"):
        message = "resources.deviceClassMappings has sources, but Workloads that ask for part of a device are refused."
        yield Finding("warning", "Configuration", message)


def _kinds(config: Configuration, workloads: list[Json]) -> Iterator[Finding]:
    try:
        kinds = enabled_kinds(config.integrations)
    except KindError as error:
        yield Finding("problem", "Job kinds", str(error))
        return
    queued = {(kind.resource.group, kind.resource.kind) for kind in kinds}
    external = (name.split(".", 2) for name in config.integrations.external_frameworks)
    queued |= {(group, kind) for kind, _, group in external}
    strangers = defaultdict(list)
    for workload in workloads:
        owner = Untyped.of(workload).metadata.controller
        if (
            owner
            and (owner.group, owner.kind) not in queued
            and condition(workload, "Finished").get("status") != "True"
        ):
            strangers[f"{owner.kind} ({owner.api_version})"].append(workload)
    for owner_kind, owned in strangers.items():
        message = f"pykueue would admit {some(owned)}, but not start or stop the {owner_kind} behind each."
        fix = "Unless another controller does that, enable the kind in integrations.frameworks, or describe it."
        yield Finding("warning", "Job kinds", message, fix)
    yield Finding("ok", "Job kinds", f"pykueue queues {', '.join(config.integrations.frameworks) or 'no kind'}.")


def _objects(survey: Survey) -> Iterator[Finding]:
    for kind, path in _IDLE_FIELDS.items():
        if found := [obj for obj in survey.objects.get(kind, ()) if _has(obj, path)]:
            yield Finding("warning", "Objects", f"{path} would have no effect in {some(found)}.")
    configs = survey.objects.get("MultiKueueConfig", ())
    if found := [obj for obj in configs if obj.get("spec", {}).get("quotaManagement") == "Automated"]:
        yield Finding("warning", "Objects", f"Quotas would no longer follow the workers' for {some(found)}.")


def _has(obj: Json, path: str) -> bool:
    return any(holder.get(name) for _, holder, name in fields(obj, path))
