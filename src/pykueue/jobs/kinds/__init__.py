"""The built-in kinds beyond Kubernetes' own. Each is a description, and a subclass for what that cannot say."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from pykueue.jobs.described import DescribedJob, described_kinds
from pykueue.jobs.job import JobKind

FOLDER = Path(__file__).parent


def shipped(name: str, adapter: type[DescribedJob], **traits: Any) -> JobKind:
    """The one kind of `name`.yaml. `traits` are fields of `JobKind`."""
    [kind] = described_kinds(FOLDER / f"{name}.yaml", adapter)
    return replace(kind, **traits)
