"""The JobSet that Kubeflow Trainer makes of a TrainJob and its runtime, as far as queueing depends on it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache

from pykueue.api.config.document import ConfigurationError, parse_documents
from pykueue.api.manifests import LIMITS
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.validation.common import quoted
from pykueue.jobs.fields import Field, FieldPath, JobError
from pykueue.jobs.job import Related
from pykueue.jobs.templates import copy_of

_GROUP = "trainer.kubeflow.org"
RUNTIMES = {
    kind: Resource(_GROUP, "v1alpha1", kind, f"{kind.lower()}s", namespaced)
    for kind, namespaced in (("ClusterTrainingRuntime", False), ("TrainingRuntime", True))
}
PATCHED_JOBS = FieldPath.parse("trainingRuntimeSpec.template.spec.replicatedJobs")

_STEP = FieldPath.parse(f"template.metadata.labels['{_GROUP}/trainjob-ancestor-step']")
_CONTAINERS = FieldPath.parse("template.spec.template.spec.containers")
_NODE = "node"
_MERGE_KEYS = dict.fromkeys(
    ("containers", "initContainers", "env", "volumes", "imagePullSecrets", "schedulingGates"), "name"
) | {"volumeMounts": "mountPath"}


def job_set_of(spec: Field, patches: Sequence[Field], runtime_body: Json) -> Field:
    """`spec` is the TrainJob's. A fault in the runtime is reported at a path that leads through `spec.runtimeRef`."""
    runtime = Field(copy_of(runtime_body), spec, "runtimeRef")["spec"]
    job_set = runtime["template"]
    for job in job_set["spec"]["replicatedJobs"].items():
        for patch in patches:
            for entry in patch.at(PATCHED_JOBS).items():
                if entry["name"].text() == job["name"].text():
                    _merge(job["template"], entry["template"])
        _apply_initializer(job, spec["initializer"])
        _apply_trainer(job, spec["trainer"], runtime["mlPolicy"])
    return job_set


def snapshot_in(config_map: Untyped) -> Json:
    """The runtime as Trainer recorded it when it first saw the TrainJob."""
    with suppress(ConfigurationError):
        if (runtime := _parsed(Field(config_map.body)["data"]["runtime"].text())) is not None:
            return runtime
    raise JobError(f"ConfigMap {config_map.metadata.name} holds no runtime; delete it", field="spec.runtimeRef")


@lru_cache(maxsize=64)
def _parsed(text: str) -> Json | None:
    return next((each for each, _ in parse_documents(text.encode(), "", LIMITS) if isinstance(each, dict)), None)


def live_runtime(reference: Field, namespace: str, related: Related) -> Json:
    kind, name = reference["kind"].text() or "ClusterTrainingRuntime", reference["name"].required().text()
    if kind not in RUNTIMES or reference["apiGroup"].text() not in ("", _GROUP):
        raise reference.error(f"is of an unknown kind; name a {' or '.join(RUNTIMES)} of {_GROUP}")
    resource = RUNTIMES[kind]
    if (runtime := related(resource, f"{namespace}/{name}" if resource.namespaced else name)) is None:
        raise reference.error(f"{kind} {quoted(name)} does not exist; create it first")
    return runtime.body


def _apply_initializer(job: Field, initializer: Field) -> None:
    for name in ("dataset", "model"):
        if job.at(_STEP).value == f"{name}-initializer":
            job["replicas"].set(1)
            given = initializer[name]
            for container in _containers(job, f"{name}-initializer"):
                if uri := given["storageUri"].text():
                    _merge(container["env"], Field([{"name": "STORAGE_URI", "value": uri}]))
                _merge(container["env"], given["env"])
                if secret := given["secretRef"]["name"].text():
                    sources = [each.value for each in container["envFrom"].items()]
                    container["envFrom"].set([*sources, {"secretRef": {"name": secret}}])


def _apply_trainer(job: Field, trainer: Field, policy: Field) -> None:
    trains, is_node = job.at(_STEP).value == "trainer", job["name"].value == _NODE
    launcher_works = policy["mpi"]["runLauncherAsNode"].flag()
    asked = trainer["numNodes"]
    if asked.present and (is_node if policy["mpi"].present else trains):
        _resize(job, max(asked.count() - 1, 1) if launcher_works else asked.count())
    elif trains and policy.present:
        _resize(job, policy["numNodes"].count())
    if trains:
        job["replicas"].set(1)
    for container in _containers(job, _NODE):
        if trains:
            for name in ("image", "command", "args"):
                _merge(container[name], trainer[name])
        if trains or (is_node and launcher_works):
            _merge(container["env"], trainer["env"])
            _merge(container["resources"], trainer["resourcesPerNode"])


def _resize(job: Field, pods: int) -> None:
    spec = job["template"]["spec"]
    spec["parallelism"].set(pods)
    spec["completions"].set(pods)


def _containers(job: Field, name: str) -> list[Field]:
    return [container for container in job.at(_CONTAINERS).items() if container["name"].value == name]


def _merge(target: Field, patch: Field) -> None:
    """Kubernetes' strategic merge, for the fields that a TrainJob can patch."""
    if isinstance(patch.value, dict):
        for name in patch.value:
            _merge(target[name], patch[name])
    elif key := _MERGE_KEYS.get(str(target.step)):
        for item in patch.items():
            if same := [each for each in target.items() if each[key].value == item[key].required().text()]:
                _merge(same[0], item)
            else:
                target.set([*(target.value or ()), deepcopy(item.value)])
    elif patch.present:
        target.set(deepcopy(patch.value))
