"""The kinds of job that the controller queues: built in, installed as Python adapters, or described in files.

A description or an installed adapter is read only if it is enabled, so the others cost nothing at start.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from pykueue.api.config.settings import ENTRY_POINT_GROUP, Integrations
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.jobs import pods
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.described import described_kinds
from pykueue.jobs.job import JobKind

_CORE = {kind.name: kind for kind in (BATCH_JOB, *pods.KINDS)}
_MODULES = {
    "jobset.x-k8s.io/jobset": "jobset",
    "kubeflow.org/jaxjob": "kubeflow",
    "kubeflow.org/mpijob": "kubeflow",
    "kubeflow.org/paddlejob": "kubeflow",
    "kubeflow.org/pytorchjob": "kubeflow",
    "kubeflow.org/tfjob": "kubeflow",
    "kubeflow.org/xgboostjob": "kubeflow",
    "ray.io/raycluster": "ray",
    "ray.io/rayjob": "ray",
    "ray.io/rayservice": "ray",
    "sparkoperator.k8s.io/sparkapplication": "spark",
    "trainer.kubeflow.org/trainjob": "trainjob",
    "workload.codeflare.dev/appwrapper": "appwrapper",
}
"""The module of `kinds` whose `KINDS` has each."""


class KindError(Exception):
    """A kind that cannot be enabled. The message names the setting and the fix."""


def enabled_kinds(
    integrations: Integrations, descriptions: Sequence[Path] = (), features: Features = DEFAULT_FEATURES
) -> list[JobKind]:
    """The kinds to queue. Raises `KindError`, and `ConfigurationError` for a faulty description."""
    found = [(f"integrations.frameworks[{name}]", kind_named(name)) for name in integrations.frameworks]
    found += [(str(path), kind) for path in descriptions for kind in described_kinds(path)]
    external = (name.split(".", 2) for name in integrations.external_frameworks)
    sources = {(group, kind): "integrations.externalFrameworks" for kind, _, group in external}
    for source, kind in found:
        identity = kind.resource.group, kind.resource.kind
        if identity in sources:
            raise KindError(f"{source}: {kind.resource.kind} is already in {sources[identity]}; remove one of them")
        sources[identity] = source
    return [replace(kind, features=features) for kind in pods.with_implied([kind for _, kind in found])]


def kind_named(name: str) -> JobKind:
    if name in _CORE:
        return _CORE[name]
    if name in _MODULES:
        kinds: Sequence[JobKind] = import_module(f"pykueue.jobs.kinds.{_MODULES[name]}").KINDS
        return next(kind for kind in kinds if kind.name == name)
    return _installed(name)


def _installed(name: str) -> JobKind:
    points = tuple(entry_points(group=ENTRY_POINT_GROUP, name=name))
    if len(points) != 1:
        problem = "several installed packages provide" if points else "pykueue cannot queue"
        raise KindError(f"integrations.frameworks: {problem} {name}; remove that from the list")
    where = f"entry point {name} = {points[0].value} of {ENTRY_POINT_GROUP}"
    try:
        kind = points[0].load()
    except Exception as error:  # someone else's module can raise anything
        raise KindError(f"{where}: cannot be loaded ({error!r}); repair its package") from error
    if not isinstance(kind, JobKind):
        raise KindError(f"{where}: is a {type(kind).__name__}; point it at a pykueue.jobs.JobKind")
    return kind
