"""RayCluster, RayJob and RayService. KubeRay adds containers and pods of its own, which the Workload must count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from pykueue.api import keys, quantity
from pykueue.api.meta import Json, Untyped
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs.described import DescribedJob
from pykueue.jobs.described.description import Test
from pykueue.jobs.described.parts import Part, checked
from pykueue.jobs.fields import Field, FieldPath
from pykueue.jobs.job import MULTIKUEUE, Edit, Job, Outcome
from pykueue.jobs.kinds import shipped
from pykueue.jobs.templates import Additions, dig

_CONDITIONS = FieldPath.parse("status.conditions[*]")
_REDIS_FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"
_AUTOSCALER = {"cpu": "500m", "memory": "512Mi"}
_REDIS_CLEANUP = {"cpu": "200m", "memory": "256Mi"}


class _Ray(DescribedJob):
    """What the Ray kinds share: the head and worker groups of one cluster spec."""

    _CLUSTER: ClassVar[FieldPath]
    """Where the spec of the Ray cluster is."""

    def _unknown_size(self) -> Iterator[Violation]:
        if self._autoscaling.flag() and not self.elastic:
            fix = f'switch it off, or annotate the object with {keys.ELASTIC_JOB}: "true"'
            yield Violation(self._autoscaling.path, f"would add pods that have no quota; {fix}")

    def pass_on(self, remote: Json) -> None:
        if not self.elastic or self._autoscaling.flag():
            return
        ours, theirs = (job.at(self._CLUSTER)["workerGroupSpecs"].items() for job in (self._root, Field(remote)))
        groups = {group["groupName"].text(): group for group in ours}
        for group in theirs:
            if source := groups.get(group["groupName"].text()):
                for size in ("replicas", "minReplicas", "maxReplicas", "numOfHosts", "suspend"):
                    group[size].set(source[size].value)

    @property
    def _autoscaling(self) -> Field:
        return self._root.at(self._CLUSTER)["enableInTreeAutoscaling"]

    @property
    def _fault_tolerant(self) -> bool:
        options = dig(self.body, *self._CLUSTER.keys, "gcsFaultToleranceOptions")
        return options is not None or self.metadata.annotations.get("ray.io/ft-enabled", "").lower() == "true"

    def _parts(self, job: Field) -> list[Part]:
        head, *workers = super()._parts(job)
        return [head, *(replace(group, count=_pods(group.source)) for group in workers)]

    def _charged(self) -> list[Part]:
        parts = self._parts(Field(self.draft()))
        containers = checked(parts[0].template)["spec"]["containers"]
        if self._fault_tolerant:
            _make_room_for_cleanup(containers[0]["resources"])
        containers.value.extend(self._sidecars())
        return parts

    def _sidecars(self) -> Iterator[Json]:
        if self._autoscaling.flag():
            given = self._root.at(self._CLUSTER)["autoscalerOptions"]["resources"]
            resources = given.mapping() if given.present else {"requests": _AUTOSCALER, "limits": _AUTOSCALER}
            yield {"name": "autoscaler", "resources": resources}


class RayCluster(_Ray):
    """A RayCluster, which never ends."""

    _CLUSTER = FieldPath.parse("spec")

    @property
    def active(self) -> bool:
        """A cluster that is not ready yet has pods too."""
        heads = (each for each in _CONDITIONS.values(self.body) if dig(each, "type") == "HeadPodReady")
        has_head = any(each.get("reason") != "HeadPodNotFound" for each in heads)
        has_pods = super().active or has_head or bool(dig(self.body, "status", "availableWorkerReplicas"))
        return has_pods and not self.metadata.deleting  # from then on, KubeRay leaves the status as it is

    @property
    def outlives_deletion(self) -> bool:
        return _REDIS_FINALIZER in self.metadata.finalizers

    def violations(self, old: Job | None) -> Iterator[Violation]:
        yield from super().violations(old)
        if self._autoscaling.flag() and self._root["spec"]["managedBy"].value == MULTIKUEUE:
            yield Violation(self._autoscaling.path, "does not work across clusters; switch it off")


class _RayOwner(_Ray):
    """A kind that makes a RayCluster. The autoscaler resizes that one, and leaves its owner as it is."""

    _CHILD_NAME: ClassVar[tuple[str, ...]]

    @property
    def revision(self) -> str:
        child = self._child
        return f"{super().revision}_{child.metadata.generation}" if child else super().revision

    @property
    def _child(self) -> Untyped | None:
        name = dig(self.body, *self._CHILD_NAME)
        return self.related(RAY_CLUSTER.resource, f"{self.metadata.namespace}/{name}") if name else None

    def _charged(self) -> list[Part]:
        """KubeRay does not pass a new `replicas` on to a cluster that exists, so lowering it frees nothing."""
        parts = super()._charged()
        if (child := self._child) is None:
            return parts
        groups = Field(child.body)["spec"]["workerGroupSpecs"].items()
        live = {group["groupName"].text().lower(): _pods(group) for group in groups}
        if self.elastic and self._autoscaling.flag():
            return [replace(part, count=live.get(part.name, part.count)) for part in parts]
        return [replace(part, count=max(part.count, live.get(part.name, 0))) for part in parts]


class RayService(_RayOwner):
    """A RayService, which never ends. It has two suspend fields, and is suspended when both are set.

    Only `spec.suspend` stops a running service. The other keeps a new cluster empty, and is the one that Kueue reads.
    """

    _CLUSTER = FieldPath.parse("spec.rayClusterConfig")
    _CHILD_NAME = ("status", "activeServiceStatus", "rayClusterName")
    _CLUSTER_NAMES = Test(field=FieldPath.parse("status[*].rayClusterName"))
    _SUSPENDING = Test(condition="Suspending")

    @property
    def suspended(self) -> bool:
        return super().suspended and not self.stopping

    @property
    def stopping(self) -> bool:
        return super().suspended != (dig(self.body, "spec", "suspend") is True)

    @property
    def active(self) -> bool:
        """A service that is not ready, or is being suspended, still has a cluster."""
        return super().active or self._CLUSTER_NAMES.holds(self.body) or self._SUSPENDING.holds(self.body)

    def _set_suspended(self, draft: Field, suspended: bool) -> None:
        super()._set_suspended(draft, suspended)
        draft["spec"]["suspend"].set(suspended or None)

    @property
    def outlives_deletion(self) -> bool:
        """A last pod then cleans up Redis."""
        return self._fault_tolerant

    def trim(self, body: Json) -> None:
        """Kueue on a worker would never clear `spec.suspend`. Our own webhook there sets it again."""
        Field(body)["spec"]["suspend"].set(None)

    def pass_on(self, remote: Json) -> None:
        super().pass_on(remote)
        if self.features.remote_spec_sync:
            Field(remote)["spec"]["serveConfigV2"].set(self._root["spec"]["serveConfigV2"].value)


class RayJob(_RayOwner):
    """A RayJob: its cluster, and the pod or container that submits its entrypoint."""

    _CLUSTER = FieldPath.parse("spec.rayClusterSpec")
    _CHILD_NAME = ("status", "rayClusterName")
    _RESUMED = None

    @property
    def exempt(self) -> bool:
        """It runs on a cluster that is there already."""
        return bool(dig(self.body, "spec", "clusterSelector")) and dig(self.body, "spec", "rayClusterSpec") is None

    @property
    def on_hold(self) -> str:
        refused = dig(self.body, "status", "jobDeploymentStatus") == "ValidationFailed"
        return "KubeRay has found the RayJob invalid" if refused else ""

    @property
    def outcome(self) -> Outcome | None:
        """Its cluster stays for `ttlSecondsAfterFinished`, and needs the quota until then."""
        if (ended := super().outcome) is None or self._lingering_cluster:
            return None
        return ended._replace(succeeded=dig(self.body, "status", "jobStatus") == "SUCCEEDED")

    @property
    def _lingering_cluster(self) -> Untyped | None:
        child = self._child if super().outcome else None
        if child is None or not self._owns(child) or dig(child.body, "spec", "suspend") is True:
            return None
        return child if _REDIS_FINALIZER in child.metadata.finalizers or not child.metadata.deleting else None

    def templates_in(self, body: Json) -> Sequence[Json]:
        """The gate goes into its RayCluster, as that is created."""
        return ()

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        """KubeRay overlooks `suspend` while an interactive job waits for a submission, and once a job has ended."""
        if (edits := super().stop(originals)) or dig(self.body, "spec", "managedBy") == MULTIKUEUE:
            return edits
        if dig(self.body, "status", "jobDeploymentStatus") == "Waiting":
            body = self.draft()
            body["status"]["jobDeploymentStatus"] = "Suspending"
            return [Edit(self.object, body, "status")]
        if cluster := self._lingering_cluster:
            body = cluster.body | {"spec": cluster.body["spec"] | {"suspend": True}}
            return [Edit(cluster, body, resource=RAY_CLUSTER.resource)]
        return ()

    def violations(self, old: Job | None) -> Iterator[Violation]:
        if self.exempt:
            return
        spec = self._root["spec"]
        if not spec["shutdownAfterJobFinishes"].flag():
            yield Violation("spec.shutdownAfterJobFinishes", "the cluster would outlast its quota; set this to true")
        if spec["clusterSelector"].mapping():
            yield Violation("spec.clusterSelector", "contradicts spec.rayClusterSpec; keep one of them")
        yield from super().violations(old)

    @property
    def _mode(self) -> str:
        return self._root["spec"]["submissionMode"].text() or "K8sJobMode"

    def _parts(self, job: Field) -> list[Part]:
        if not job.at(self._CLUSTER).present:
            raise job.at(self._CLUSTER).error("is missing; add it, or spec.clusterSelector")
        parts = super()._parts(job)
        if self._mode == "K8sJobMode":
            template = job["spec"]["submitterPodTemplate"]
            if not template.present:
                image = parts[0].template["spec"]["containers"][0]["image"].text()
                container = _submitter() | ({"image": image} if image else {})
                template.value = {"spec": {"containers": [container], "restartPolicy": "Never"}}
            parts.append(Part("submitter", template, template, 1, TopologyRequest()))
        return parts

    def _sidecars(self) -> Iterator[Json]:
        yield from super()._sidecars()
        if self._mode == "SidecarMode":
            yield _submitter()

    def _add(self, draft: Field, additions: Sequence[Additions]) -> None:
        if self._mode == "K8sJobMode":  # the default template is spelled out, to have a place for the admission
            draft["spec"]["submitterPodTemplate"].set(self._parts(draft)[-1].template.value)
        super()._add(draft, additions)


def _pods(group: Field) -> int:
    """The pods of a worker group. KubeRay keeps `replicas` within its bounds, and the lower one wins."""
    replicas, least = group["replicas"].count(0), group["minReplicas"].count(0)
    replicas = least if replicas < least else min(replicas, group["maxReplicas"].count(replicas))
    return 0 if group["suspend"].flag() else replicas * max(1, group["numOfHosts"].count())


def _submitter() -> Json:
    resources = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    return {"name": "ray-job-submitter", "resources": resources}


def _make_room_for_cleanup(resources: Field) -> None:
    """The pod that cleans up Redis takes the head's place. A limit stands for a request that is left out."""
    requests = resources["requests"]
    for name, least in _REDIS_CLEANUP.items():
        asked = requests[name] if requests[name].present else resources["limits"][name]
        if not asked.present or quantity.parse(asked.value) < quantity.parse(least):
            requests[name].set(least)


_TRAITS = {"can_be_elastic": True, "checks_groups": True, "takes_edits": True}
RAY_CLUSTER = shipped("raycluster", RayCluster, **_TRAITS)
KINDS = (
    RAY_CLUSTER,
    shipped("rayjob", RayJob, reads=(RAY_CLUSTER.resource,), children=(RAY_CLUSTER.resource,), **_TRAITS),
    shipped(
        "rayservice",
        RayService,
        reads=(RAY_CLUSTER.resource,),
        needed_fields=(FieldPath.parse("spec.suspend"),),
        **_TRAITS,
    ),
)
