"""Keeps count of what became of each row of a file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pykueue.api.config import ConfigurationError
from pykueue.simulator.jobs import Job, Trace

NEVER_STARTED = "never having started"
NOT_ENDED = "not having ended"
NO_RUN_TIME = "having no run time"
NO_REQUESTS = "requesting nothing"

_MAX_LINES_SHOWN = 5
_MAX_PROBLEMS_SHOWN = 20
_MAX_BAD_ROWS = 10_000


class Dropped(Exception):
    """A row is well formed, but is not a job that can be simulated. The argument is the reason."""


class Rows:
    """The rows of a file as they are read: jobs, dropped rows and bad rows. It makes the `Trace`, or the error."""

    def __init__(self, path: Path, *, skip_bad: bool) -> None:
        self.path, self._skip_bad = path, skip_bad
        self.jobs: list[Job] = []
        self.notes: list[str] = []
        self.epoch = 0.0
        self._dropped: defaultdict[str, list[int]] = defaultdict(list)
        self._lines: list[int] = []
        self._bad: list[str] = []

    def add(self, line: int, job: Job) -> None:
        self.jobs.append(job)
        self._lines.append(line)

    @contextmanager
    def reading(self, line: int) -> Iterator[None]:
        """Count the row as dropped on `Dropped`, and as bad on ValueError."""
        try:
            yield
        except Dropped as reason:
            self.drop(line, str(reason))
        except ValueError as error:
            self.reject(line, error)

    def note(self, text: str) -> None:
        """Add a note, once however many rows it concerns."""
        if text not in self.notes:
            self.notes.append(text)

    def drop(self, line: int, reason: str) -> None:
        """Leave out a row that is well formed, but not a job that can be simulated."""
        self._dropped[reason].append(line)

    def reject(self, line: int, problem: object) -> None:
        self._bad.append(f"line {line}: {problem}")
        self.drop(line, "being unreadable")
        if len(self._bad) > _MAX_BAD_ROWS:
            raise ConfigurationError(self.path, *self._bad[:_MAX_LINES_SHOWN], f"over {_MAX_BAD_ROWS:,} rows are bad")

    def trace(self) -> Trace:
        if self._bad and not (self._skip_bad and self.jobs):
            hint = ["correct these rows, or leave them out with --skip-bad-rows"] if self.jobs else []
            shown = self._bad[:_MAX_PROBLEMS_SHOWN]
            raise ConfigurationError(self.path, *shown, *_more(len(self._bad) - len(shown)), *hint)
        counts = [
            f"Dropped {len(lines):,} row{'s' * (len(lines) > 1)} for {reason}: {_listed(lines)}."
            for reason, lines in self._dropped.items()
        ]
        if not self.jobs:
            raise ConfigurationError(self.path, "holds no jobs to simulate", *counts, *self.notes)
        skipped = [f"Skipped {problem}." for problem in self._bad[:_MAX_LINES_SHOWN]]
        notes = [*counts, *skipped, *self.notes]
        return Trace(self.path.name, self.jobs, self._lines, dict(self._dropped), notes, self.epoch)


def _listed(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:_MAX_LINES_SHOWN]))
    return " ".join([f"line{'s' * (len(lines) > 1)} {shown}", *_more(len(lines) - _MAX_LINES_SHOWN)])


def _more(count: int) -> list[str]:
    return [f"and {count:,} more"] if count > 0 else []
