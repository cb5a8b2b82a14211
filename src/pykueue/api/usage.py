"""UsageRecord and UsageTotal, in which the controller keeps who used what, and the rows that are read from them.

An amount is in *units*: cores, GiB for whatever is measured in bytes, and whole devices for the rest.
"""

from datetime import date, datetime, timedelta
from typing import Annotated, ClassVar, Literal, TypedDict

from pykueue.api import explanation
from pykueue.api.fields import AGE, Column, Doc, Int64, Listing, always
from pykueue.api.keys import OUR_GROUP
from pykueue.api.meta import Object, Resource, Wire

VERSION = "v1beta1"
USAGE = Resource(explanation.GROUP, explanation.VERSION, "UsageReport", "usage", namespaced=True)
RUNS = Resource(explanation.GROUP, explanation.VERSION, "HistoryPage", "runs", namespaced=True)
"""With `USAGE`, what the controller serves to those who may see only some namespaces. Both take a `query` as JSON."""
MAX_PAGE = 5000

Outcome = Literal["Running", "Succeeded", "Failed", "Deleted", "Evicted", "Stopped", "TimedOut", "Resized"]
"""`Stopped`: deactivated or put on hold. `Resized`: an elastic job went on, larger, in a new run."""

When = str | datetime | date | timedelta
"""A time: text such as `30d`, `last-month` or `2026-03`, the start of a date, or so long ago."""

_Packed = Annotated[str, Doc("JSON, compressed with zlib, in base64. Read it with `pykueue usage` or the SDK.")]


class UsageRecordSpec(Wire, frozen=True):
    """Written by the controller."""

    number: Annotated[Int64, Doc("Its place among the UsageRecords. Of two entries for a run, the later holds.")] = 0
    written_at: Annotated[Int64, Doc("When it was last written, in seconds since 1970.")] = 0
    complete_before: Annotated[Int64, Doc("Every run that began before this time has been recorded.")] = 0
    runs: Annotated[Int64, Doc("How many runs it holds.")] = 0
    data: _Packed = ""


class UsageRecord(Object, frozen=True):
    """A batch of recent runs. The oldest batches are added to the UsageTotals, and deleted."""

    resource: ClassVar[Resource] = Resource(OUR_GROUP, VERSION, "UsageRecord", "usagerecords", False)
    listing: ClassVar[Listing] = Listing((), (Column("Runs", ".spec.runs", "integer"), AGE))
    spec: UsageRecordSpec = UsageRecordSpec()


class UsageTotalSpec(Wire, frozen=True):
    """Written by the controller."""

    through: Annotated[Int64, Doc("The number of the last UsageRecord that was added to it.")] = 0
    data: _Packed = ""


class UsageTotal(Object, frozen=True):
    """The hours of the day or month in its name, in UTC, by namespace, queue, user, flavor and label."""

    resource: ClassVar[Resource] = Resource(OUR_GROUP, VERSION, "UsageTotal", "usagetotals", False)
    listing: ClassVar[Listing] = Listing((), (AGE,))
    spec: UsageTotalSpec = UsageTotalSpec()


class UsageRow(Wire, frozen=True):
    """The hours of one resource in one group. Of the fields that name the group, those not asked for are None."""

    month: str | None = None
    day: str | None = None
    namespace: str | None = None
    queue: str | None = None  # a LocalQueue's name
    cluster_queue: str | None = None
    user: str | None = None
    flavor: str | None = None
    labels: dict[str, str] | None = None
    resource: str = always("")
    hours: float = always(0.0)
    lost_hours: float = always(0.0)  # the part of `hours` that was in runs which ended by eviction
    cost: float | None = None  # None if no part of it has a price


class RunSummary(Wire, frozen=True, omit_defaults=False):
    """One run of a job: from its admission until it gave its quota back. A job that was evicted has several."""

    namespace: str
    name: str
    kind: str
    uid: str  # the job's
    workload: str
    user: str
    queue: str
    cluster_queue: str
    flavors: tuple[str, ...]
    resources: dict[str, float]  # the most that it held, in units
    hours: dict[str, float]
    pods: int
    priority: int
    time_limit: int | None
    labels: dict[str, str]
    submitted: datetime
    start: datetime
    end: datetime | None
    seconds: int
    lost_seconds: int
    outcome: Outcome
    reason: str


class Filters(TypedDict, total=False):
    """The arguments by which `usage` and `history` select runs."""

    since: When | None
    until: When | None
    time_zone: str
    user: str
    queue: str
    cluster_queue: str
    all_namespaces: bool


class Selection(Wire, frozen=True):
    """The runs that a question is about. An empty field selects all. Times are in seconds since 1970."""

    since: float = 0
    until: float | None = None
    namespace: str = ""
    local_queue: str = ""
    cluster_queue: str = ""
    user: str = ""

    @property
    def where(self) -> dict[str, str]:
        """The value that each field of a run must have."""
        names = "namespace", "local_queue", "cluster_queue", "user"
        return {name: value for name in names if (value := getattr(self, name))}


class UsageQuery(Selection, frozen=True):
    by: tuple[str, ...] = ()
    resource: str = ""
    time_zone: str = "UTC"
    prices: dict[str, dict[str, float]] = {}  # by flavor and resource, before those on the flavors


class UsageReport(Wire, frozen=True):
    items: list[UsageRow] = []
    notes: list[str] = []


class HistoryQuery(Selection, frozen=True):
    name: str = ""
    outcome: str = ""
    limit: int = MAX_PAGE
    after: tuple[int, str] | None = None  # the `next` of the page before

    @property
    def where(self) -> dict[str, str]:
        return super().where | {name: value for name in ("name", "outcome") if (value := getattr(self, name))}


class HistoryPage(Wire, frozen=True):
    """Runs that have ended, the latest first."""

    items: list[RunSummary] = []
    next: tuple[int, str] | None = None
    notes: list[str] = []
