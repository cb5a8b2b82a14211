"""The part of a webhook that binds the names in a job's dependencies to the jobs that have them now."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from pykueue.api import dependencies
from pykueue.api.arrays import JobArray
from pykueue.api.dependencies import MAX_PREDECESSORS, Predecessor
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.resources import JOB
from pykueue.controller.endings import REMEMBERED, Endings, type_of
from pykueue.jobs import JobError
from pykueue.kube import Client

FIXED = "cannot change on this job; create it anew"
_JOB, _ARRAY = (f"{type_of(each)}/" for each in (JOB, JobArray.resource))
_SHORT_NAMES = {"po": "pod", **dict.fromkeys(JobArray.listing.short_names, JobArray.resource.kind.lower())}


@dataclass(frozen=True, slots=True)
class Binder:
    """Notes a job's predecessors on it. Its methods raise `JobError` for what must be refused.

    Jobs are read from the API server: the cache may lack one that the same `kubectl apply` has just made, or still
    hold an earlier one of its name.
    """

    client: Client
    endings: Endings

    async def bind(self, body: Json, resource: Resource, meta: ObjectMeta, old: ObjectMeta | None, frozen: str) -> None:
        """Note the predecessors in `body`. `frozen` is why the job cannot be given a new one, or ""."""
        noted = dependencies.predecessors(old.annotations) if old else []
        if old is None or is_edited(meta, old):
            standing = _by_spelling([each for each in noted if not each.can_never_be_met])
            named = self._named(meta)
            if new := [each for each in named if each not in standing]:
                if frozen:
                    raise _error(new[0][0], frozen)
                own = f"{type_of(resource)}/{meta.name}"
                found = await asyncio.gather(*(self._find(meta, own, *each) for each in new))
                standing |= zip(new, found, strict=True)
                for each in found if old else ():  # nothing can wait for a job that is only being created
                    await self._refuse_cycle(meta, own, each)
            noted = [standing[each] for each in named]
        dependencies.note(body, noted)

    def require_bound(self, meta: ObjectMeta, old: ObjectMeta) -> None:
        """Refuse an edit of the dependencies that no mutating webhook has seen, as with a pod."""
        noted = dependencies.predecessors(meta.annotations)
        if is_edited(meta, old) and list(map(_by_spelling(noted).get, self._named(meta))) != noted:
            refuse(meta, old, FIXED)

    def _named(self, meta: ObjectMeta) -> list[tuple[str, str]]:
        """Each annotation with each job in it, as kubectl prints that."""
        named: dict[tuple[str, str], None] = {}
        for key in dependencies.RULES:
            try:
                references = dependencies.parse_references(text) if (text := meta.annotations.get(key)) else []
            except ValueError as error:
                raise _error(key, str(error)) from None
            named |= dict.fromkeys((key, f"{type_of(self._resource(key, kind))}/{name}") for kind, name in references)
            if len(named) > MAX_PREDECESSORS:
                raise _error(key, f"a job can wait for at most {MAX_PREDECESSORS} others; wait for an array instead")
        return list(named)

    def _resource(self, key: str, typed: str) -> Resource:
        noun, _, group = typed.partition(".")
        for each in self.endings.stores:
            if _SHORT_NAMES.get(noun, noun) in (each.kind.lower(), each.plural) and group in ("", each.group):
                return each
        kinds = ", ".join(each.kind.lower() for each in self.endings.stores)
        raise _error(key, f"{typed} is no kind of job that is queued here and comes to an end; use one of {kinds}")

    async def _read(self, namespace: str, key: str, job: str) -> tuple[Resource, Untyped | None]:
        kind, _, name = job.partition("/")
        found = await self.client.find(resource := self._resource(key, kind), f"{namespace}/{name}")
        return resource, Untyped.of(found) if found else None

    async def _find(self, successor: ObjectMeta, own: str, key: str, job: str) -> Predecessor:
        if job == own:
            raise _error(key, f"{job} would wait for itself, which is a cycle; name another job")
        meanings = [job, *([job.replace(_JOB, _ARRAY, 1)] if job.startswith(_JOB) else [])]
        for each in meanings:
            resource, found = await self._read(successor.namespace, key, each)
            if found is not None:
                return Predecessor(key, each, found.metadata.uid, self.endings.of(resource, found))
        for each in meanings:
            if deleted := await self.endings.recall(successor.namespace, each):
                return Predecessor(key, *deleted)
        unknown = f"there is no {job} in namespace {successor.namespace}, nor among its last {REMEMBERED} deleted jobs"
        raise _error(key, f"{unknown}; check the name, or submit that job first")

    async def _refuse_cycle(self, successor: ObjectMeta, own: str, first: Predecessor) -> None:
        """An array waits for its points, so a cycle can also close at the job's owner."""
        closing = {successor.uid, *(each.uid for each in successor.owner_references)}
        paths, seen = [[first]], {first.uid}
        while paths:
            *_, last = path = paths.pop()
            if last.uid in closing:
                chain = " waits for ".join([own, *(each.job for each in path)])
                raise _error(first.key, f"that would be a cycle: {chain}; remove one of these dependencies")
            _, found = await self._read(successor.namespace, last.key, last.job)
            if found is not None and found.metadata.uid == last.uid:
                for each in dependencies.predecessors(found.metadata.annotations):
                    if not each.is_met and each.uid not in seen:
                        seen.add(each.uid)
                        paths.append([*path, each])


def _by_spelling(noted: Sequence[Predecessor]) -> dict[tuple[str, str], Predecessor]:
    """Predecessors by their annotation and name. An array answers to `job/NAME` too, where no Job does."""
    return {(each.key, each.job.replace(_ARRAY, _JOB, 1)): each for each in noted} | {
        (each.key, each.job): each for each in noted
    }


def is_edited(meta: ObjectMeta, old: ObjectMeta) -> bool:
    return any(meta.annotations.get(key) != old.annotations.get(key) for key in dependencies.RULES)


def refuse(meta: ObjectMeta, old: ObjectMeta | None, problem: str) -> None:
    """Raise `JobError` if a job that cannot have dependencies, or cannot change them, does."""
    for key in dependencies.RULES:
        if (meta.annotations.get(key) or "") != ((old and old.annotations.get(key)) or ""):
            raise _error(key, problem)


def _error(key: str, problem: str) -> JobError:
    return JobError(problem, field=f"metadata.annotations[{key}]")
