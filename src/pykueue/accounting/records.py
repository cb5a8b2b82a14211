"""The UsageRecords as a log: appending runs to the last, and choosing the first ones to retire.

A record is rewritten until it is full, and only then is the next one created. So of two controllers that both believe
that they lead, one meets a conflict.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pykueue.accounting.runs import Run, pack, unpack
from pykueue.api.meta import ObjectMeta
from pykueue.api.usage import UsageRecord, UsageRecordSpec

RUNS_PER_RECORD = 250
KEPT = 40
"""Records that stay, beside those that running jobs take up. They hold the last 5,000 to 12,000 runs."""
KEPT_FOR_STORE = 400
"""The same while the store of single runs is behind."""
RETIRED_AT_ONCE = 10
CLOCK_MARGIN = 600
"""Seconds by which the clocks of two leaders may differ."""


class Damaged(ValueError):
    """A UsageRecord or UsageTotal cannot be read."""

    def __init__(self, kind: str, name: str, problem: Exception) -> None:
        super().__init__(f"{kind} {name}: spec.data is damaged ({problem}); restore it from a backup, or delete it")


def in_order(records: Iterable[UsageRecord]) -> list[UsageRecord]:
    """Without those that are retired, but that somebody's finalizer keeps: they may show ended runs as running."""
    return sorted((each for each in records if not each.metadata.deleting), key=lambda each: each.spec.number)


def created_at(record: UsageRecord) -> int:
    """A time by which every run that ended in an earlier record had ended."""
    created = record.metadata.creation_timestamp
    return int(created.timestamp()) if created else record.spec.written_at


def runs_in(record: UsageRecord) -> list[Run]:
    try:
        return unpack(record.spec.data, list[Run])
    except ValueError as problem:
        raise Damaged("UsageRecord", record.metadata.name, problem) from None


def still_running(runs: Iterable[Run]) -> dict[str, Run]:
    """By their Workload's UID, the runs whose last entry has no end."""
    running: dict[str, Run] = {}
    for run in runs:
        if run.end is None:
            running[run.workload_uid] = run
        elif (known := running.get(run.workload_uid)) and known.start == run.start:
            del running[run.workload_uid]
    return running


def appended(last: UsageRecord | None, runs: Iterable[Run], now: float, *, first_number: int = 1) -> UsageRecord:
    """The record to write next: the last with as many of the runs as fit, or a new one if that is full."""
    spec = last.spec if last else UsageRecordSpec(first_number - 1, runs=RUNS_PER_RECORD)
    goes_on = spec.runs < RUNS_PER_RECORD
    entries = {run.id: run for run in runs_in(last)} if last and goes_on else {}
    complete_before = max(spec.complete_before, int(now) - CLOCK_MARGIN)
    for run in runs:
        if len(entries) >= RUNS_PER_RECORD and run.id not in entries:
            complete_before = spec.complete_before
            break
        entries[run.id] = run
    number = spec.number if goes_on else spec.number + 1
    spec = UsageRecordSpec(number, int(now), complete_before, len(entries), pack(list(entries.values())))
    return UsageRecord(ObjectMeta(name=f"runs-{number:09}"), spec)


def to_retire(records: Sequence[UsageRecord], running: int, stored_through: float) -> Sequence[UsageRecord]:
    """The first of the records, once there are enough to spare. The store has those up to `stored_through`.

    A record stays while a new leader could need it to tell whether a finished Workload has been recorded.
    """
    spare = len(records) - 2 * running // RUNS_PER_RECORD
    if spare < KEPT + RETIRED_AT_ONCE:
        return ()
    newest = (first := records[:RETIRED_AT_ONCE])[-1].spec
    needed = newest.written_at + CLOCK_MARGIN >= records[-1].spec.complete_before
    return () if needed or (newest.number > stored_through and spare < KEPT_FOR_STORE) else first
