"""A trace's jobs arriving, running and ending on the virtual clock."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.policies import GentlePreemption
from pykueue.queueing.messages import why_waiting
from pykueue.scheduler import (
    Decision,
    Displace,
    Elastic,
    PastRun,
    Pending,
    Preempt,
    Reserve,
    Reserved,
    Shrink,
    VirtualCluster,
    Wait,
)
from pykueue.simulator.cluster import Cluster
from pykueue.simulator.outcomes import Outcome, Run

Progress = Callable[[int], None]
"""A callback that is given the number of jobs that have ended so far."""

_SLICE = "+"
"""Ends the key of the slice with which a shrunk job grows back."""
_MOST_FUTILE_RUNS = 10
_BLOCKED = "It waits behind a job that can never start"


class Replay(VirtualCluster):
    """A virtual cluster that submits each job at its time, runs it for its duration, and fills in its `Outcome`.

    A job's key and UID in the scheduler are its position among the outcomes, so ties go in the order of the file.
    """

    def __init__(self, cluster: Cluster, outcomes: Sequence[Outcome], progress: Progress, epoch: float = 0.0) -> None:
        """The clock is `epoch` ahead of the jobs' own times."""
        super().__init__(cluster.scheduler, 0.0)
        self._cluster, self._outcomes, self._progress = cluster, outcomes, progress
        self._arrivals = deque(sorted((epoch + outcome.job.submit, number) for number, outcome in enumerate(outcomes)))
        self._reservations = deque(cluster.withhold_reservations())
        self._waits: dict[str, Wait] = {}
        self._shrunk: dict[str, Reserved] = {}
        """The elastic jobs that have a slice waiting."""
        self._checkpointing: dict[str, Outcome] = {}
        """The running jobs whose checkpoints count for the order of victims."""
        self._of_user: defaultdict[str, set[str]] = defaultdict(set)
        """The jobs that wait or run."""
        self._put_off = -1
        self._sample_at = 0.0
        self._ended, self._epoch = 0, epoch

    def run_to_the_end(self) -> None:
        deque(self.run(), maxlen=0)
        self._explain_the_stuck()
        for run in (run for outcome in self._outcomes for run in outcome.runs) if self._epoch else ():
            run.start, run.end = run.start - self._epoch, run.end - self._epoch

    @property
    def next_event(self) -> float:
        made = self._reservations[0].created if self._reservations and self.submitted else math.inf
        return min(self._arrivals[0][0] if self._arrivals else math.inf, made, super().next_event)

    @property
    def expects_workloads(self) -> bool:
        return bool(self._arrivals) or super().expects_workloads

    def advance(self, to: float) -> None:
        """Stop early if a usage sample is due, and submit the jobs that arrive."""
        if (decay := self.scheduler.policy.usage_decay) and self._sample_at <= to:
            # With nobody there, one sample at the end of the gap gives what all those within it would.
            to = self._sample_at if self.submitted else to - (to - self._sample_at) % decay.interval
            self._cluster.sample_usage(to)
            self._sample_at = to + decay.interval
        super().advance(to)
        self._report_checkpoints()
        while self._reservations and self._reservations[0].created <= to:
            made = self._reservations.popleft()
            self.scheduler.set_reservation(made.metadata.name, made.spec, made.created)
        while self._arrivals and self._arrivals[0][0] <= to:
            number = self._arrivals[0][1]
            outcome, key = self._outcomes[number], f"{number:09}"
            record, outcome.reason = self._cluster.convert(outcome.job, outcome.local_queue)
            if record is not None:
                record = replace(record, time_limit=outcome.time_limit, user=outcome.job.user)
                if (refusal := self._refusal(record)) and self._put_off != number:
                    self._put_off = number  # as in the webhook, those that can start do so first
                    break
                outcome.reason = refusal or outcome.reason
                if not refusal:
                    self.submit(replace(record, key=key, uid=key, queued_at=to, submitted_at=to))
                    self._of_user[record.user].add(key)
            self._arrivals.popleft()
        self._progress(self._ended)

    def _refusal(self, record: Pending) -> str:
        """Why a job is refused for the number that its user has waiting, or ""."""
        for limit in self._cluster.waiting_limits(record):
            waiting = (each for each in map(self.scheduler.get, self._of_user[record.user]) if type(each) is Pending)
            if sum(limit.name in (each.local_queue, each.cluster_queue) for each in waiting) >= limit.most:
                return f"It was refused: {limit.refusal(record.user)}"
        return ""

    def carry_out(self, decision: Decision) -> None:
        key = decision.key.removesuffix(_SLICE)
        outcome, record = self._outcomes[int(key)], self.scheduler.get(decision.key)
        if isinstance(decision, Wait) and key == decision.key:
            self._waits[key] = decision
        elif isinstance(decision, Reserve) and isinstance(record, Reserved):
            outcome.time_limit = outcome.time_limit or decision.default_time_limit
            pods, least = decision.grants[0].pods, outcome.job.min_parallelism
            if key != decision.key:
                record = replace(self._shrunk.pop(key), usage=record.usage, notice_until=record.notice_until)
            self._begin_run(
                replace(record, elastic=Elastic(pods, least)) if least and not record.placed else record, pods
            )
            if key != decision.key:
                self.scheduler.remove(decision.key, self.now)  # the job goes on under its own key
        elif isinstance(decision, Shrink) and isinstance(record, Reserved):
            self._shrink(record.shrunk(decision.pods), decision.pods)
        elif isinstance(decision, Preempt | Displace):
            self._drop_slice(key)
            run = outcome.runs[-1]
            run.end = self.now
            run.eviction = str(decision.reason)
            outcome.state = "Stuck"
            run.lost_seconds = self._unsaved(outcome)
            self.requeue(self._as_queued(key))
            if _is_futile(outcome):
                outcome.reason = "It does not reach its end or a checkpoint before a Budget evicts it"
                super().finish(key)

    def _begin_run(self, record: Reserved, pods: int) -> None:
        """Run a job with so many pods from now on."""
        outcome = self._outcomes[int(record.key)]
        if outcome.runs:
            outcome.runs[-1].end = min(outcome.runs[-1].end, self.now)
        job, allowed = outcome.job, (outcome.time_limit or math.inf) - outcome.ran
        needed = (job.duration + outcome.lost - outcome.worked) * (job.pods / pods if job.min_parallelism else 1)
        outcome.runs.append(Run(self.now, self.now + min(needed, allowed), pods, record.usage))
        outcome.state = "TimedOut" if needed > allowed else "Finished"
        self.start(record, outcome.runs[-1].end)
        if job.checkpoint and self._rules(record).victim_order == "LeastWorkLost":
            self._checkpointing[record.key] = outcome

    def _shrink(self, record: Reserved, pods: int) -> None:
        """Cut a job, and queue a slice for the pods that it has lost."""
        self._drop_slice(record.key)
        self._begin_run(record, pods)
        self._shrunk[record.key], waiting = record, self._as_queued(record.key)
        (pod_set,), flavors = waiting.shape.pod_sets, tuple(pair.flavor for pair in record.usage)
        shape = replace(waiting.shape, pod_sets=(replace(pod_set, flavors=flavors),), replaces=record.key, regrows=True)
        key = record.key + _SLICE
        self.scheduler.put(
            replace(waiting, key=key, uid=key, queued_at=self.now, shape=shape, preempted=True), self.now
        )

    def _drop_slice(self, key: str) -> None:
        if self._shrunk.pop(key, None):
            self.scheduler.remove(key + _SLICE, self.now)

    def _as_queued(self, key: str) -> Pending:
        outcome = self._outcomes[int(key)]
        return replace(
            self.submitted[key], time_limit=outcome.time_limit, ran_for=int(outcome.ran - self._ahead(outcome))
        )

    def _ahead(self, outcome: Outcome) -> float:
        """The seconds of a job's present run that are still to come."""
        return outcome.runs[-1].end - self.now

    def _unsaved(self, outcome: Outcome) -> float:
        """The seconds of a running job's duration that it has covered since its last checkpoint."""
        job, run = outcome.job, outcome.runs[-1]
        covered = self.now - run.start
        if job.min_parallelism:
            covered = outcome.worked - self._ahead(outcome) * run.pods / job.pods - outcome.lost
        return covered % (job.checkpoint or math.inf)

    def _report_checkpoints(self) -> None:
        for key, outcome in list(self._checkpointing.items()):
            if not isinstance(record := self.scheduler.get(key), Reserved):
                del self._checkpointing[key]
            elif (saved_at := self.now - self._unsaved(outcome)) != record.checkpointed_at:
                self.scheduler.put(replace(record, checkpointed_at=saved_at), self.now)

    def _rules(self, workload: Reserved) -> GentlePreemption:
        return self.scheduler.hierarchy.queues[workload.cluster_queue].policy.preemption

    def as_started(self, workload: Reserved) -> Reserved:
        """Only a few rules read whether a job has started, so without them that update is skipped."""
        policy = self.scheduler.policy
        is_read = policy.usage_decay or policy.block_admission or self._rules(workload).notice_seconds
        is_booked = self._reservations or self.scheduler.hierarchy.reservations or self.scheduler.budgets
        return super().as_started(workload) if is_read or is_booked else workload

    def finish(self, key: str) -> None:
        outcome, record = self._outcomes[int(key)], self.submitted[key]
        run = PastRun(self.now, key, outcome.ran, outcome.time_limit or math.inf)
        self.scheduler.note_run(record.cluster_queue, record.user or record.local_queue, run)
        self._drop_slice(key)
        super().finish(key)
        self._waits.pop(key, None)
        self._of_user[record.user].discard(key)
        self._ended += 1

    def _explain_the_stuck(self) -> None:
        """Give each job that is left a reason. The scheduler reports one for only one job of each shape."""
        kinds = {
            key: (record.cluster_queue, record.shape)
            for key in self.submitted
            if isinstance(record := self.scheduler.get(key), Pending)
        }
        shared = {kinds[key]: wait for key, wait in self._waits.items() if not wait.reason.traits.limit}
        for key, kind in kinds.items():
            outcome, wait = self._outcomes[int(key)], self._waits.get(key) or shared.get(kind)
            outcome.reason = outcome.reason or (why_waiting(wait) if wait else _BLOCKED)


def _is_futile(outcome: Outcome) -> bool:
    """Whether a job's last runs were all lost whole to a Budget, as they would be in every period to come."""
    last = outcome.runs[-_MOST_FUTILE_RUNS:]
    lost = (run.eviction == state.BUDGET_SPENT and run.lost_seconds >= run.end - run.start - 1 for run in last)
    return len(last) == _MOST_FUTILE_RUNS and all(lost)
