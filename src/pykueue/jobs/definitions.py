"""Whether the installed CRD of a kind has the fields that its adapter uses. The API server drops any that it lacks."""

from typing import NamedTuple

from pykueue.api.meta import Json
from pykueue.jobs.fields import FieldPath, JobError
from pykueue.jobs.job import JobKind
from pykueue.jobs.templates import dig

KIND_INACTIVE = "KindInactive"
FIX = "Upgrade its operator and CRD, or correct its JobKind"


class Inactive(NamedTuple):
    """Why no job of a kind can be started."""

    problem: str
    can_suspend: bool

    def error(self) -> JobError:
        return JobError(f"{self.problem}. {FIX}", reason=KIND_INACTIVE)


def crd_name(kind: JobKind) -> str:
    """The name of the CRD to check, or "" if the kind needs no particular field."""
    return f"{kind.resource.plural}.{kind.resource.group}" if kind.suspend_field or kind.needed_fields else ""


def why_inactive(kind: JobKind, crd: Json) -> Inactive | None:
    versions = (each for each in crd["spec"]["versions"] if each["name"] == kind.resource.version)
    if (schema := dig(next(versions, None), "schema", "openAPIV3Schema")) is None:
        return None
    missing = [path for path in (kind.suspend_field, *kind.needed_fields) if path and not _keeps(schema, path)]
    if not missing:
        return None
    problem = f"{kind.resource.kind} is inactive: CRD {crd_name(kind)} lacks {' and '.join(map(str, missing))}"
    return Inactive(problem, can_suspend=kind.suspend_field not in missing)


def _keeps(schema: Json, path: FieldPath) -> bool:
    for step in path.steps:
        if isinstance(step, str):
            inner = dig(schema, "properties", step) or schema.get("additionalProperties")
        else:
            inner = schema.get("items")
        if not isinstance(inner, dict):
            return bool(inner or schema.get("x-kubernetes-preserve-unknown-fields"))
        schema = inner
    return True
