"""From a file of descriptions to the kinds that the controller takes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pykueue.api.config.decoding import check_header, decode
from pykueue.api.config.document import read_documents, refuse
from pykueue.api.meta import Resource
from pykueue.api.validation import Violation
from pykueue.jobs.described.adapter import DescribedJob
from pykueue.jobs.described.description import HEADER, Description, contradictions
from pykueue.jobs.job import JobKind, ManagedBy

_START = "start it with apiVersion: pykueue.dev/v1beta1 and kind: JobKind"


def described_kinds(path: Path, adapter: type[DescribedJob] = DescribedJob) -> list[JobKind]:
    """The kinds that a file describes. `adapter` adds what YAML cannot say. Raises `ConfigurationError`."""
    return decode_kinds(read_documents(path), path, adapter)


def decode_kinds(
    documents: Sequence[Any], source: Path | str, adapter: type[DescribedJob] = DescribedJob
) -> list[JobKind]:
    """The kinds that parsed documents describe. Raises `ConfigurationError`, whose lines start with `source`."""
    problems = [] if documents else [f"describes nothing; {_START}"]
    kinds = []
    for number, document in enumerate(documents, 1):
        violations: list[Violation] = []
        if not isinstance(document, dict):
            problems.append(f"document {number} is not a YAML mapping; {_START}")
        elif description := _decode(document, adapter, violations):
            kinds.append(_kind(description, adapter))
        where = f"document {number}: " if len(documents) > 1 else ""
        problems += [f"{where}{violation}" for violation in violations]
    refuse(source, problems)
    return kinds


def _decode(document: dict[str, Any], adapter: type[DescribedJob], violations: list[Violation]) -> Description | None:
    violations += check_header(document, HEADER)
    if violations:
        return None
    given = {name: value for name, value in document.items() if name not in HEADER}
    description: Description | None = decode(given, Description, "", violations)
    if description is not None:
        violations += contradictions(description)
        if not description.pod_sets and adapter is DescribedJob:
            violations.append(Violation("podSets", "is missing; say where the pod templates are"))
    return description


def _kind(description: Description, adapter: type[DescribedJob]) -> JobKind:
    names = description.resource
    resource = Resource(names.group, names.version, names.kind, names.plural, namespaced=True)
    field = description.dispatch.managed_by
    return JobKind(
        f"{names.group}/{names.kind.lower()}",
        resource,
        partial(adapter, description),
        suspend_field=description.suspend,
        checks_unqueued=False,
        managed_by=ManagedBy(field.keys, description.dispatch.operator) if field else None,
    )
