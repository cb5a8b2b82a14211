"""The remedies that move a Workload to another LocalQueue, from a trial in each. It reads nothing that changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.api.explanation import Explanation, Remedy
from pykueue.explain.edits import JobEditor
from pykueue.explain.remedies import counted
from pykueue.explain.what_if import Trial, WhatIf
from pykueue.queueing import checks, messages
from pykueue.scheduler import Wait, WaitReason

MAX_SUGGESTED_QUEUES = 3


@dataclass(frozen=True, slots=True)
class Moves:
    """A `WhatIf` for each LocalQueue to which one Workload could be moved."""

    elsewhere: Sequence[WhatIf]
    editor: JobEditor

    def admitting(self) -> list[Remedy]:
        """The moves that give it quota at once. One that leads to an admission check counts only if all do."""
        trials = [trial for each in self.elsewhere if (trial := each.run()).admitted]
        unchecked = [each for each in trials if not _checks(each)]
        return [self._move(each, _sequel(each)) for each in sorted(unchecked or trials, key=lambda each: each.preempts)]

    def explain(self, known: Explanation) -> Explanation:
        """The explanation of a Workload whose LocalQueue is missing, with the best queues to move it to."""
        remedies = self.admitting()[:MAX_SUGGESTED_QUEUES] or self._shortest_line()
        return replace(known, remedies=tuple(remedies) or known.remedies)

    def _shortest_line(self) -> list[Remedy]:
        for what_if in sorted(self.elsewhere, key=lambda each: len(each.line)):
            if _could_ever_start(trial := what_if.run()):
                place = next(index for index, each in enumerate(what_if.line, 1) if each.key == trial.workload.key)
                return [self._move(trial, f"; no queue has room now, and it would wait there in place {place}")]
        return []

    def _move(self, trial: Trial, sequel: str) -> Remedy:
        name = trial.workload.local_queue.partition("/")[2]
        return Remedy(f"Move it to LocalQueue {name}{sequel}", "User", self.editor.queue(name))


def _checks(trial: Trial) -> list[str]:
    return checks.on_flavors(trial.queue.spec, {pair.flavor for pair in trial.assignment.usage})


def _sequel(trial: Trial) -> str:
    preempts = trial.preempts and f"preempts {counted(trial.preempts, 'job')}"
    awaits = (names := " and ".join(_checks(trial))) and f"waits for AdmissionCheck {names}"
    steps = " and ".join(each for each in (preempts, awaits) if each)
    return steps and f"; it then {steps}"


def _could_ever_start(trial: Trial) -> bool:
    failure = trial.assignment.failure or WaitReason.WAITING_FOR_QUOTA
    reason = messages.real_reason(Wait("", trial.queue.name, failure, tuple(trial.assignment.obstacles)))
    return not (reason.traits.permanent or (trial.hold and trial.hold.reason.traits.permanent))
