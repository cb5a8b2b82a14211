"""A trace's jobs arriving, running and ending on the virtual clock."""

import math
from collections import deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pykueue.queueing.messages import why_waiting
from pykueue.scheduler import Decision, PastRun, Preempt, Reserve, Reserved, VirtualCluster, Wait
from pykueue.simulator.cluster import Cluster
from pykueue.simulator.outcomes import Outcome, Run

Progress = Callable[[int], None]
"""A callback that is given the number of jobs that have ended so far."""

_BLOCKED = "It waits behind a job that can never start"


class Replay(VirtualCluster):
    """A virtual cluster that submits each job at its time, runs it for its duration, and fills in its `Outcome`.

    A job's key and UID in the scheduler are its position among the outcomes, so ties go in the order of the file.
    """

    def __init__(self, cluster: Cluster, outcomes: Sequence[Outcome], progress: Progress) -> None:
        super().__init__(cluster.scheduler, 0.0)
        self._cluster, self._outcomes, self._progress = cluster, outcomes, progress
        self._arrivals = deque(sorted((outcome.job.submit, number) for number, outcome in enumerate(outcomes)))
        self._waits: dict[str, Wait] = {}
        self._sample_at = 0.0
        self._ended = 0

    def run_to_the_end(self) -> None:
        deque(self.run(), maxlen=0)
        self._explain_the_stuck()

    @property
    def next_event(self) -> float:
        return min(self._arrivals[0][0] if self._arrivals else math.inf, super().next_event)

    def advance(self, to: float) -> None:
        """Stop early if a usage sample is due, and submit the jobs that arrive."""
        if (decay := self.scheduler.policy.usage_decay) and self._sample_at <= to:
            # With nobody there, one sample at the end of the gap gives what all those within it would.
            to = self._sample_at if self.submitted else to - (to - self._sample_at) % decay.interval
            self._cluster.sample_usage(to)
            self._sample_at = to + decay.interval
        super().advance(to)
        while self._arrivals and self._arrivals[0][0] <= to:
            number = self._arrivals.popleft()[1]
            outcome, key = self._outcomes[number], f"{number:09}"
            record, outcome.reason = self._cluster.convert(outcome.job, outcome.local_queue)
            if record is not None:
                record = replace(record, time_limit=outcome.time_limit, user=outcome.job.user)
                self.submit(replace(record, key=key, uid=key, queued_at=to, submitted_at=to))
        self._progress(self._ended)

    def carry_out(self, decision: Decision) -> None:
        key, now = decision.key, self.now
        outcome, record = self._outcomes[int(key)], self.scheduler.get(key)
        if isinstance(decision, Wait):
            self._waits[key] = decision
        elif isinstance(decision, Reserve):
            assert isinstance(record, Reserved)
            outcome.time_limit = outcome.time_limit or decision.default_time_limit
            end = now + min(outcome.job.duration + outcome.lost, outcome.time_limit or math.inf) - outcome.ran
            outcome.runs.append(Run(now, end, decision.grants[0].pods, record.usage))
            self.start(record, end)
        elif isinstance(decision, Preempt):
            run = outcome.runs[-1]
            run.end, run.eviction = now, decision.reason.value
            run.lost_seconds = (now - run.start) % (outcome.job.checkpoint or math.inf)
            self.requeue(replace(self.submitted[key], time_limit=outcome.time_limit, ran_for=int(outcome.ran)))

    def as_started(self, workload: Reserved) -> Reserved:
        """Only usage-based order and `blockAdmission` read whether a job has started, so others skip that update."""
        policy = self.scheduler.policy
        return super().as_started(workload) if policy.usage_decay or policy.block_admission else workload

    def finish(self, key: str) -> None:
        outcome, record = self._outcomes[int(key)], self.submitted[key]
        run = PastRun(self.now, key, outcome.ran, outcome.time_limit or math.inf)
        self.scheduler.note_run(record.cluster_queue, record.user or record.local_queue, run)
        super().finish(key)
        needed = outcome.job.duration + outcome.lost
        outcome.state = "TimedOut" if needed > (outcome.time_limit or math.inf) else "Finished"
        self._waits.pop(key, None)
        self._ended += 1

    def _explain_the_stuck(self) -> None:
        """Give each job that is left a reason. The scheduler reports one for only one job of each shape."""
        kinds = {key: (record.cluster_queue, record.shape) for key, record in self.submitted.items()}
        shared = {kinds[key]: wait for key, wait in self._waits.items() if not wait.reason.traits.limit}
        for key, kind in kinds.items():
            outcome, wait = self._outcomes[int(key)], self._waits.get(key) or shared.get(kind)
            outcome.reason = outcome.reason or (why_waiting(wait) if wait else _BLOCKED)
