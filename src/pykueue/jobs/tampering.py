"""Edits that would take a job's pods out from under its admission, and undoing them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.api.validation import Violation
from pykueue.jobs.fields import JobError
from pykueue.jobs.job import Job
from pykueue.jobs.templates import add_gates, dig, gates_of, put

_MARKS = (
    *(("metadata", "labels", key) for key in (keys.PODSET, keys.LOCAL_QUEUE_NAME, keys.CLUSTER_QUEUE_NAME)),
    *(("metadata", "annotations", key) for key in (keys.WORKLOAD, keys.WORKLOAD_SLICE_NAME)),
)
"""The keys by which an admitted job's pods are found."""


def is_held(job: Job) -> bool:
    return job.suspended or job.stopping


def restore_marks(job: Job, old: Job, body: Json) -> None:
    """Put back into `body`, a copy of the edited `job`, its elastic gate and what its admission added."""
    with suppress(JobError):  # the validating webhook deals with what cannot be read
        before = _templates(old, old.draft())
        for name, template in _templates(job, body).items():
            was = before.get(name)
            if job.elastic and template != was:
                add_gates(template, keys.ELASTIC_JOB)
            for path in () if is_held(old) or is_held(job) else _MARKS:
                if value := dig(was, *path):
                    put(template, path, value)
            if was and template != was and not (is_held(old) or is_held(job)):
                _keep_placement(template, was)


def _keep_placement(template: Json, was: Json) -> None:
    """Keep a running job on its flavor's nodes. A manifest that is applied again lacks what the admission added."""
    if selector := dig(was, "spec", "nodeSelector"):
        put(template, ("spec", "nodeSelector"), selector | (dig(template, "spec", "nodeSelector") or {}))
    tolerations = dig(template, "spec", "tolerations") or []
    if lost := [each for each in dig(was, "spec", "tolerations") or () if each not in tolerations]:
        put(template, ("spec", "tolerations"), [*tolerations, *lost])
    if keys.TOPOLOGY in gates_of(was):
        add_gates(template, keys.TOPOLOGY)
    if implied := dig(was, "metadata", "annotations", keys.PODSET_UNCONSTRAINED_TOPOLOGY):
        put(template, ("metadata", "annotations", keys.PODSET_UNCONSTRAINED_TOPOLOGY), implied)


def child_violations(child: Job, old: Job, *, elastic: bool) -> Iterator[Violation]:
    """The edits of a job that runs on its parent's quota which only the parent's operator may make."""
    fix = "as this job runs on the quota of its owner; edit that instead"
    if is_held(old) and not child.suspended and not (old.stopping and child.stopping and _same_spec(child, old)):
        yield Violation("spec", f"cannot be resumed, {fix}")
    before = {each.name: each for each in old.pod_sets()}
    for pod_set in child.pod_sets():
        was, subject = before.get(pod_set.name), f"pod set {pod_set.name}"
        if was is None or (pod_set.count > was.count and not elastic):
            yield Violation(subject, f"cannot grow, {fix}")
        elif any(dig(pod_set.template, *path) != dig(was.template, *path) for path in _MARKS) or (
            keys.ELASTIC_JOB in set(gates_of(was.template)) - set(gates_of(pod_set.template))
        ):
            yield Violation(subject, f"must keep its {keys.GROUP} labels, annotations and gates, {fix}")


def _same_spec(job: Job, old: Job) -> bool:
    return job.body.get("spec") == old.body.get("spec")


def _templates(job: Job, body: Json) -> dict[str, Json]:
    return {each.name: template for each, template in zip(job.pod_sets(), job.templates_in(body), strict=False)}
