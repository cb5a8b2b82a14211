"""What is refused on a job of any kind: labels that cannot be used, and edits that would escape an admission."""

from __future__ import annotations

from collections.abc import Iterator

from pykueue.api import keys
from pykueue.api.validation import Violation, validate_gates
from pykueue.api.validation.common import is_dns_subdomain
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.compose import time_limit
from pykueue.jobs.fields import JobError
from pykueue.jobs.job import Job, JobKind, is_dispatched
from pykueue.jobs.templates import dig
from pykueue.jobs.topology import contradictions, group_contradictions

_ELASTIC = f"metadata.annotations[{keys.ELASTIC_JOB}]"


def violations(
    job: Job, old: Job | None, *, has_default_queue: bool, kind: JobKind = BATCH_JOB, claimed: bool = False
) -> list[Violation]:
    """What is wrong with a new or edited job.

    An update is not refused for a fault that it leaves as it was, so a faulty job can still be labelled and deleted.
    A job that is `claimed` is queued even without a label.
    """
    found = _violations(kind, job, old, has_default_queue=has_default_queue, claimed=claimed)
    standing = (
        _violations(kind, old, None, has_default_queue=has_default_queue, claimed=claimed) if found and old else ()
    )
    return [violation for violation in found if violation not in standing]


def _violations(kind: JobKind, job: Job, old: Job | None, *, has_default_queue: bool, claimed: bool) -> list[Violation]:
    found: list[Violation] = []
    if job.features.admission_gates:
        found += validate_gates(job.metadata.annotations, old.metadata.annotations if old else None)
    for name, key in ((job.queue_name, keys.QUEUE_NAME), (job.prebuilt_workload, keys.PREBUILT_WORKLOAD_NAME)):
        if (name or key in job.metadata.labels) and not is_dns_subdomain(name):
            found.append(Violation(_label(key), "is not an object's name; use lower-case letters, digits, '-' and '.'"))
    unsupported = f"does not work on a {kind.resource.kind}; remove it"
    if job.prebuilt_workload and not (kind.takes_prebuilt or is_dispatched(job.metadata)):
        found.append(Violation(_label(keys.PREBUILT_WORKLOAD_NAME), unsupported))
    if job.elastic and not kind.can_be_elastic:
        found.append(Violation(_ELASTIC, unsupported))
    try:
        if old is not None:
            found += list(_forbidden_changes(kind, job, old, has_default_queue))
        time_limit(job)
        if job.queue_name or claimed or kind.checks_unqueued:
            found += list(job.violations(old))
            found += list(_in_pod_sets(kind, job))
    except JobError as error:
        found.append(error.violation)
    return found


def _in_pod_sets(kind: JobKind, job: Job) -> Iterator[Violation]:
    pod_sets = () if job.exempt else job.pod_sets()
    for pod_set in pod_sets if kind.checks_topology else ():
        for key, problem in contradictions(
            dig(pod_set.template, "metadata", "annotations") or {}, pod_set.count, job.features
        ):
            yield Violation(f"pod set {pod_set.name}: metadata.annotations[{key}]", problem)
    for name, problem in group_contradictions(pod_sets) if kind.checks_groups and job.features.topology else ():
        yield Violation(f"pod set {name}: metadata.annotations[{keys.PODSET_GROUP_NAME}]", problem)


def _forbidden_changes(kind: JobKind, job: Job, old: Job, has_default_queue: bool) -> Iterator[Violation]:
    now, before = job.metadata.labels, old.metadata.labels
    fix = "scale it to 0 first" if kind.serving else "create it anew" if kind.bare_pods else "suspend it first"
    if job.elastic != old.elastic:
        yield Violation(_ELASTIC, "cannot change; create the job anew")
    if job.queue_name != old.queue_name:
        if kind.serving and not job.queue_name:
            yield Violation(_label(keys.QUEUE_NAME), "cannot be removed; name a queue")
        elif not job.suspended:
            yield Violation(_label(keys.QUEUE_NAME), f"cannot change while the job runs; {fix}")
        elif not job.queue_name and has_default_queue:
            yield Violation(_label(keys.QUEUE_NAME), "is needed where a LocalQueue 'default' exists; name a queue")
    if job.prebuilt_workload != old.prebuilt_workload and not (job.suspended or job.elastic):
        yield Violation(_label(keys.PREBUILT_WORKLOAD_NAME), f"cannot change while the job runs; {fix}")
    if before.get(keys.PRIORITY_CLASS) and not now.get(keys.PRIORITY_CLASS):
        yield Violation(_label(keys.PRIORITY_CLASS), "cannot be removed; name another WorkloadPriorityClass")
    elif now.get(keys.PRIORITY_CLASS) and not before.get(keys.PRIORITY_CLASS) and not job.suspended:
        yield Violation(_label(keys.PRIORITY_CLASS), f"cannot be added while the job runs; {fix}")
    if old.queue_name and not (job.suspended or old.suspended or old.stopping or kind.serving or kind.bare_pods):
        yield from _moves_off_flavor(job, old)
    limit = keys.MAX_EXEC_TIME_SECONDS
    if now.get(limit) != before.get(limit) and not (job.suspended and old.suspended):
        yield Violation(_label(limit), "can change only while the job stays suspended")


def _moves_off_flavor(job: Job, old: Job) -> Iterator[Violation]:
    """A running job's node selector may be its flavor's, and quota on another flavor has to be waited for."""
    if job.exempt or old.exempt or job.body.get("spec") == old.body.get("spec"):
        return
    try:
        before = {each.name: dig(each.template, "spec", "nodeSelector") or {} for each in old.pod_sets()}
    except JobError:
        return
    for pod_set in job.pod_sets():
        for key, value in (dig(pod_set.template, "spec", "nodeSelector") or {}).items():
            if before.get(pod_set.name, {}).get(key, value) != value:
                problem = "cannot change while the job runs on that flavor's quota; run `pykueue stop job` first"
                yield Violation(f"pod set {pod_set.name}: spec.nodeSelector[{key}]", problem)


def _label(key: str) -> str:
    return f"metadata.labels[{key}]"
