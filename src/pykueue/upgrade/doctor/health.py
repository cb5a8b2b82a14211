"""What is wrong with an installation of pykueue. Pure."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pykueue.api.crds import KINDS
from pykueue.install.webhooks import NAMES
from pykueue.upgrade.doctor.findings import Finding, condition, key, some
from pykueue.upgrade.doctor.survey import Survey

_INSTALL = "Run `pykueue install`, or upgrade the Helm release."
_CLOCK_SLACK = timedelta(seconds=60)


def findings(survey: Survey, now: datetime) -> Iterator[Finding]:
    if not survey.crds:
        yield Finding("problem", "Installation", "Neither pykueue nor Kueue is installed.", "Run `pykueue install`.")
        return
    installed = {crd["spec"]["names"]["kind"] for crd in survey.crds}
    if missing := [kind.resource.kind for kind in KINDS if kind.resource.kind not in installed]:
        yield Finding("problem", "Installation", f"These CRDs are missing: {', '.join(missing)}.", _INSTALL)
    yield from _replicas(survey)
    yield from _leader(survey, now)
    yield from _hooks(survey)
    yield from _inactive(survey)


def _replicas(survey: Survey) -> Iterator[Finding]:
    if not survey.deployments:
        yield Finding("note", "Controller", "It has no Deployment, so it runs outside the cluster or not at all.")
    for deployment in survey.deployments:
        ready, wanted = deployment.get("status", {}).get("readyReplicas", 0), deployment["spec"]["replicas"]
        message = f"{ready} of {wanted} replicas of Deployment {key(deployment)} are ready."
        if 0 < wanted <= ready:
            yield Finding("ok", "Controller", message)
        else:
            fix = f"See `kubectl -n {deployment['metadata']['namespace']} describe pods`, and their logs."
            yield Finding("warning" if ready else "problem", "Controller", message, fix)


def _leader(survey: Survey, now: datetime) -> Iterator[Finding]:
    if survey.lease is None:
        return
    spec, name = survey.lease.get("spec", {}), key(survey.lease)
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


def _inactive(survey: Survey) -> Iterator[Finding]:
    for kind in ("ClusterQueue", "LocalQueue", "AdmissionCheck", "MultiKueueCluster"):
        if inactive := [
            obj for obj in survey.objects.get(kind, ()) if condition(obj, "Active").get("status") != "True"
        ]:
            why = condition(inactive[0], "Active").get("message") or "no controller has seen it yet"
            yield Finding("warning", "Objects", f"Not active: {some(inactive)}. For {key(inactive[0])}: {why}")
