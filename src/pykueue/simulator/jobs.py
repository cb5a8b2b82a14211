"""What is submitted in a simulation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from pykueue.api import quantity
from pykueue.api.validation.common import quoted

MAX_SECONDS = 10**10
_MAX_INT32 = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Job:
    """One job to simulate, with times in seconds. Raises ValueError, naming the field, if it could not exist."""

    name: str
    submit: float
    duration: float
    """How long it takes if it is left alone."""
    requests: Mapping[str, int | float | str]
    """Of each pod, as Kubernetes quantities."""
    _: KW_ONLY
    pods: int = 1
    min_pods: int | None = None
    """The fewest that it will start with. Its duration stays the same."""
    min_parallelism: int | None = None
    """If set, it is elastic, and preemption may leave it so few pods. With fewer it takes longer in proportion."""
    queue: str = ""
    """A LocalQueue, as `name` or `namespace/name`."""
    user: str = ""
    priority: int | str | None = None
    """A number, or the name of a WorkloadPriorityClass or PriorityClass."""
    time_limit: int | None = None
    """Over all its runs, as on a cluster."""
    checkpoint: float | None = None
    """How often it saves its progress. Without that, an eviction sends it back to the start."""
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: Sequence[str] = ()
    """The keys of the taints that it tolerates."""
    required_topology: str = ""
    preferred_topology: str = ""
    groups: Sequence[str] = ()
    """Its account, partition or virtual cluster. Without a `queue`, it goes to a LocalQueue or namespace so named."""
    qos: str = ""
    """Without a `priority`, it gets the WorkloadPriorityClass of this name, if there is one."""

    def __post_init__(self) -> None:
        _check("submit", self.submit, 0, MAX_SECONDS)
        _check("duration", self.duration, 0, MAX_SECONDS)
        _check("pods", self.pods, 1, _MAX_INT32)
        _check("min_pods", self.min_pods, 1, self.pods)
        _check("min_parallelism", self.min_parallelism, 1, self.pods)
        if self.min_pods and self.min_parallelism:
            raise ValueError("min_parallelism: an elastic job cannot have min_pods; keep one of them")
        _check("time_limit", self.time_limit, 1, _MAX_INT32)
        _check("checkpoint", self.checkpoint, 1, MAX_SECONDS)
        if isinstance(self.priority, int):
            _check("priority", self.priority, -_MAX_INT32 - 1, _MAX_INT32)
        if self.required_topology and self.preferred_topology:
            raise ValueError("preferred_topology: contradicts required_topology; keep one of them")
        for resource, amount in self.requests.items():
            try:
                negative = quantity.parse(str(amount)) < 0
            except quantity.QuantityError as error:
                raise ValueError(f"{resource}: {error}") from None
            if negative:
                raise ValueError(f"{resource}: {quoted(str(amount))} is negative; use 0 or more")


@dataclass(frozen=True, slots=True)
class Trace:
    """Jobs, and what became of the rows that did not make one."""

    name: str
    jobs: Sequence[Job]
    lines: Sequence[int] = ()
    """The line of each job, if they came from a file."""
    dropped: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The numbers of the lines, by reason."""
    notes: Sequence[str] = ()
    epoch: float = 0.0
    """The date, in seconds since 1970, from which the jobs' times count."""

    def describe(self, number: int) -> str:
        return quoted(self.jobs[number].name) + (f" (line {self.lines[number]})" if self.lines else "")

    def __iter__(self) -> Iterator[Job]:
        return iter(self.jobs)

    def __len__(self) -> int:
        return len(self.jobs)


def _check(name: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise ValueError(f"{name}: is out of range; use {least:,} to {most:,}")
