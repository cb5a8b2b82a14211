"""Why a job waits, and what would admit it. The API is aggregated, so nothing here is stored.

Amounts are quantities. Every text is plain, and may quote what users wrote.
"""

from datetime import datetime
from typing import Literal

from pykueue.api import keys
from pykueue.api.meta import Json, ObjectMeta, Resource, Wire
from pykueue.api.workload import Workload

GROUP = "explain.pykueue.dev"
VERSION = "v1beta1"
PREVIEWS = Resource(GROUP, VERSION, "Explanation", "previews", namespaced=True)
OUTLINES = Resource(GROUP, VERSION, "WorkloadOutline", "workloadoutlines", namespaced=True)

_NOUNS = {
    "workloads": ("workload", "wl", "kwl", "kueueworkload", "kueueworkloads"),
    "localqueues": ("localqueue", "lq", "queue", "queues"),
    "clusterqueues": ("clusterqueue", "cq"),
}

State = Literal[
    "NotQueued", "Waiting", "Starting", "Reserved", "Admitted", "Evicting", "Finished", "Active", "Inactive"
]
"""`Starting`: nothing stands in its way. `Reserved`: it holds quota but may not run yet. The last two are a queue's."""


class Subject(Wire, frozen=True):
    """An object. To ask about one, `kind` may be anything that kubectl takes: `job`, `rayjobs.ray.io`, `lq`."""

    kind: str
    name: str
    namespace: str = ""


class Need(Wire, frozen=True):
    """One resource of one flavor. For a queue, `needed` is what the first in line asks for."""

    resource: str
    needed: str
    free: str
    """What the ClusterQueue could take now, borrowing included."""
    most: str
    """What it could have if nothing else ran."""
    limit: str = ""
    """If too little is free, the limit that binds, in words."""


class FlavorFit(Wire, frozen=True):
    flavor: str
    pod_sets: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    problem: str = ""
    """What rules the flavor out besides quota."""


class Peer(Wire, frozen=True):
    """Another Workload. If the caller may not see it, only the numbers are given."""

    job: Subject | None = None
    """Its job, or the Workload itself if it has none."""
    cluster_queue: str = ""
    priority: int = 0
    usage: dict[str, str] = {}
    """What it holds, of the resources that are short."""

    def title(self, seen_from: str) -> str:
        """The name of this Workload in a text about something in that namespace."""
        if self.job is None:
            return "a job of another namespace"
        elsewhere = f" in {self.job.namespace}" if self.job.namespace != seen_from else ""
        return f"{self.job.kind.lower()}/{self.job.name}{elsewhere}"


class Position(Wire, frozen=True):
    """A Workload's place in its queues. Positions start at 0, as in the visibility API."""

    in_cluster_queue: int
    in_local_queue: int
    waiting: int
    """How many wait in the ClusterQueue in all."""


class Edit(Wire, frozen=True):
    """A change to one object, as a JSON patch."""

    api_version: str
    plural: str
    target: Subject
    patch: tuple[Json, ...]
    subresource: str = ""


class Remedy(Wire, frozen=True):
    """A change that would get a Workload past what blocks it."""

    text: str
    by: Literal["User", "Administrator", "Others"]
    """`Others` are the owners of other jobs."""
    edits: tuple[Edit, ...] = ()
    """Empty where the change is not a patch to an existing object."""


class Eviction(Wire, frozen=True):
    """The last time that a Workload lost its quota."""

    reason: str
    text: str
    time: datetime | None = None
    by: Peer | None = None
    count: int = 1
    """How often it has been evicted, for any reason."""


class Check(Wire, frozen=True):
    name: str
    state: str
    message: str = ""


class UserLimit(Wire, frozen=True):
    """One of the limits that each user has, and how much of it this user takes up."""

    queue: str
    """Such as `LocalQueue main`."""
    limit: Literal["maxRunning", "maxResources", "maxWaiting"]
    used: str
    most: str
    resource: str = ""


class BudgetLeft(Wire, frozen=True):
    """How a Budget stands. Amounts are hours."""

    name: str
    scope: str
    resource: str
    hours: str
    spent: str
    promised: str
    """To the time limits of running jobs."""
    available: str
    """What is neither spent nor promised."""
    when_spent: str
    renews_at: datetime | None = None


class Allowance(Wire, frozen=True):
    """What is left to one user in one LocalQueue."""

    user: str = ""
    limits: tuple[UserLimit, ...] = ()
    budgets: tuple[BudgetLeft, ...] = ()


class Explanation(Wire, frozen=True):
    """How a job or a queue stands, why it waits, and what would help."""

    subject: Subject
    state: State
    reason: str
    """One word for programs."""
    summary: str
    """The one thing that blocks it, or how it stands, in a sentence."""
    workload: str = ""
    local_queue: str = ""
    cluster_queue: str = ""
    priority: int | None = None
    flavors: tuple[FlavorFit, ...] = ()
    position: Position | None = None
    ahead: tuple[Peer, ...] = ()
    """The first few of those before it. For a queue, the first few in line."""
    holders: tuple[Peer, ...] = ()
    """The few that hold most of the quota that it lacks."""
    holder_count: int = 0
    estimated_start: datetime | None = None
    estimate_basis: tuple[str, ...] = ()
    """What the estimated start assumes, or why there is none."""
    remedies: tuple[Remedy, ...] = ()
    """Alternatives, the smallest first."""
    eviction: Eviction | None = None
    checks: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()
    """What else is worth knowing, or limits the answer."""
    user: str = ""
    """The job's submitter."""
    allowance: Allowance | None = None
    """For a LocalQueue, that of the caller. For a job that a Budget holds, just its Budgets."""


def plural_of(kind: str) -> str:
    """The resource of this API under which a kind is explained. All kinds of job share `jobs`."""
    noun = kind.lower().removesuffix(f".{keys.GROUP}")
    return next((plural for plural, others in _NOUNS.items() if noun == plural or noun in others), "jobs")


class WorkloadOutlines(Wire, frozen=True):
    """Workloads without their pod templates and long annotations. A watch can go on from the list's version."""

    metadata: ObjectMeta
    items: list[Workload]
    positions: dict[str, int] | None = None
    """Each pending Workload's position in its LocalQueue, by key, if the caller asked and may know them all."""
