"""The parts of a job that become pod sets, and the checks that a schema would have made of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import is_dns_label
from pykueue.api.validation.common import quoted
from pykueue.api.validation.workload import check_pod_sets
from pykueue.api.workload import MAX_POD_SETS, PodSet
from pykueue.jobs import templates
from pykueue.jobs.described.description import PodSetRule
from pykueue.jobs.fields import MAX_COUNT, Field, JobError
from pykueue.jobs.topology import topology_request


@dataclass(frozen=True, slots=True)
class Part:
    """A pod set, with the fields of the job that it comes from."""

    name: str
    source: Field
    """The piece of the job that asks for these pods."""
    template: Field
    count: int
    ranks: TopologyRequest


def parts_of(job: Field, rules: Sequence[PodSetRule], ranks: TopologyRequest) -> Iterator[Part]:
    for rule in rules:
        for source in job.matches(rule.at):
            count = source.at(rule.count).count() if rule.count else 1
            yield Part(_name(rule, source), source, source.at(rule.template), count, ranks)


def _name(rule: PodSetRule, source: Field) -> str:
    if rule.name_field is None:
        return rule.name or pod_set_name(str(source.step), source)
    field = source.at(rule.name_field).required()
    return pod_set_name(field.text(), field)


def pod_set_name(text: str, source: Field) -> str:
    if not (text.isascii() and is_dns_label(text.lower())):
        raise source.error(f"{quoted(text)} cannot name a pod set; use at most 63 letters, digits and '-'")
    return text.lower()


def pod_sets_of(parts: Sequence[Part]) -> tuple[PodSet, ...]:
    pod_sets: dict[str, PodSet] = {}
    for part in parts:
        if len(pod_sets) == MAX_POD_SETS:
            raise part.source.error(f"the job has {len(parts)} pod sets; use at most {MAX_POD_SETS}")
        if part.name in pod_sets:
            raise part.source.error(f"another pod set is named {part.name} already; rename this one")
        if part.count > MAX_COUNT:
            raise part.source.error(f"comes to {part.count} pods; ask for at most {MAX_COUNT}")
        template = templates.for_workload(checked(part.template))
        request = topology_request(template["metadata"].get("annotations", {}), part.ranks)
        pod_sets[part.name] = PodSet(part.name, template, part.count, None, request)
    return tuple(pod_sets.values())


def checked(template: Field) -> Field:
    """The pod template itself. Raises `JobError` unless all that queueing reads in it is valid for a Pod."""
    spec = template.required()["spec"]
    if not spec["containers"].items():
        raise spec["containers"].error("is missing; add a container")
    for container in (*spec["containers"].items(), *spec["initContainers"].items()):
        for variable in container.required()["env"].items():
            variable["name"].required().text()
    templates.check_placement(template)
    for violation in check_pod_sets((PodSet(template=template.value),)):
        inner = violation.path.partition(".template")[2]
        raise JobError(violation.message, field=template.path + inner)
    return template
