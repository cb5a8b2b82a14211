"""The person whom a request is answered for. Handlers get nothing else, so none can show what that person may not."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeVar

from pykueue.api import explanation
from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.queues import LocalQueue
from pykueue.api.usage import USAGE, UsageRecord, UsageRow, UsageTotal
from pykueue.api.workload import Workload
from pykueue.client.explaining import Explainer
from pykueue.client.pulse import Staleness
from pykueue.kube import Client, Forbidden
from pykueue.web.answers import UsageQuestion
from pykueue.web.cache import ClusterCache
from pykueue.web.errors import Unavailable
from pykueue.web.kinds import Node
from pykueue.web.rights import Rights
from pykueue.web.row_index import Order
from pykueue.web.rows import Row, State

T = TypeVar("T", bound=Object)


Review = Callable[[str, Resource, Collection[str]], Awaitable[set[str]]]
"""Of some namespaces, those in which the viewer may use a verb on a resource. With "" among them, it is all."""

_EXPLANATIONS = Resource(explanation.GROUP, explanation.VERSION, "Explanation", "workloads/explanation", True)

_RECORDS = (UsageRecord, UsageTotal)


class Hours(NamedTuple):
    """The usage of the `namespaces` that a viewer may see. `problem` says why it could not be renewed."""

    rows: list[UsageRow]
    namespaces: Collection[str]
    complete: bool
    as_of: datetime | None
    problem: str


class Start(Wire, frozen=True, omit_defaults=False):
    """When a Workload is expected to start. `basis` is what that assumes, or why there is no time."""

    at: datetime | None
    basis: tuple[str, ...]
    as_of: datetime | None


async def _everywhere(_verb: str, _resource: Resource, namespaces: Collection[str]) -> set[str]:
    return {"", *namespaces}


async def _nowhere(_verb: str, _resource: Resource, _namespaces: Collection[str]) -> set[str]:
    return set()


class Visible:
    """The part of the `ClusterCache` that one viewer's rights allow, for the length of one request.

    A refusal never depends on whether the object exists.
    """

    def __init__(self, cache: ClusterCache, rights: Rights, review: Review = _nowhere) -> None:
        self._review = _everywhere if rights.owns_cache else review
        self._cache, self._rights, self._index = cache, rights, cache.index
        self.namespace = cache.namespace
        """The only one that the dashboard watches, or ""."""

    @property
    def stale(self) -> Staleness | None:
        return self._cache.stale

    def has(self, kind: type[Object]) -> bool:
        """Whether the kind has been read."""
        store = self._cache.store(kind)
        return store.synced.is_set() and store.served

    def forbids(self, kind: type[Object]) -> bool:
        """Whether the viewer may not list a kind. Of a namespaced one they simply see what they may."""
        allowed = kind.resource.namespaced or self._rights.may_list(kind.resource)
        return not allowed or (not self.has(kind) and isinstance(self._cache.store(kind).problem, Forbidden))

    def known(self, kind: type[T]) -> Collection[T]:
        """The objects of a kind that have been read so far, for a page that can do without them."""
        every = self._cache.store(kind).values()
        if self._rights.may_list(kind.resource):
            return every
        return [each for each in every if self._rights.may_get(kind.resource, each.metadata.key)]

    def find(self, kind: type[T], key: str) -> T | None:
        return self._cache.store(kind).get(key) if self._rights.may_get(kind.resource, key) else None

    def all(self, kind: type[T]) -> list[T]:
        """The objects of a kind, by key. Like `get`, `rows` and `row`, raises `Unavailable` until they can be had."""
        if not (kind.resource.namespaced or self._rights.may_list(kind.resource)):
            raise Unavailable.forbidden("list", f"{kind.resource.kind}s")
        self._require(kind)
        return sorted(self.known(kind), key=lambda each: each.metadata.key)

    def get(self, kind: type[T], key: str) -> T:
        if not self._rights.may_get(kind.resource, key):
            raise Unavailable.forbidden("see", f"{kind.resource.kind}s", key.rpartition("/")[0])
        self._require(kind)
        if (found := self.find(kind, key)) is None:
            only = self.namespace and kind.resource.namespaced
            where = f" Only the namespace {self.namespace} is shown." if only else ""
            raise Unavailable("NotFound", f"There is no {kind.resource.kind} {key}.{where}")
        return found

    def rows(self, order: Order = "created") -> list[Row]:
        """The rows in ascending order. Do not change the list."""
        self._require(Workload)
        return self._index.in_order(order, None if self._sees_every_row() else self._rights.scopes)

    def jobs(self) -> list[Row]:
        """The rows, after those of the Jobs that have ended and lost their Workload."""
        ended, rights = self._index.ended.values(), self._rights
        return [*(ended if rights.owns_cache else (row for row in ended if row.scope in rights.scopes)), *self.rows()]

    def row(self, key: str) -> Row:
        """The row of a Workload or, for `namespace/kind:name`, the newest of that job."""
        if ":" in key:
            if row := next((each for each in reversed(self.jobs()) if each.job == key), None):
                return row
            self._require_namespace(key.partition("/")[0])
            raise Unavailable("NotFound", f"No queue holds {key.replace(':', '/', 1)}.")
        return self._index.rows[self.get(Workload, key).metadata.key]

    def counts(self) -> Counter[State]:
        return self._sum(self._index.counts)

    def trend(self) -> list[Counter[State]]:
        """The counts of the last minutes, and of now. Only those of Workloads are to be shown."""
        everything = self._rights.may_list(Workload.resource)
        return [*(sample[""] if everything else self._sum(sample) for sample in self._cache.trend), self.counts()]

    def namespaces(self) -> list[str]:
        """Those that have rows."""
        return sorted({each.partition("/")[2] for each in self._mine(self._index.counts)})

    def waiting(self) -> dict[str, int]:
        """How many Workloads wait, by the key of their LocalQueue."""
        return self._of_own_queues(self._index.waiting)

    def blocked(self) -> dict[str, int]:
        """How many of those are in no line."""
        return self._of_own_queues(self._index.blocked)

    def job_name(self, uid: str, seen_from: str) -> str:
        """The name of a Workload's job in a text about something in that namespace, or "" if it is not known."""
        if (named := self._index.named(uid)) is None:
            return ""
        if not self._rights.may_list(Workload.resource, named.namespace):
            return "another job" if named.namespace == seen_from else "a job of another namespace"
        return named.job if named.namespace == seen_from else f"{named.job} in {named.namespace}"

    async def usage(self, query: UsageQuestion) -> Hours:
        """Raises `Unavailable` until it has been read, and if the viewer may see the usage of no namespace."""
        answer = self._cache.usage.get(query)
        if (by_namespace := answer.value) is None:
            why = answer.problem or Unavailable("Loading", "Reading the usage…")
            raise Unavailable(why.reason, why.message)
        known = {*by_namespace, *(each.metadata.namespace for each in self.known(LocalQueue))}
        allowed = await self._review("list", USAGE, known)
        if "" not in allowed and all([await self._review("list", each.resource, ()) for each in _RECORDS]):
            allowed = {"", *known}
        if not allowed:
            raise Unavailable.forbidden("see", "the usage of any namespace that has a queue")
        rows = [row for namespace in sorted(allowed & by_namespace.keys()) for row in by_namespace[namespace]]
        problem = answer.problem.message if answer.problem else ""
        return Hours(rows, allowed, "" in allowed and not self.namespace, answer.as_of, problem)

    async def expected_starts(self, rows: Sequence[Row]) -> dict[str, Start]:
        """By key, as far as they are known yet, and the viewer could ask for the explanations themselves."""
        allowed = await self._review("get", _EXPLANATIONS, {row.summary.namespace for row in rows}) if rows else ()
        starts = {}
        for row in (row for row in rows if row.summary.namespace in allowed):
            answer = self._cache.explanations.get((row.key, row.workload.metadata.uid))
            if (told := answer.value) and answer.as_of and answer.as_of >= row.since:  # or it is of an earlier wait
                starts[row.key] = Start(told.estimated_start, told.estimate_basis, answer.as_of)
        return starts

    def _of_own_queues(self, counts: Counter[str]) -> dict[str, int]:
        may_list = self._rights.may_list
        return {key: count for key, count in counts.items() if may_list(Workload.resource, key.partition("/")[0])}

    def _sees_every_row(self) -> bool:
        return self._rights.owns_cache or self._index.counts.keys() <= self._rights.scopes

    def _mine(self, scopes: Collection[str]) -> Iterable[str]:
        return scopes if self._rights.owns_cache else self._rights.scopes.intersection(scopes)

    def _sum(self, by_scope: dict[str, Counter[State]]) -> Counter[State]:
        total = Counter[State]()
        for each in self._mine(by_scope):
            total.update(by_scope[each])
        return total

    def _require_namespace(self, namespace: str) -> None:
        if not self._rights.may_list(Workload.resource, namespace):
            raise Unavailable.forbidden("see", "Workloads", namespace)

    def _require(self, kind: type[Object]) -> None:
        store, name = self._cache.store(kind), kind.resource.kind
        if kind is Node:
            self._cache.want_nodes()
        if not store.served:
            advice = "Install pykueue there, or choose another cluster with --context. This page will notice."
            raise Unavailable("NotInstalled", f"The API server knows no {name}s. {advice}")
        if store.synced.is_set():
            return
        if isinstance(store.problem, Forbidden):
            raise self._unwatched(kind)
        raise Unavailable.of(store.problem) if store.problem else Unavailable("Loading", f"Reading the {name}s…")

    def _unwatched(self, kind: type[Object]) -> Unavailable:
        names = f"{kind.resource.kind}s"
        if not self._rights.owns_cache:
            return Unavailable("Forbidden", f"The dashboard's own account may not list and watch {names}.")
        if not kind.resource.namespaced:
            return Unavailable.forbidden("list", names)
        advice = "Start the dashboard with -n and a namespace where you may."
        return Unavailable("Forbidden", f"You may not list {names} in {self.namespace or 'all namespaces'}. {advice}")


@dataclass(frozen=True, slots=True)
class Viewer:
    """Who asks. `client` and `explainer` have that person's own credentials, so the API server judges each call."""

    name: str
    cache: Visible
    client: Client
    explainer: Explainer
    signed_in: bool = False
    """Whether there is a session to sign out of."""
