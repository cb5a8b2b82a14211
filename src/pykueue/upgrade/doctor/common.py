"""The checks that hold whichever controller runs. Pure."""

from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version

from pykueue.api.fields import STORED_VERSION
from pykueue.api.keys import GROUP
from pykueue.api.paths import mappings
from pykueue.api.v1beta1 import V1BETA1
from pykueue.api.v1beta1.definitions import listed_versions, stored_versions
from pykueue.deploy.support import policy
from pykueue.install.webhooks import NAMES
from pykueue.upgrade.doctor.findings import Finding, condition, some
from pykueue.upgrade.doctor.survey import Survey
from pykueue.upgrade.managed_fields import named_versions

_MIGRATE = "Run `pykueue migrate`."


def findings(survey: Survey, now: datetime) -> Iterator[Finding]:
    coverage = policy().coverage(version("pykueue"), survey.kubernetes, now.date())
    yield Finding("ok" if coverage.covered else "warning", "Kubernetes", coverage.reason)
    for check in (_configuration, _stored_versions, _field_managers, _webhooks, _api_services, _helm):
        yield from check(survey)
    for what, why in survey.unchecked:
        yield Finding("warning", "Not checked", f"Could not read {what}: {why}")


def _configuration(survey: Survey) -> Iterator[Finding]:
    if settings := survey.settings:
        yield from (Finding("problem", "Feature gates", refusal) for refusal in settings.refused_gates)
        yield from (Finding("problem", "Configuration", problem) for problem in settings.problems)
        if not settings.problems:
            besides = ", but for those gates" if settings.refused_gates else ""
            yield Finding("ok", "Configuration", f"pykueue accepts {settings.source}{besides}.")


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
            fix = "Start the controller, and see that the API server can reach its webhook port."
            yield Finding("problem", "Webhooks", f"A dry run at {at} failed: {failure}", fix)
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
            yield Finding("problem", "APIServices", message, "Start the controller, or delete the APIService.")


def _helm(survey: Survey) -> Iterator[Finding]:
    for namespace, name in survey.helm_releases:
        message = (
            f"Uninstalling the Helm release {namespace}/{name} would delete the CRDs, and every queue and Workload."
        )
        fix = f"Make Helm forget the release instead: kubectl -n {namespace} delete secret -l owner=helm,name={name}"
        yield Finding("warning", "Helm", message, fix)
