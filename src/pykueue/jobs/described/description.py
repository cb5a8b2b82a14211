"""The `JobKind` document of `pykueue.dev/v1beta1`. It is public API: fields can be added, but none can change."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from pykueue.api.config.decoding import DnsLabel, DnsSubdomain, QualifiedName, Read, describe, text
from pykueue.api.fields import Doc
from pykueue.api.meta import Json, Wire
from pykueue.api.validation import Violation
from pykueue.api.workload import MAX_POD_SETS
from pykueue.jobs.fields import FieldPath

HEADER = {"apiVersion": ("pykueue.dev/v1beta1",), "kind": ("JobKind",)}

_CONDITIONS = FieldPath.parse("status.conditions[*]")


def _path(value: Any) -> FieldPath:
    if not isinstance(value, str):
        raise ValueError(f"{describe(value)} is not a path; write one like spec.suspend")
    return FieldPath.parse(value)


def _single(path: FieldPath) -> FieldPath:
    if None in path.steps:
        raise ValueError("must lead to one field; remove the [*]")
    return path


def _writable(what: str, example: str) -> Read:
    def check(path: FieldPath) -> FieldPath:
        if path.steps[0] in ("status", "metadata") or not all(isinstance(step, str) for step in path.steps):
            raise ValueError(f"must be {what} outside status, metadata and any list; name one like {example}")
        return path

    return Read(check)


ManyFields = Annotated[FieldPath, Read(_path)]
OneField = Annotated[ManyFields, Read(_single)]
KindName = Annotated[str, text(re.compile(r"[A-Za-z][A-Za-z0-9]{0,62}").fullmatch, "a kind, like Simulation")]
Texts = Annotated[tuple[str, ...], Doc(min=1)]


class ResourceName(Wire, frozen=True):
    group: DnsSubdomain
    version: DnsLabel
    kind: KindName
    plural: DnsLabel


class PodSetRule(Wire, frozen=True):
    """One pod set, or with `at`, one for each part of the job found there. The other paths then start at that part."""

    template: OneField
    at: ManyFields = FieldPath()
    count: OneField | None = None
    name: DnsLabel = ""
    name_field: OneField | None = None


class Test(Wire, frozen=True):
    """A test of a job's status. Data that is absent, or of another shape than expected, fails it."""

    condition: str = ""
    field: ManyFields | None = None
    one_of: Texts = msgspec.field(default=(), name="in")
    not_in: Texts = ()

    def holds(self, body: Json) -> bool:
        if self.field is None:
            return self.true_condition(body) is not None
        values = filter(None, self.field.values(body))
        return any(value in self.one_of if self.one_of else value not in self.not_in for value in values)

    def true_condition(self, body: Json) -> Json | None:
        for each in _CONDITIONS.values(body):
            if isinstance(each, dict) and (each.get("type"), each.get("status")) == (self.condition, "True"):
                return each
        return None


class Dispatch(Wire, frozen=True):
    """How a job is sent to a worker cluster."""

    managed_by: Annotated[OneField, _writable("a field", "spec.managedBy")] | None = None
    operator: str = ""
    omit: tuple[Annotated[OneField, _writable("a field", "spec.ttlSecondsAfterFinished")], ...] = ()


class Description(Wire, frozen=True):
    """Where a kind keeps its suspend field, its pod templates and its status."""

    resource: ResourceName
    suspend: Annotated[OneField, _writable("a boolean", "spec.suspend")]
    active: Test
    pod_sets: Annotated[tuple[PodSetRule, ...], Doc(max=MAX_POD_SETS)] = ()
    ready: Test | None = None
    succeeded: Test | None = None
    failed: Test | None = None
    message: OneField | None = None
    priority_class: OneField | None = None
    pod_index_label: QualifiedName = ""
    dispatch: Dispatch = Dispatch()


def contradictions(description: Description) -> Iterator[Violation]:
    """What is wrong beyond the type of each field."""
    for name in ("active", "ready", "succeeded", "failed"):
        if (test := getattr(description, name)) is not None and (problem := _test_problem(test)):
            yield Violation(name, problem)
    if description.dispatch.operator and description.dispatch.managed_by is None:
        yield Violation("dispatch.operator", "is a value of the field that dispatch.managedBy names; add that")
    for index, rule in enumerate(description.pod_sets):
        if problem := _rule_problem(rule, description.pod_sets[:index]):
            yield Violation(f"podSets[{index}]", problem)


def _test_problem(test: Test) -> str:
    if bool(test.condition) == (test.field is not None):
        return "takes either condition or field; give exactly one"
    if test.condition and (test.one_of or test.not_in):
        return "a condition is only ever tested for True; remove in and notIn"
    return "has both in and notIn; keep one" if test.one_of and test.not_in else ""


def _rule_problem(rule: PodSetRule, earlier: tuple[PodSetRule, ...]) -> str:
    if rule.name and rule.name_field:
        return "has both name and nameField; keep one"
    if rule.name and None in rule.at.steps:
        return "would give several pod sets one name; use nameField"
    if not (rule.name or rule.name_field or rule.at.steps):
        return "has no name; add one"
    if rule.name and any(other.name == rule.name for other in earlier):
        return f"repeats the name {rule.name}; give it its own"
    if any(other.at.steps + other.template.steps == rule.at.steps + rule.template.steps for other in earlier):
        return "shares its template with an earlier pod set; give each its own, since an admission is written into it"
    return ""
