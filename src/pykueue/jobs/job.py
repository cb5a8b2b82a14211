"""What the reconciler needs to know of a job, whatever its kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from pykueue.api import keys
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.resources import POD
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs.fields import Field, FieldPath
from pykueue.jobs.templates import Additions, copy_of


class Outcome(NamedTuple):
    succeeded: bool
    message: str


class Edit(NamedTuple):
    """One write: how `target` should look afterwards. An empty `body` deletes it."""

    target: Untyped
    body: Json
    subresource: str = ""
    resource: Resource | None = None
    """The target's, if it is one of the kind's `children` and not the job itself."""


class Cause(NamedTuple):
    """Why a job is being stopped."""

    reason: str
    message: str
    at: datetime


WORKLOAD_DELETED = "WorkloadDeleted"
MULTIKUEUE = f"{keys.GROUP}/multikueue"
"""The `managedBy` of a job that runs in a worker cluster."""

Related = Callable[[Resource, str], Untyped | None]
"""Looks up, by key, a cached object of a kind that the `JobKind` `reads`."""


class Job(ABC):
    """A read-only view of one version of a user's object, through which the controller queues it.

    A `Job` never writes: starting and stopping return the next `Edit` to make, and are called again on the result until
    nothing is left. So a crash between two writes loses nothing. Malformed data raises `JobError`, as `Field` does; any
    other exception is a bug in the adapter.
    """

    features: Features = DEFAULT_FEATURES
    """Those of the controller, which `JobKind.read` sets."""

    def __init__(self, obj: Untyped, related: Related) -> None:
        self.related = related
        self.object = obj
        self.metadata = obj.metadata
        self.body = obj.body
        self._root = Field(obj.body)

    @property
    def objects(self) -> Sequence[Untyped]:
        """The Kubernetes objects that make up the job."""
        return (self.object,)

    @property
    def queue_name(self) -> str:
        return self.metadata.labels.get(keys.QUEUE_NAME, "")

    @property
    def prebuilt_workload(self) -> str:
        key = keys.PREBUILT_WORKLOAD_NAME
        return self.metadata.annotations.get(key) or self.metadata.labels.get(key, "")

    @property
    def elastic(self) -> bool:
        return self.features.elastic_jobs and is_elastic(self.metadata)

    @abstractmethod
    def pod_sets(self) -> tuple[PodSet, ...]:
        """The pods that the job will run. Raises `JobError`."""

    @property
    def pod_sets_fixed(self) -> bool:
        """Whether the job keeps the pods that it was started with, whatever `pod_sets` returns by now."""
        return False

    @property
    @abstractmethod
    def suspended(self) -> bool: ...

    @property
    def stopping(self) -> bool:
        """Whether a stop of several writes is half done. Such a job is not `suspended` yet."""
        return False

    @property
    @abstractmethod
    def active(self) -> bool:
        """Whether the job has pods that may use resources."""

    @property
    def settling(self) -> bool:
        """Whether its controller has yet to acknowledge its suspension. Until then its templates may be immutable."""
        return False

    @property
    def terminating(self) -> bool:
        """Whether the job is made of pods, and all that run are being deleted."""
        return False

    @property
    @abstractmethod
    def pods_ready(self) -> bool: ...

    @property
    @abstractmethod
    def outcome(self) -> Outcome | None: ...

    def reclaimable_pods(self) -> Mapping[str, int]:
        """The number of pods, by pod set, that the job will never need again."""
        return {}

    @property
    def min_pods(self) -> int | None:
        """The fewest pods to which `shrink` may cut the job, or None if it cannot shrink."""
        return None

    def shrink(self, pods: int | None) -> Sequence[Edit]:
        """The next writes towards having only so many pods or, with None, towards asking for its own size again."""
        return ()

    @property
    def lacks_pods(self) -> bool:
        """Whether the job has lost pods that only someone else can replace."""
        return False

    @property
    def pod_priority_class(self) -> str:
        """A PriorityClass that the kind names outside its pod templates."""
        return ""

    @property
    def on_hold(self) -> str:
        """Why the job cannot run for now and must give up any quota, or ""."""
        return ""

    @property
    def exempt(self) -> bool:
        """Whether the job makes no pods of its own, and so is neither suspended nor queued."""
        return False

    @property
    def outlives_deletion(self) -> bool:
        """Whether the job still needs its quota while it is being deleted."""
        return False

    @property
    def revision(self) -> str:
        """A text that differs for each size of an elastic job. It goes into the name of the slice."""
        return str(self.metadata.generation)

    @abstractmethod
    def suspend(self, body: Json) -> None:
        """Make `body`, a copy of the object that is about to be created and queued, wait for its admission."""

    def templates_in(self, body: Json) -> Sequence[Json]:
        """The pod templates inside `body`, a copy of the object, where an elastic job's gate goes."""
        return ()

    @abstractmethod
    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        """The next writes towards running with these additions to each pod set. Raises `ConflictingAddition`."""

    @abstractmethod
    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        """The next writes towards being suspended, with its templates as in `originals` if those are given."""

    def forewarn(self, cause: Cause) -> Sequence[Edit]:
        """The writes that record on the job why it is being stopped. `stop` is called once none is left."""
        return ()

    def let_go(self) -> Sequence[Edit]:
        """The writes that take our finalizer off the job, now that its end is accounted for."""
        return ()

    def violations(self, old: Job | None) -> Iterator[Violation]:
        """What is wrong with the job by the rules of its own kind. `old` is given for an update."""
        yield from ()

    def trim(self, body: Json) -> None:
        """Take out of `body`, a copy of the object for a worker cluster, what holds only in this cluster."""
        return

    def pass_on(self, remote: Json) -> None:
        """Carry into `remote`, a copy of the job in a worker cluster, the edits that a running job can take."""
        return

    def status_from(self, remote: Untyped, now: datetime) -> Json | None:
        """The job's status, given its remote job in a worker cluster. None leaves the status as it is."""
        return remote.body.get("status") or None

    def idle_status(self) -> Json | None:
        """The job's status once the remote job has stopped or is lost. None if it shows nothing running anyway."""
        return {} if self.active else None

    def draft(self) -> Json:
        """A deep copy of the object, to edit."""
        return copy_of(self.body)


def timestamp(at: datetime) -> str:
    return at.strftime("%Y-%m-%dT%H:%M:%SZ")


def is_dispatched(metadata: ObjectMeta) -> bool:
    """Whether a manager cluster has sent the object here."""
    return keys.MULTIKUEUE_ORIGIN in metadata.labels


def is_elastic(metadata: ObjectMeta) -> bool:
    return metadata.annotations.get(keys.ELASTIC_JOB) == "true"


def is_stopped(metadata: ObjectMeta) -> bool:
    """Whether the job's owner has asked for it to be deactivated."""
    return metadata.annotations.get(keys.STOPPED) == "true"


class ManagedBy(NamedTuple):
    """The field that tells a kind's operator to leave a job alone, and the value by which it names that operator."""

    path: tuple[str, ...] = ("spec", "managedBy")
    operator: str = ""


@dataclass(frozen=True, slots=True)
class JobKind:
    """One kind of job: its resource, the `Job` class that views its objects, and the rules that apply to it."""

    name: str
    """The name in `integrations.frameworks`."""
    resource: Resource
    view: Callable[[Untyped, Related], Job]
    reads: tuple[Resource, ...] = ()
    """Other kinds that its view looks up."""
    takes_prebuilt: bool = True
    can_be_elastic: bool = False
    checks_topology: bool = True
    """Whether the webhook refuses topology annotations that contradict each other."""
    checks_groups: bool = False
    """Whether it also demands that a group of pod sets is one leader and its workers."""
    checks_unqueued: bool = True
    """Whether its own rules and those for pod sets also apply to an object that is in no queue."""
    serving: bool = False
    """Whether the pods are queued in place of the object, which marks its pod templates at every update."""
    managed_by: ManagedBy | None = None
    """The kind's `managedBy` field. Without one, a job that runs in a worker cluster stays suspended in this one."""
    dispatchable: bool = True
    """Whether its objects can be sent to a worker cluster."""
    takes_edits: bool = False
    """Whether `pass_on` can change an object there."""
    features: Features = field(default=DEFAULT_FEATURES, compare=False)
    children: tuple[Resource, ...] = ()
    """The kinds among `reads` that its edits can change."""
    snapshot_suffix: str = ""
    """What follows a job's name in that of a ConfigMap which it owns, and which its view looks up."""
    suspend_field: FieldPath | None = None
    """The field that keeps a job from running. While the CRD lacks it, new jobs are refused."""
    needed_fields: tuple[FieldPath, ...] = ()
    """Other fields that older versions of the CRD lack. Until it has them, jobs wait."""

    def read(self, obj: Untyped, related: Related) -> Job:
        """The view of an object, under the controller's features."""
        job = self.view(obj, related)
        job.features = self.features
        return job

    @property
    def bare_pods(self) -> bool:
        return self.resource == POD
