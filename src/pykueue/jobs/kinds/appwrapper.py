"""AppWrapper: any objects, queued as one. Its operator, not we, merges an admission into what it wraps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pykueue.api import keys
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.described import DescribedJob
from pykueue.jobs.described.description import Test
from pykueue.jobs.described.parts import Part, pod_set_name, pod_sets_of
from pykueue.jobs.fields import Field, FieldPath, JobError, positive_integer
from pykueue.jobs.job import Outcome
from pykueue.jobs.kinds import kubeflow, ray, shipped
from pykueue.jobs.kinds.jobset import COMPLETION_INDEX, pods_at_once, replicated_jobs
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.jobs.templates import Additions

_ADAPTERS = {(kind.resource.api_version, kind.resource.kind): kind for kind in (*kubeflow.KINDS, *ray.KINDS)}
_DEPLOYED = Test(condition="ResourcesDeployed")
_RANKS = "workload.codeflare.dev.appwrapper/tas-"


class AppWrapper(DescribedJob):
    """An AppWrapper, with the pod sets of all its components. An admission goes into their `podSetInfos`."""

    _RESUMED = None

    @property
    def outcome(self) -> Outcome | None:
        """After a failure its pods stay for a while, and need their quota."""
        ended = super().outcome
        return None if ended and not ended.succeeded and _DEPLOYED.holds(self.body) else ended

    def _parts(self, job: Field) -> list[Part]:
        """The operator counts only `replicas`, and misses a RayJob's submitter, so a wrapped job's adapter decides."""
        listed, unlisted = [], []
        for component, parts in _components(job):
            real = _real_pod_sets(component["template"])
            listed += [_corrected(part, real.pop(part.template.path, None)) for part in parts]
            unlisted += [_unlisted(component["template"], pod_set) for pod_set in real.values()]
        if not listed:
            raise job["spec"]["components"].error("has no pods; list the podSets of a component that makes some")
        metadata = job["metadata"]
        name = metadata["name"].text() or f"{metadata['generateName'].text()[:56]}xxxxx"  # which is named later
        parts = listed + unlisted
        return [replace(part, name=pod_set_name(f"{name}-{i}", metadata["name"])) for i, part in enumerate(parts)]

    def _charged(self) -> list[Part]:
        parts = self._parts(Field(self.draft()))
        for part in parts:
            _normalize(part.template)
        return parts

    def _unknown_size(self) -> Iterator[Violation]:
        for component, parts in _components(self._root):
            wrapped, listed = component["template"], {part.template.path for part in parts}
            if (job := _wrapped_job(wrapped)) is not None:
                with _within(wrapped):
                    yield from (Violation(f"{wrapped.path}.{each.path}", each.message) for each in job._unknown_size())
                missed = [path for path, each in _real_pod_sets(wrapped).items() if each.name != "submitter"]
                for path in (path.removeprefix(f"{component.path}.") for path in missed if path not in listed):
                    yield Violation(component["podSets"].path, f"lacks {path}, whose pods would have no quota; add it")
            elif not parts and _makes_pods(wrapped):
                yield Violation(component["podSets"].path, "is missing, so its pods would have no quota; list them")

    def _add(self, draft: Field, additions: Sequence[Additions]) -> None:
        infos = map(_info, additions)
        for component, parts in _components(draft):
            component["podSetInfos"].set([next(infos) for _ in parts] or None)

    def _restore(self, draft: Field, originals: Sequence[PodSet]) -> None:
        for component in draft["spec"]["components"].items():
            component["podSetInfos"].set(None)


def _info(additions: Additions) -> Json:
    added: Json = {}
    templates.add_to(added, additions)
    return {**added.get("metadata", {}), **added.get("spec", {})}


def _components(job: Field) -> Iterator[tuple[Field, list[Part]]]:
    components, statuses = job["spec"]["components"].items(), job["status"]["componentStatus"].items()
    reported = len(statuses) == len(components)
    for component, listing in zip(components, statuses if reported else components, strict=True):
        parts = [_declared(component, entry) for entry in listing["podSets"].items()]
        parts = parts if parts or reported else _inferred(component["template"])
        yield component, parts


def _wrapped_job(wrapped: Field) -> DescribedJob | None:
    """The view of a component, if its kind has more pods or containers than its templates show."""
    if (kind := _ADAPTERS.get((wrapped["apiVersion"].text(), wrapped["kind"].text()))) is None:
        return None
    annotations = wrapped["metadata"]["annotations"].texts() | {keys.ELASTIC_JOB: "false"}
    job = kind.view(Untyped(ObjectMeta(annotations=annotations), wrapped.mapping()), lambda *_: None)
    return job if isinstance(job, DescribedJob) and not job.exempt else None


def _real_pod_sets(wrapped: Field) -> dict[str, PodSet]:
    """The pod sets of such a component, by the path of their templates."""
    if (job := _wrapped_job(wrapped)) is None:
        return {}
    with _within(wrapped):
        parts = job._charged()
        paths = (f"{wrapped.path}.{part.template.path}" for part in parts)
        return dict(zip(paths, pod_sets_of(parts), strict=True))


@contextmanager
def _within(wrapped: Field) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        raise JobError(error.violation.message, field=f"{wrapped.path}.{error.violation.path}") from None


def _corrected(part: Part, real: PodSet | None) -> Part:
    if real is None:
        return part
    part.template.value = part.template.mapping() | {"spec": real.template["spec"]}
    return replace(part, count=max(part.count, real.count))


def _unlisted(wrapped: Field, real: PodSet) -> Part:
    return Part("", wrapped, Field(real.template, wrapped, real.name), real.count, TopologyRequest())


def _makes_pods(wrapped: Field) -> bool:
    """Whether a component is of a kind that we know to make pods, or has containers anywhere in its spec."""
    pending = [wrapped["spec"].value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict) and value.get("containers"):
            return True
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    kind = wrapped["apiVersion"].text(), wrapped["kind"].text()
    return any((each.api_version, each.kind) == kind for each in KNOWN_OWNERS)


def _normalize(template: Field) -> None:
    """As Kueue copies it, so that a Workload made by either of us matches for the other. It may be a whole Pod."""
    for name in set(template["metadata"].mapping()) - {"labels", "annotations"}:
        template["metadata"][name].set(None)
    for container in (*template["spec"]["containers"].items(), *template["spec"]["initContainers"].items()):
        image = container["image"].text().rpartition("/")[2]
        defaults = {
            "imagePullPolicy": "IfNotPresent" if ":" in image and not image.endswith(":latest") else "Always",
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }
        container.set(defaults | container.mapping())


def _declared(component: Field, entry: Field) -> Part:
    try:
        path = FieldPath.parse(entry["path"].required().text())
    except ValueError as error:
        raise entry["path"].error(str(error)) from None
    if None in path.steps or path.steps[0] != "template":
        raise entry["path"].error("must lead to one pod template; write a path like template.spec.template")
    annotations = entry["annotations"].texts()
    groups = annotations.get(f"{_RANKS}sub-group-count")
    ranks = TopologyRequest(
        pod_index_label=annotations.get(f"{_RANKS}pod-index-label", ""),
        sub_group_index_label=annotations.get(f"{_RANKS}sub-group-index-label", ""),
        sub_group_count=None if groups in (None, "0") else positive_integer(entry["annotations"].path, groups or ""),
    )
    return Part("", entry, component.at(path), entry["replicas"].count(), ranks)


def _inferred(wrapped: Field) -> list[Part]:
    """As AppWrapper's operator infers them, since it will report these in the status."""
    spec = wrapped["spec"]
    match wrapped["apiVersion"].text(), wrapped["kind"].text():
        case "v1", "Pod":
            return [Part("", wrapped, wrapped, 1, TopologyRequest())]
        case "apps/v1", "Deployment" | "StatefulSet":
            return [_replicated(spec)]
        case "batch/v1", "Job":
            ranks = TopologyRequest(pod_index_label=COMPLETION_INDEX)
            return [Part("", spec, spec["template"], pods_at_once(spec), ranks)]
        case "jobset.x-k8s.io/v1alpha2", "JobSet":
            return replicated_jobs(wrapped)
        case "kubeflow.org/v1", "PyTorchJob":
            roles = (spec["pytorchReplicaSpecs"][role] for role in ("Master", "Worker"))
            return [_replicated(role, "training.kubeflow.org/replica-index") for role in roles if role.present]
        case "ray.io/v1", "RayCluster" | "RayJob" as kind:
            cluster = spec["rayClusterSpec"] if kind == "RayJob" else spec
            return [_replicated(group) for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"].items())]
    return []


def _replicated(source: Field, index_label: str = "") -> Part:
    ranks = TopologyRequest(pod_index_label=index_label)
    return Part("", source, source["template"], source["replicas"].count(), ranks)


KINDS = (
    shipped(
        "appwrapper",
        AppWrapper,
        checks_topology=False,
        needed_fields=(FieldPath.parse("spec.components[*].podSetInfos"),),
    ),
)
