"""The doctor's checks: for any cluster, for an installation of pykueue, and for a switch from Kueue. Pure."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.metadata import version

import msgspec

from pykueue.api import state
from pykueue.api.config import Configuration
from pykueue.api.config.remarks import remarks_on
from pykueue.api.crds import KINDS
from pykueue.api.fields import STORED_VERSION
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.keys import GROUP
from pykueue.api.meta import Json, Untyped
from pykueue.api.paths import fields, mappings
from pykueue.api.policies import ClusterQueuePolicy
from pykueue.api.quantity import QuantityError
from pykueue.api.queues import ClusterQueue, Cohort
from pykueue.api.v1beta1 import V1BETA1
from pykueue.api.v1beta1.definitions import listed_versions, served_versions, stored_versions
from pykueue.deploy.installing import HISTORY_FIX, HISTORY_HINT
from pykueue.deploy.objects import key_of
from pykueue.deploy.support import policy
from pykueue.deploy.verifying import likely_cause
from pykueue.history.stores import EMBEDDED_RUNS
from pykueue.install.webhooks import NAMES
from pykueue.jobs.definitions import FIX
from pykueue.jobs.registry import KindError, enabled_kinds
from pykueue.queueing.node_quota import excess_quota
from pykueue.upgrade.doctor.findings import Finding, Settings, condition, some
from pykueue.upgrade.doctor.survey import Survey
from pykueue.upgrade.doctor.unqueued import unqueued
from pykueue.upgrade.managed_fields import named_versions

_MIGRATE = "Run `pykueue migrate`."
_INSTALL = "Run `pykueue install`, or upgrade the Helm release."
_CLOCK_SLACK = timedelta(seconds=60)
_IDLE_FIELDS = {
    "ClusterQueue": "spec.concurrentAdmissionPolicy",
}


def diagnose(survey: Survey, now: datetime) -> list[Finding]:
    """Where Kueue runs, what would not carry over. Elsewhere, what is wrong with the installation."""
    return [*_common(survey, now), *(_switching(survey) if survey.is_kueues else _health(survey, now))]


def _common(survey: Survey, now: datetime) -> Iterator[Finding]:
    coverage = policy().coverage(version("pykueue"), survey.kubernetes, now.date())
    yield Finding("ok" if coverage.covered else "warning", "Kubernetes", coverage.reason)
    for check in (_configuration, _job_kinds, _stored_versions, _field_managers, _webhooks, _api_services, _helm):
        yield from check(survey)
    yield from _quota(survey) if survey.nodes else ()
    for what, why in survey.unchecked:
        yield Finding("warning", "Not checked", f"Could not read {what}: {why}")


def _quota(survey: Survey) -> Iterator[Finding]:
    try:
        found = excess_quota(
            msgspec.convert(survey.objects.get("ClusterQueue", []), list[ClusterQueue]),
            msgspec.convert(survey.objects.get("Cohort", []), list[Cohort]),
            msgspec.convert(survey.policies, list[ClusterQueuePolicy]),
            msgspec.convert(survey.objects.get("ResourceFlavor", []), list[ResourceFlavor]),
            survey.nodes,
        )
    except (msgspec.ValidationError, QuantityError) as error:
        yield Finding("warning", "Not checked", f"Could not compare the quotas with the nodes: {error}")
        return
    fix = "Unless an autoscaler adds nodes, lower the quota, or state it as percentOfNodes in a ClusterQueuePolicy."
    yield from (Finding("warning", "Quota", f"{each}, so admitted jobs may find no node.", fix) for each in found)


def _configuration(survey: Survey) -> Iterator[Finding]:
    if settings := survey.settings:
        yield from (Finding("problem", "Feature gates", refusal) for refusal in settings.refused_gates)
        yield from (Finding("problem", "Configuration", problem) for problem in settings.problems)
        if not settings.problems:
            besides = ", but for those gates" if settings.refused_gates else ""
            yield Finding("ok", "Configuration", f"pykueue accepts {settings.source}{besides}.")
        for remark in remarks_on(settings.document, settings.config) if settings.config else ():
            yield Finding(remark.level, "Configuration", f"{remark}.")


def _job_kinds(survey: Survey) -> Iterator[Finding]:
    for inactive in survey.inactive_kinds:
        effect = "Its jobs wait without quota" if inactive.can_suspend else "Its new jobs are refused"
        yield Finding("problem", "Job kinds", f"{inactive.problem}. {effect}.", f"{FIX}.")


def _stored_versions(survey: Survey) -> Iterator[Finding]:
    stored = sorted({each for crd in survey.crds for each in stored_versions(crd)})
    for each in stored:
        kinds = ", ".join(crd["spec"]["names"]["kind"] for crd in survey.crds if each in stored_versions(crd))
        message = f"Objects may be stored as {each}: {kinds}."
        if each == V1BETA1:
            yield Finding("warning", "Storage", f"{message} Reading them needs the conversion webhook.", _MIGRATE)
        elif each not in ("v1", STORED_VERSION):
            fix = "Upgrade Kueue until it stores a later version, and run `pykueue migrate` while it still runs."
            yield Finding("problem", "Storage", f"{message} pykueue cannot read that version.", fix)
    if stored == [STORED_VERSION]:
        yield Finding("ok", "Storage", f"Every object is stored as {STORED_VERSION}.")


def _field_managers(survey: Survey) -> Iterator[Finding]:
    for crd in survey.crds:
        listed = set(listed_versions(crd))
        if stale := [
            obj for obj in survey.objects.get(crd["spec"]["names"]["kind"], ()) if named_versions(obj) - listed
        ]:
            message = f"Server-side apply fails on {some(stale)}, whose managedFields name a version that is gone."
            yield Finding("problem", "Storage", message, _MIGRATE)


def _webhooks(survey: Survey) -> Iterator[Finding]:
    for at, failure in survey.writes.items():
        if failure:
            yield Finding("problem", "Webhooks", f"A dry run at {at} failed: {failure}", likely_cause(failure))
            break
    for each in survey.hooks or ():
        name = each["metadata"]["name"]
        groups = (group for _, rule in mappings(each, "webhooks[].rules[]") for group in rule.get("apiGroups", ()))
        if name not in NAMES.values() and name.endswith(tuple(NAMES.values())) and GROUP in groups:
            message = f"{each['kind']} {name} is Kueue's under another name. pykueue does not replace it"
            fix = "Delete it when you stop Kueue."
            yield Finding("warning", "Webhooks", f"{message}, and without Kueue it blocks every job.", fix)


def _api_services(survey: Survey) -> Iterator[Finding]:
    for service in survey.api_services:
        if (available := condition(service, "Available")).get("status") != "True":
            why = available.get("message", "it has not been checked yet")
            message = (
                f"APIService {service['metadata']['name']} is unavailable, which holds up deleting namespaces: {why}"
            )
            yield Finding("problem", "APIServices", message, f"{likely_cause(why)} Without a controller, delete it.")


def _helm(survey: Survey) -> Iterator[Finding]:
    for namespace, name in survey.helm_releases:
        message = (
            f"Uninstalling the Helm release {namespace}/{name} would delete the CRDs, and every queue and Workload."
        )
        fix = f"Make Helm forget the release instead: kubectl -n {namespace} delete secret -l owner=helm,name={name}"
        yield Finding("warning", "Helm", message, fix)


def _health(survey: Survey, now: datetime) -> Iterator[Finding]:
    if not survey.crds:
        yield Finding("problem", "Installation", "Neither pykueue nor Kueue is installed.", "Run `pykueue install`.")
        return
    installed = {crd["spec"]["names"]["kind"] for crd in survey.crds}
    if missing := [kind.resource.kind for kind in KINDS if kind.resource.kind not in installed]:
        yield Finding("problem", "Installation", f"These CRDs are missing: {', '.join(missing)}.", _INSTALL)
    yield from _replicas(survey)
    yield from _leader(survey, now)
    yield from _hooks(survey)
    yield from _history(survey)
    yield from _inactive(survey)
    yield from _kinds_not_enabled(survey.objects.get("Workload", []))
    yield from unqueued(survey.unqueued)


def _kinds_not_enabled(workloads: list[Json]) -> Iterator[Finding]:
    if found := [each for each in workloads if condition(each, state.KIND_NOT_ENABLED).get("status") == "True"]:
        message = f"Nothing starts, stops or finishes the job of {some(found)}, whose kind is not enabled."
        yield Finding(
            "warning", "Job kinds", message, "Enable the kind in integrations.frameworks, or delete the jobs."
        )


def _replicas(survey: Survey) -> Iterator[Finding]:
    if not survey.deployments:
        yield Finding("note", "Controller", "It has no Deployment, so it runs outside the cluster or not at all.")
    for deployment in survey.deployments:
        ready, wanted = deployment.get("status", {}).get("readyReplicas", 0), deployment["spec"]["replicas"]
        message = f"{ready} of {wanted} replicas of Deployment {key_of(deployment)} are ready."
        if 0 < wanted <= ready:
            yield Finding("ok", "Controller", message)
        else:
            fix = f"See `kubectl -n {deployment['metadata']['namespace']} describe pods`, and their logs."
            yield Finding("warning" if ready else "problem", "Controller", message, fix)


def _leader(survey: Survey, now: datetime) -> Iterator[Finding]:
    if survey.lease is None:
        return
    spec, name = survey.lease.get("spec", {}), key_of(survey.lease)
    lasts = timedelta(seconds=spec.get("leaseDurationSeconds", 0)) + _CLOCK_SLACK
    if spec.get("holderIdentity") and "renewTime" in spec and now < datetime.fromisoformat(spec["renewTime"]) + lasts:
        yield Finding("ok", "Leader", f"{spec['holderIdentity']} holds Lease {name}.")
    elif survey.deployments:
        yield Finding("problem", "Leader", f"Nobody holds Lease {name}, so nothing is admitted.", "See the logs.")
    else:
        yield Finding("warning", "Leader", f"Nobody holds Lease {name}, which is right only with leaderElect off.")


def _hooks(survey: Survey) -> Iterator[Finding]:
    if survey.hooks is None:
        return
    filled = {each["metadata"]["name"] for each in survey.hooks if each.get("webhooks")}
    for resource, name in NAMES.items():
        if name not in filled:
            message = f"{resource.kind} {name} is missing or empty, so jobs can escape their queues."
            yield Finding("problem", "Webhooks", message, f"{_INSTALL} The controller fills it as it starts.")
    if filled >= set(NAMES.values()) and survey.writes and not any(survey.writes.values()):
        yield Finding("ok", "Webhooks", f"They answered a dry run at {' and '.join(survey.writes)}.")


def _history(survey: Survey) -> Iterator[Finding]:
    for deployment in survey.deployments:
        volumes = {each["name"]: each for _, each in mappings(deployment, "spec.template.spec.volumes[]")}
        fix = HISTORY_FIX.format(namespace=deployment["metadata"]["namespace"])
        if survey.has_database:
            yield Finding("ok", "History", "Single runs go to PostgreSQL.")
        elif "emptyDir" in volumes.get("history", ()):
            unless = "" if survey.has_database is False else " That holds unless the Secret below exists."
            yield Finding("note", "History", HISTORY_HINT + unless, fix)
        elif "history" in volumes:
            yield Finding("note", "History", f"The last {EMBEDDED_RUNS:,} single runs are kept on a volume.", fix)


def _inactive(survey: Survey) -> Iterator[Finding]:
    for kind in ("ClusterQueue", "LocalQueue", "AdmissionCheck", "MultiKueueCluster"):
        if inactive := [
            obj for obj in survey.objects.get(kind, ()) if condition(obj, "Active").get("status") != "True"
        ]:
            why = condition(inactive[0], "Active").get("message") or "no controller has seen it yet"
            yield Finding("warning", "Objects", f"Not active: {some(inactive)}. For {key_of(inactive[0])}: {why}")


def _switching(survey: Survey) -> Iterator[Finding]:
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
        namespace, _, name = key_of(deployment).partition("/")
        fix = f"kubectl -n {namespace} delete deployment {name} --cascade=foreground, and then `pykueue install`"
        message = "To switch, delete only Kueue's Deployment. Deleting its manifests would delete every queue."
        yield Finding("note", "Switching", message, fix)


def _settings(settings: Settings) -> Iterator[Finding]:
    if settings.gates_by_flag:
        message = f"Kueue's Deployment sets {', '.join(settings.gates_by_flag)} by --feature-gates, and goes with it."
        yield Finding("warning", "Feature gates", message, "Move them to featureGates in the Configuration.")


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


def _has(obj: Json, path: str) -> bool:
    return any(holder.get(name) for _, holder, name in fields(obj, path))
