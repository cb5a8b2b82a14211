"""Kubeflow Trainer's TrainJob. It has no templates of its own, so an admission goes into a runtime patch of ours."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy

from pykueue.api import keys
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import CONFIG_MAP, JOB
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.described.parts import Part
from pykueue.jobs.fields import Field, FieldPath
from pykueue.jobs.kinds import shipped
from pykueue.jobs.kinds.jobset import JobSet
from pykueue.jobs.kinds.training_runtime import PATCHED_JOBS, RUNTIMES, job_set_of, live_runtime, snapshot_in
from pykueue.jobs.templates import Additions

_SNAPSHOT = "-runtime-snapshot"
_MANAGER = f"{keys.GROUP}/manager"


class TrainJob(JobSet):
    """A TrainJob, with the pod sets of the JobSet that Trainer makes of it and its runtime."""

    _CHILDREN = FieldPath.parse("status.jobsStatus[*]")

    @property
    def pod_sets_fixed(self) -> bool:
        """Trainer never changes a running JobSet, also where it keeps no snapshot of the runtime."""
        return not self.suspended and self._snapshot is None

    def suspend(self, body: Json) -> None:
        super().suspend(body)
        _our_patch(Field(body))

    def trim(self, body: Json) -> None:
        Field(body)["spec"]["runtimePatches"].set([patch.value for patch in _their_patches(Field(body))] or None)

    def _job_set(self, job: Field) -> Field:
        """Our own patch is left out, so its templates stay as they were before the admission."""
        if snapshot := self._snapshot:
            return job_set_of(job["spec"], _their_patches(job), snapshot_in(snapshot))
        runtime = live_runtime(job["spec"]["runtimeRef"], self.metadata.namespace, self.related)
        return job_set_of(job["spec"], _their_patches(job), runtime)

    @property
    def _snapshot(self) -> Untyped | None:
        found = self.related(CONFIG_MAP, self.metadata.key + _SNAPSHOT) if self.metadata.uid else None
        return found if found and super()._owns(found) else None

    def _owns(self, child: Untyped) -> bool:
        """Its Jobs belong to the JobSet of the same name."""
        owner = child.metadata.controller
        return owner is not None and (owner.kind, owner.name) == ("JobSet", self.metadata.name)

    def _add(self, draft: Field, additions: Sequence[Additions]) -> None:
        patched = [_patch_for(part, each) for part, each in zip(self._parts(draft), additions, strict=True)]
        _our_patch(draft).at(PATCHED_JOBS).set(patched)

    def _may_resume(self, draft: Field) -> bool:
        """Trainer lets patches change only in a TrainJob that stays suspended."""
        return bool(draft.value == self.body)

    def _restore(self, draft: Field, originals: Sequence[PodSet]) -> None:
        """An annotation stays, because the API server refuses an apply that empties the metadata of a pod template."""
        if self.suspended and not self.active:
            for patch in draft["spec"]["runtimePatches"].items():
                if patch["manager"].value == _MANAGER:
                    for job in patch.at(PATCHED_JOBS).items():
                        job["template"]["spec"]["template"].set({"metadata": {"annotations": {keys.STOPPED: "true"}}})


def _their_patches(job: Field) -> list[Field]:
    return [patch for patch in job["spec"]["runtimePatches"].items() if patch["manager"].value != _MANAGER]


def _our_patch(job: Field) -> Field:
    """Appended, if it is not there yet."""
    patches = job["spec"]["runtimePatches"]
    if not any(patch["manager"].value == _MANAGER for patch in patches.items()):
        patches.set([*(patches.value or ()), {"manager": _MANAGER}])
    return next(patch for patch in patches.items() if patch["manager"].value == _MANAGER)


def _patch_for(part: Part, additions: Additions) -> Json:
    whole, added = deepcopy(part.template.value), Field({})
    templates.add_to(whole, additions)
    templates.add_to(added.value, additions)
    if additions.tolerations:  # a patch replaces this list, where it merges the others
        added["spec"]["tolerations"].set(whole["spec"]["tolerations"])
    return {"name": part.source["name"].text(), "template": {"spec": {"template": added.value}}}


KINDS = (
    shipped(
        "trainjob",
        TrainJob,
        reads=(*RUNTIMES.values(), JOB),
        children=(JOB,),
        snapshot_suffix=_SNAPSHOT,
        needed_fields=(FieldPath.parse("spec.runtimePatches"),),
    ),
)
