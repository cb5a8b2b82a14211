"""A cluster's own history: runs from the SDK, or what `pykueue history` prints as CSV or JSON."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import msgspec

from pykueue.api.config import ConfigurationError
from pykueue.api.meta import Json
from pykueue.api.quantity import GIB, is_in_bytes
from pykueue.api.usage import RunSummary
from pykueue.simulator.jobs import Job, Trace
from pykueue.simulator.traces.columns import is_resource
from pykueue.simulator.traces.formats import divided
from pykueue.simulator.traces.rows import Dropped, Rows

_HEADER = "namespace,name,kind,uid,workload,"
_ANY_TAINT = ""


def past_jobs(runs: Iterable[RunSummary], name: str = "history") -> Trace:
    """The jobs that had these runs, as `Client.history` gives them. Raises `ConfigurationError` if there is none."""
    rows = Rows(Path(name), skip_bad=True)
    _add_jobs(list(enumerate(runs, 1)), rows)
    return rows.trace()


def is_history(text: str) -> bool:
    return text.startswith(_HEADER) or (text.lstrip().startswith("[") and '"lostSeconds"' in text[:10_000])


def read_history(text: str, rows: Rows) -> None:
    try:
        if text.startswith(_HEADER):
            runs = _from_csv(text, rows)
        else:
            runs = list(enumerate(msgspec.json.decode(text, type=list[RunSummary]), 1))
    except (csv.Error, msgspec.DecodeError) as error:
        raise ConfigurationError(rows.path, f"{error}; save the output of `pykueue history` again") from None
    _add_jobs(runs, rows)


def _from_csv(text: str, rows: Rows) -> list[tuple[int, RunSummary]]:
    runs, reader = [], csv.DictReader(io.StringIO(text, newline=""), restkey="")
    for cells in reader:
        with rows.reading(reader.line_num):
            fields = {each.encode_name: cells.get(each.name) for each in msgspec.structs.fields(RunSummary)}
            resources = {
                title: cell for title, cell in cells.items() if cell and ":" not in title and is_resource(title)
            }
            others: Json = {"flavors": (), "hours": {}, "labels": {}, "timeLimit": cells.get("time_limit") or None}
            try:
                run = msgspec.convert({**fields, **others, "resources": resources}, RunSummary, strict=False)
            except msgspec.ValidationError as error:
                raise ValueError(str(error)) from None
            runs.append((reader.line_num, run))
    return runs


def _add_jobs(runs: Sequence[tuple[int, RunSummary]], rows: Rows) -> None:
    by_job = defaultdict(list)
    for line, run in sorted(runs, key=lambda pair: (pair[1].submitted, pair[1].start, -pair[0])):
        by_job[run.uid].append((line, run))
    for own in by_job.values():
        with rows.reading(own[0][0]):
            rows.add(own[0][0], _job([run for _, run in own]))
    if runs:
        first, last = min(run.start for _, run in runs), max(run.start for _, run in runs)
        rows.note(f"The history has runs that started from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC.")
        rows.note("Node selectors and taints are not recorded, so each job may take any flavor of its queue.")


def _job(runs: Sequence[RunSummary]) -> Job:
    """A job needs the time of the runs that no eviction undid, at the size of the longest."""
    if not (kept := [run for run in runs if run.outcome != "Evicted"]):
        raise Dropped("having been evicted, and not having ended since")
    run = max(kept, key=lambda each: each.seconds)
    totals = {
        name: Fraction(str(amount)) * (GIB if is_in_bytes(name) else 1)
        for name, amount in run.resources.items()
        if name != "pods"  # which a ClusterQueue counts by itself
    }
    pods, requests = divided(totals, run.pods)
    return Job(
        run.name,
        runs[0].submitted.timestamp(),
        sum(each.seconds for each in kept),
        requests,
        pods=pods,
        queue=f"{run.namespace}/{run.queue}",
        user=run.user,
        priority=run.priority,
        time_limit=run.time_limit,
        tolerations=(_ANY_TAINT,),
    )
