"""The objects that an operator makes for a job, where they need more than to follow its admission."""

import math
from collections.abc import Sequence

from pykueue.api import autoscaling, keys
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import JOB
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.batch import BatchJob
from pykueue.jobs.job import Edit, Job
from pykueue.jobs.templates import dig, put

CLEAN_UP_SECONDS = 600
"""Twice the deadline that KubeRay gives its Job."""

_FROM_ADMISSIONS = (f"{keys.GROUP}/", f"{autoscaling.GROUP}/")
_FROM_JOB_SET = "alpha.jobset.sigs.k8s.io/"
"""The prefix of the selector and the toleration that JobSet adds for exclusive placement."""


def clean_up_deadline(child: Job) -> float:
    """The time until which a child may run without an admission. Only the Job that cleans up a RayCluster's Redis may.

    KubeRay makes it for a deleted cluster, admitted or not, and keeps the cluster until it has run.
    """
    meta, owner = child.metadata, child.metadata.controller
    of_ray = isinstance(child, BatchJob) and owner is not None and (owner.group, owner.kind) == ("ray.io", "RayCluster")
    if of_ray and meta.labels.get("ray.io/node-type") == "redis-cleanup" and meta.creation_timestamp:
        return meta.creation_timestamp.timestamp() + CLEAN_UP_SECONDS
    return -math.inf


def replace_admission(child: Untyped, template: Json) -> Sequence[Edit]:
    """The next writes that take an earlier admission out of a kept child Job, which is to run as `template`.

    Operators merge their template into such a Job as they resume it, so the old flavor's selector would stay.
    """
    job = BatchJob(child, lambda *_: None)
    current = child.body["spec"]["template"]
    if job.outcome or dig(current, "metadata", "labels", keys.PODSET) is None:
        return ()
    wanted = templates.copy_of(template)
    for name in ("labels", "annotations"):
        own = dig(current, "metadata", name) or {}
        kept = {key: value for key, value in own.items() if not key.startswith(_FROM_ADMISSIONS)}
        put(wanted, ("metadata", name), kept | (dig(wanted, "metadata", name) or {}))
    selector, tolerations = (dig(current, "spec", name) for name in ("nodeSelector", "tolerations"))
    spec = wanted["spec"]
    exclusive = {key: value for key, value in (selector or {}).items() if key.startswith(_FROM_JOB_SET)}
    spec["nodeSelector"] = (spec.get("nodeSelector") or {}) | exclusive
    tolerated = [each for each in tolerations or () if each.get("key", "").startswith(_FROM_JOB_SET)]
    spec["tolerations"] = [
        *(spec.get("tolerations") or ()),
        *(each for each in tolerated if each not in (spec.get("tolerations") or ())),
    ]
    if _placement(current) <= _placement(wanted):
        return ()
    return [edit._replace(resource=JOB) for edit in job.stop([PodSet(template=wanted)])]


def _placement(template: Json) -> set[tuple[str, ...]]:
    """All that an admission can add to a template, in a form that the API server's defaults do not change."""
    found: set[tuple[str, ...]] = {("gate", name) for name in templates.gates_of(template)}
    for path in (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector")):
        found |= {(path[1], *pair) for pair in (dig(template, *path) or {}).items()}
    for each in dig(template, "spec", "tolerations") or ():
        found.add(("toleration", *(each.get(name) or "" for name in ("key", "value", "effect"))))
    return found
