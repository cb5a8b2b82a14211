"""The `Job` that follows a description."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import ClassVar

from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import JOB
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.children import replace_admission
from pykueue.jobs.described.description import Description
from pykueue.jobs.described.parts import Part, parts_of, pod_sets_of
from pykueue.jobs.fields import Field, JobError
from pykueue.jobs.job import Edit, Job, Outcome, Related
from pykueue.jobs.templates import Additions, ConflictingAddition


class DescribedJob(Job):
    """A `Job` whose fields are found through a JobKind document. A subclass overrides what that cannot say.

    The pods that a job asks for are read strictly. Its suspend field and status are read leniently and never raise, so
    that a malformed job can still be stopped, and its quota freed.
    """

    _RESUMED: ClassVar[bool | None] = False
    """What starting leaves in the suspend field. None removes it."""

    def __init__(self, description: Description, obj: Untyped, related: Related) -> None:
        super().__init__(obj, related)
        self._description = description

    def pod_sets(self) -> tuple[PodSet, ...]:
        for refusal in self._unknown_size() if self.suspended else ():
            raise JobError(refusal.message, field=refusal.path)
        if not (parts := self._charged()):
            places = " or ".join(str(rule.at) for rule in self._description.pod_sets)
            raise JobError("is missing, so the job has no pods; add it", field=places)
        return pod_sets_of(parts)

    @property
    def suspended(self) -> bool:
        return any(value is True for value in self._description.suspend.values(self.body))

    @property
    def active(self) -> bool:
        return self._description.active.holds(self.body)

    @property
    def pods_ready(self) -> bool:
        return (self._description.ready or self._description.active).holds(self.body)

    @property
    def outcome(self) -> Outcome | None:
        description = self._description
        for succeeded, test in ((True, description.succeeded), (False, description.failed)):
            if test is not None and test.holds(self.body):
                said = description.message.values(self.body) if description.message else []
                said.append(templates.dig(test.true_condition(self.body), "message"))
                return Outcome(succeeded, next((text for text in said if isinstance(text, str)), ""))
        return None

    @property
    def pod_priority_class(self) -> str:
        path = self._description.priority_class
        return self._root.at(path).text() if path else ""

    def suspend(self, body: Json) -> None:
        self._set_suspended(Field(body), True)

    def templates_in(self, body: Json) -> Sequence[Json]:
        self.pod_sets()
        return [part.template.value for part in self._parts(Field(body))]

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        if not self.suspended:
            return ()
        if (wanted := len(self.pod_sets())) != len(additions):
            raise ConflictingAddition(f"the job has {wanted} pod sets, but the admission has {len(additions)}")
        if edits := self._update_kept_jobs(additions):
            return edits
        draft = Field(self.draft())
        self._add(draft, additions)
        if self._may_resume(draft):
            self._set_suspended(draft, False)
        return [Edit(self.object, draft.value)]

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        draft = Field(self.draft())
        self._set_suspended(draft, True)
        with suppress(JobError):  # templates that have become unreadable must not keep it running
            self._restore(draft, originals)
        return () if self.suspended and draft.value == self.body else [Edit(self.object, draft.value)]

    def violations(self, old: Job | None) -> Iterator[Violation]:
        yield from () if self.suspended else self._unknown_size()

    def trim(self, body: Json) -> None:
        for path in self._description.dispatch.omit:
            templates.put(body, path.keys, None)

    def _parts(self, job: Field) -> list[Part]:
        """The pod sets as `job`, this object or a draft of it, holds them."""
        ranks = TopologyRequest(pod_index_label=self._description.pod_index_label)
        return list(parts_of(job, self._description.pod_sets, ranks))

    def _charged(self) -> list[Part]:
        """The pod sets as they will run, with anything that the kind's operator adds to them."""
        return self._parts(self._root)

    def _unknown_size(self) -> Iterator[Violation]:
        """The settings that would let the job make pods beyond its pod sets.

        A waiting job with one has no pod sets, whoever set it and when. For a running job, it is an edit to refuse.
        """
        yield from ()

    def _set_suspended(self, draft: Field, suspended: bool) -> None:
        draft.at(self._description.suspend).set(suspended or self._RESUMED)

    def _kept_jobs(self, part: Part) -> Iterable[str]:
        """The names of the batch Jobs of a pod set that the operator suspends, where it would delete pods."""
        return ()

    def _update_kept_jobs(self, additions: Sequence[Additions]) -> list[Edit]:
        edits: list[Edit] = []
        for part, each in zip(self._charged(), additions, strict=True):
            for name in self._kept_jobs(part):
                child = self.related(JOB, f"{self.metadata.namespace}/{name}")
                if child is None or not self._owns(child):
                    break
                template = templates.copy_of(part.template.value)
                templates.add_to(template, each)
                edits += replace_admission(child, template)
        return edits

    def _owns(self, child: Untyped) -> bool:
        return (owner := child.metadata.controller) is not None and owner.uid == self.metadata.uid

    def _add(self, draft: Field, additions: Sequence[Additions]) -> None:
        for part, each in zip(self._parts(draft), additions, strict=True):
            templates.add_to(part.template.value, each)

    def _may_resume(self, draft: Field) -> bool:
        """Whether the write that adds the admission can also clear the suspend field."""
        return True

    def _restore(self, draft: Field, originals: Sequence[PodSet]) -> None:
        parts, named = self._parts(draft) if originals else [], {each.name: each for each in originals}
        if len(parts) == len(originals) and not any(part.name in named for part in parts):
            named = {part.name: each for part, each in zip(parts, originals, strict=True)}  # a prebuilt Workload's
        for part in parts:
            if part.name in named:
                restore(part.template, named[part.name].template)


def restore(template: Field, original: Json) -> None:
    """Take an admission out of a template, along with the `metadata` that only the admission had needed."""
    templates.check_placement(template.required())
    had_metadata = bool(template["metadata"].value)
    templates.restore(template.value, original)
    if had_metadata and not template["metadata"].value:
        template["metadata"].set(None)
