"""One simulation, from a setup and jobs to its result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from operator import itemgetter

from pykueue.api import quantity
from pykueue.api.config import ConfigurationError
from pykueue.api.meta import Json
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.validation.common import quoted
from pykueue.api.workload import WorkloadPriorityClass
from pykueue.scheduler import Usage
from pykueue.simulator.cluster import Cluster
from pykueue.simulator.jobs import Job, Trace
from pykueue.simulator.outcomes import Figures, Outcome, by_resource, figures_of
from pykueue.simulator.replay import Progress, Replay
from pykueue.simulator.setup import Setup

_MAX_REASONS = 5
_EARLIEST_DATE = 10**8
"""A trace that begins earlier than this, in 1973, has no dates."""
_UNDATED = "The jobs have no dates, so the calendar starts on 1 January 1970. Give the date of time 0 with --start."


@dataclass(frozen=True, slots=True)
class Result:
    """The figures of one simulation, overall and by queue, user and priority, and the outcome of each job."""

    name: str
    overall: Figures
    cluster_queues: Mapping[str, Figures] = field(repr=False)
    local_queues: Mapping[str, Figures] = field(repr=False)
    users: Mapping[str, Figures] = field(repr=False)
    """Without the jobs that name no user."""
    priorities: Mapping[str, Figures] = field(repr=False)
    """By class or number, the highest first. Jobs that give none are under `(default)`."""
    outcomes: Sequence[Outcome] = field(repr=False)
    """In the order of the jobs."""
    trace: Trace = field(repr=False)
    quota: Mapping[str, float]
    """By resource, of all ClusterQueues and Cohorts together."""
    start: float
    end: float
    notes: Sequence[str]
    """What to know before trusting the figures, besides the trace's own notes."""

    def as_json(self) -> Json:
        return {
            "name": self.name,
            **asdict(self.overall),
            "simulated_seconds": self.end - self.start,
            "dropped_rows": sum(map(len, self.trace.dropped.values())),
            "dropped_lines": {reason: list(lines) for reason, lines in self.trace.dropped.items()},
            "notes": [*self.trace.notes, *self.notes],
            "cluster_queues": {name: asdict(figures) for name, figures in self.cluster_queues.items()},
            "local_queues": {key: asdict(figures) for key, figures in self.local_queues.items()},
            "users": {name: asdict(figures) for name, figures in self.users.items()},
            "priorities": {name: asdict(figures) for name, figures in self.priorities.items()},
        }


def simulate(
    setup: Setup,
    jobs: Iterable[Job],
    *,
    spread: bool = False,
    baseline: Result | None = None,
    progress: Progress = lambda ended: None,
) -> Result:
    """Run the jobs until none can start any more. Raises `ConfigurationError` if a job's queue is ambiguous.

    Jobs that name no queue go to the only LocalQueue. With `spread`, their users are dealt out among all.
    The jobs keep the sizes that they have in a `baseline` of the same jobs, so that the same ones count as big.
    """
    trace = jobs if isinstance(jobs, Trace) else Trace("jobs", list(jobs))
    epoch, start = trace.epoch if setup.has_calendar else 0.0, min((job.submit for job in trace), default=0.0)
    cluster = Cluster(setup, epoch + start)
    notes = [*cluster.calendar_notes(), *([_UNDATED] if setup.has_calendar and epoch + start < _EARLIEST_DATE else [])]
    notes += cluster.budget_notes()
    quotas = {name: cluster.quota_of(name) for name in setup.objects(ClusterQueue)}
    total = _total_quota(setup, cluster)
    targets = {key: queue.spec.cluster_queue for key, queue in setup.objects(LocalQueue).items()}
    classes = setup.objects(WorkloadPriorityClass)
    routes = zip((_classed(job, classes) for job in trace), _route(trace.jobs, setup, spread=spread), strict=True)
    outcomes = [Outcome(job, key, targets.get(key, ""), job.time_limit) for job, key in routes]
    Replay(cluster, outcomes, progress, epoch).run_to_the_end()

    for outcome, before in zip(outcomes, (baseline.outcomes if baseline else outcomes), strict=True):
        outcome.size = before.size or _size(outcome, quotas.get(outcome.cluster_queue, {}))
    end = max((outcome.runs[-1].end for outcome in outcomes if outcome.runs), default=start)

    def figures_by(key_of: Callable[[Outcome], str]) -> dict[str, Figures]:
        groups = defaultdict(list)
        for outcome in (outcome for outcome in outcomes if outcome.cluster_queue in quotas):
            groups[key_of(outcome)].append(outcome)
        return {
            key: figures_of(group, by_resource(quotas[group[0].cluster_queue].items()), end - start)
            for key, group in sorted(groups.items())
        }

    def shares_by(key_of: Callable[[Job], str], order: Callable[[Job], str | int]) -> dict[str, Figures]:
        groups = defaultdict(list)
        for outcome in sorted(outcomes, key=lambda outcome: order(outcome.job)):
            groups[key_of(outcome.job)].append(outcome)
        return {key: figures_of(group, total, end - start) for key, group in groups.items() if key}

    return Result(
        name=setup.name,
        overall=figures_of(outcomes, total, end - start),
        cluster_queues=figures_by(lambda outcome: outcome.cluster_queue),
        local_queues=figures_by(lambda outcome: outcome.local_queue),
        users=shares_by(lambda job: job.user, lambda job: job.user),
        priorities=shares_by(
            lambda job: "(default)" if job.priority is None else str(job.priority),
            lambda job: -(cluster.priority(job) or 0),
        ),
        outcomes=outcomes,
        trace=trace,
        quota=total,
        start=start,
        end=end,
        notes=[*_notes_on_stuck_jobs(trace, outcomes), *setup.notes(), *notes],
    )


def _size(outcome: Outcome, quota: Usage) -> float:
    """The largest share of its ClusterQueue's quota that a job took or, if it never ran, asked for."""
    if outcome.runs:
        return max((amount / quota[pair] for pair, amount in outcome.runs[-1].usage.items() if amount), default=0.0)
    job, most = outcome.job, {pair.resource: amount for pair, amount in sorted(quota.items(), key=itemgetter(1))}
    asked = {name: job.pods * quantity.to_amount(name, quantity.parse(str(n))) for name, n in job.requests.items()}
    return max((amount / most[name] for name, amount in asked.items() if most.get(name)), default=0.0)


def _classed(job: Job, classes: Mapping[str, WorkloadPriorityClass]) -> Job:
    name = _as_name(job.qos)
    return replace(job, priority=name) if job.priority is None and name in classes else job


def _as_name(word: str) -> str:
    """A name from another scheduler, as Kubernetes would have it spelled."""
    return word.lower().replace("_", "-")


def _route(jobs: Sequence[Job], setup: Setup, *, spread: bool) -> list[str]:
    """The key of each job's LocalQueue, which need not exist. Raises `ConfigurationError` rather than guess."""
    keys = sorted(setup.objects(LocalQueue))
    by_name, by_namespace = defaultdict(list), defaultdict(list)
    for key in keys:
        by_name[key.partition("/")[2]].append(key)
        by_namespace[key.partition("/")[0]].append(key)
    unnamed = keys if spread or len(keys) == 1 else by_name["default"]
    dealt: dict[str | int, int] = {}

    def key_of(number: int, job: Job) -> str:
        if job.queue.endswith("/"):  # only the namespace is given
            own = [key for key in keys if key.startswith(job.queue)]
            return own[0] if len(own) == 1 else f"{job.queue}default"
        if job.queue:
            if len(matches := by_name.get(job.queue) or [job.queue]) > 1:
                problem = f"job {quoted(job.name)} names a LocalQueue that several namespaces have"
                raise ConfigurationError(setup.name, f"{problem}; write {' or '.join(matches[:3])}")
            return matches[0]
        for group in map(_as_name, job.groups):
            if len(named := by_name.get(group) or by_namespace.get(group, [])) == 1:
                return named[0]
        if len(unnamed) != 1 and not spread:
            problem = f"job {quoted(job.name)} names no queue, and there are {len(keys)} LocalQueues"
            raise ConfigurationError(setup.name, f"{problem}; name one, or deal the users out among them with --spread")
        return unnamed[dealt.setdefault(job.user or number, len(dealt)) % len(unnamed)]

    return [key_of(number, job) for number, job in enumerate(jobs)]


def _total_quota(setup: Setup, cluster: Cluster) -> dict[str, float]:
    scheduler = cluster.scheduler
    queues = filter(None, map(scheduler.cluster_queue, setup.objects(ClusterQueue)))
    owners = [*(queue.highest for queue in queues), *map(scheduler.cohort, setup.objects(Cohort))]
    return by_resource((pair, limits.nominal) for owner in owners if owner for pair, limits in owner.quotas.items())


def _notes_on_stuck_jobs(trace: Trace, outcomes: Sequence[Outcome]) -> Iterator[str]:
    stuck = defaultdict(list)
    for number, outcome in enumerate(outcomes):
        if outcome.state == "Stuck":
            stuck[outcome.reason].append(number)
    for reason, numbers in list(stuck.items())[:_MAX_REASONS]:
        others = f" and {len(numbers) - 1:,} more are" if numbers[1:] else " is"
        yield f"Job {trace.describe(numbers[0])}{others} stuck, and left out of the waits. {reason}."
    if rest := list(stuck.values())[_MAX_REASONS:]:
        yield f"Stuck for other reasons: {sum(map(len, rest)):,}."
