"""SparkApplication. A role spells out in fields of its own what other kinds keep in a pod template."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pykueue.api import quantity
from pykueue.api.meta import Json
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.described import DescribedJob
from pykueue.jobs.described.parts import Part
from pykueue.jobs.fields import Field, FieldPath
from pykueue.jobs.job import Job
from pykueue.jobs.kinds import shipped
from pykueue.jobs.templates import Additions, dig

_ROLES = ("driver", "executor")
_EXECUTOR_STATES = FieldPath.parse("status.executorState[*]")
_JAVA_SIZE = re.compile(r"([0-9]{1,19})(?:([kmgtp])b?|(b))?", re.IGNORECASE | re.ASCII)
_PLACEMENT = {
    ("metadata", "labels"): FieldPath.parse("labels"),
    ("metadata", "annotations"): FieldPath.parse("annotations"),
    ("spec", "nodeSelector"): FieldPath.parse("nodeSelector"),
    ("spec", "tolerations"): FieldPath.parse("tolerations"),
    ("spec", "schedulingGates"): FieldPath.parse("template.spec.schedulingGates"),
}
"""Where a role keeps each field of a pod template that an admission changes."""


class SparkApplication(DescribedJob):
    """A SparkApplication: a driver and its executors, whose pod templates are put together from their roles."""

    @property
    def pods_ready(self) -> bool:
        wanted = dig(self.body, "spec", "executor", "instances")
        up = sum(state in ("RUNNING", "COMPLETED") for state in _EXECUTOR_STATES.values(self.body))
        return self.active and up >= (wanted if isinstance(wanted, int) else 0)

    def violations(self, old: Job | None) -> Iterator[Violation]:
        spec = self._root["spec"]
        if spec["mode"].text() != "cluster":
            yield Violation("spec.mode", "only a driver that runs in a pod can be queued; set this to cluster")
        if spec["dynamicAllocation"]["enabled"].flag():
            yield Violation("spec.dynamicAllocation.enabled", "would add executors that have no quota; switch it off")

    def _parts(self, job: Field) -> list[Part]:
        spec = job["spec"]
        counts = 1, spec["executor"]["instances"].count(0)
        return [
            Part(name, spec[name], _template(spec, name), count, TopologyRequest())
            for name, count in zip(_ROLES, counts, strict=True)
        ]

    def _add(self, draft: Field, additions: Sequence[Additions]) -> None:
        parts = self._parts(draft)
        draft["spec"]["nodeSelector"].set(None)  # the operator takes a selector there or in the roles, not in both
        for part, each in zip(parts, additions, strict=True):
            templates.add_to(part.template.value, each)
            _place(draft["spec"], part.name, part.template.value)

    def _restore(self, draft: Field, originals: Sequence[PodSet]) -> None:
        if len(originals) == len(_ROLES):
            for name, original in zip(_ROLES, originals, strict=True):
                _place(draft["spec"], name, original.template)


def _inherited(spec: Field, name: str) -> dict[str, dict[str, str]]:
    """What a role's pods get from elsewhere, unless the role says otherwise."""
    metadata = spec[name]["template"]["metadata"]
    return {
        str(field.step): field.texts() for field in (metadata["labels"], metadata["annotations"], spec["nodeSelector"])
    }


def _place(spec: Field, name: str, template: Json) -> None:
    """Write back into a role what an admission changes."""
    role, inherited = spec[name].required(), _inherited(spec, name)
    for (section, key), path in _PLACEMENT.items():
        wanted, field = dig(template, section, key), role.at(path)
        if wanted and key in inherited:
            own, elsewhere = field.mapping(), inherited[key].items()
            wanted = dict(pair for pair in wanted.items() if pair[0] in own or pair not in elsewhere)
        if wanted:
            field.set(wanted)
        elif field.value:
            field.remove(up_to=role)


def _template(spec: Field, name: str) -> Field:
    role = spec[name].required()
    mounts = role["volumeMounts"]
    mounted = {mount["name"].text() for mount in mounts.items()}
    container = {"name": f"spark-kubernetes-{name}", "resources": _resources(role), "volumeMounts": mounts.value}
    metadata = {key: texts | role[key].texts() for key, texts in _inherited(spec, name).items()}
    selector = metadata.pop("nodeSelector")
    pod = {
        "containers": [_filled(container), *(sidecar.mapping() for sidecar in role["sidecars"].items())],
        "initContainers": role["initContainers"].value,
        "volumes": [volume.value for volume in spec["volumes"].items() if volume["name"].text() in mounted],
        "nodeSelector": selector,
        "affinity": role["affinity"].mapping(),
        "tolerations": role["tolerations"].value,
        "priorityClassName": role["priorityClassName"].text(),
        "schedulingGates": role["template"]["spec"]["schedulingGates"].value,
    }
    return Field({"metadata": _filled(metadata), "spec": _filled(pod)}, spec, name)


def _resources(role: Field) -> Json:
    """As in Kueue, `cores` and the memory overhead are not counted."""
    requests = {"cpu": _quantity(role["coreRequest"]), "memory": _size(role["memory"])}
    limits = {"cpu": _quantity(role["coreLimit"]), "memory": _size(role["memoryLimit"])}
    if gpus := role["gpu"]["quantity"].count(0):
        name = role["gpu"]["name"].required().text()
        requests[name] = limits[name] = str(gpus)
    return _filled({"requests": _filled(requests), "limits": _filled(limits)})


def _size(field: Field) -> str:
    """Java's units are binary, so `512m` is 512Mi. Spark reads a bare number as mebibytes."""
    if match := _JAVA_SIZE.fullmatch(field.text().strip()):
        return match[1] if match[3] else f"{match[1]}{(match[2] or 'm').upper()}i"
    if field.text().lower().endswith("m"):  # which as a quantity would be a fraction of a byte
        raise field.error("is not a size; write a whole number and a unit, like 512m or 4g")
    return _quantity(field)


def _quantity(field: Field) -> str:
    try:
        if (text := field.text()) and quantity.parse(text) < 0:
            raise field.error("is negative; write 0 or more")
    except quantity.QuantityError as error:
        raise field.error(str(error)) from None
    return text


def _filled(mapping: Json) -> Json:
    return {key: value for key, value in mapping.items() if value}


KINDS = (shipped("spark", SparkApplication, takes_prebuilt=False, dispatchable=False),)
