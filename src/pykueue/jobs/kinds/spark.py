"""SparkApplication. A role spells out in fields of its own what other kinds keep in a pod template."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pykueue.api import quantity
from pykueue.api.meta import Json
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation import Violation
from pykueue.api.workload import PodSet
from pykueue.jobs import templates
from pykueue.jobs.described import DescribedJob
from pykueue.jobs.described.parts import Part
from pykueue.jobs.fields import Field, FieldPath, JobError
from pykueue.jobs.job import Outcome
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
        up = sum(state in ("RUNNING", "COMPLETED") for state in _EXECUTOR_STATES.values(self.body))
        with suppress(JobError):
            return super().pods_ready and up >= _Role(self._root["spec"], "executor").count
        return False

    @property
    def outcome(self) -> Outcome | None:
        """The operator reports a failed submission between its attempts too."""
        if dig(self.body, "status", "applicationState", "state") == "SUBMISSION_FAILED":
            with suppress(JobError):
                policy, attempts = self._root["spec"]["restartPolicy"], self._root["status"]["submissionAttempts"]
                retries_left = attempts.integer() <= policy["onSubmissionFailureRetries"].integer(-1)
                if policy["type"].text() == "Always" or (policy["type"].text() == "OnFailure" and retries_left):
                    return None
        return super().outcome

    def _unknown_size(self) -> Iterator[Violation]:
        spec, problem = self._root["spec"], "would add executors that have no quota; switch it off"
        if spec["mode"].text() not in ("", "cluster"):
            yield Violation("spec.mode", "only a driver that runs in a pod can be queued; set this to cluster")
        if spec["dynamicAllocation"]["enabled"].flag():
            yield Violation("spec.dynamicAllocation.enabled", problem)
        for key in ("spark.dynamicAllocation.enabled", "spark.streaming.dynamicAllocation.enabled"):
            if _is_on(spec["sparkConf"][key]):
                yield Violation(spec["sparkConf"][key].path, problem)

    def _parts(self, job: Field) -> list[Part]:
        roles = (_Role(job["spec"], name) for name in _ROLES)
        return [Part(role.name, role.fields, role.template(), role.count, TopologyRequest()) for role in roles]

    def _add(self, draft: Field, additions: Sequence[Additions]) -> None:
        parts = self._parts(draft)
        draft["spec"]["nodeSelector"].set(None)  # the operator takes a selector there or in the roles, not in both
        for part, each in zip(parts, additions, strict=True):
            templates.add_to(part.template.value, each)
            _Role(draft["spec"], part.name).place(part.template.value)

    def _restore(self, draft: Field, originals: Sequence[PodSet]) -> None:
        if len(originals) == len(_ROLES):
            for name, original in zip(_ROLES, originals, strict=True):
                _Role(draft["spec"], name).place(original.template)


class _Role:
    """The driver or the executors, and the pod that Spark and its operator make for them.

    A setting comes from the role's own field, or else from `sparkConf`, or else from the role's `template`.
    """

    def __init__(self, spec: Field, name: str) -> None:
        self.name, self.fields = name, spec[name].required()
        self._spec, self._conf, self._pod = spec, spec["sparkConf"], self.fields["template"]["spec"]

    @property
    def count(self) -> int:
        return 1 if self.name == "driver" else _whole(self._setting("instances", "spark.{}.instances"), 1)

    def template(self) -> Field:
        role, pod = self.fields, self._pod
        mounted = {mount["name"].text() for mount in role["volumeMounts"].items()}
        volumes = [volume for volume in self._spec["volumes"].items() if volume["name"].text() in mounted]
        metadata = {key: texts | role[key].texts() for key, texts in self._inherited().items()}
        own = {
            "containers": self._containers(),
            "initContainers": _values(*pod["initContainers"].items(), *role["initContainers"].items()),
            "volumes": _values(*pod["volumes"].items(), *volumes),
            "nodeSelector": metadata.pop("nodeSelector"),
            "affinity": role["affinity"].mapping(),
            "tolerations": _values(*pod["tolerations"].items(), *role["tolerations"].items()),
            "priorityClassName": role["priorityClassName"].text(),
        }
        return Field(
            {"metadata": _filled(metadata), "spec": _filled(pod.mapping()) | _filled(own)}, self._spec, self.name
        )

    def place(self, template: Json) -> None:
        """Write back into the role what an admission changes."""
        inherited = self._inherited()
        for (section, key), path in _PLACEMENT.items():
            wanted, field = dig(template, section, key), self.fields.at(path)
            if wanted and key in inherited:
                own, elsewhere = field.mapping(), inherited[key].items()
                wanted = dict(pair for pair in wanted.items() if pair[0] in own or pair not in elsewhere)
            elif wanted and key == "tolerations":
                in_template = _values(*self._pod[key].items())
                wanted = wanted[len(in_template) :] if wanted[: len(in_template)] == in_template else wanted
            if wanted:
                field.set(wanted)
            elif field.value:
                field.remove(up_to=self.fields)

    def _inherited(self) -> dict[str, dict[str, str]]:
        """What the role's pods get from elsewhere, unless the role says otherwise."""
        metadata = self.fields["template"]["metadata"]
        selector = self._pod["nodeSelector"].texts() | self._prefixed("spark.kubernetes.node.selector.")
        selector |= self._spec["nodeSelector"].texts() | self._prefixed(f"spark.kubernetes.{self.name}.node.selector.")
        return {
            "labels": metadata["labels"].texts(),
            "annotations": metadata["annotations"].texts(),
            "nodeSelector": selector,
        }

    def _containers(self) -> list[Json]:
        """Spark builds its own container on the one of its name in the template, or else on the first."""
        name, given = f"spark-kubernetes-{self.name}", self._pod["containers"].items()
        base = next((each for each in given if each["name"].text() == name), given[0] if given else Field(None))
        mounts = _values(*base["volumeMounts"].items(), *self.fields["volumeMounts"].items())
        spark = {"name": name, "resources": self._resources(base["resources"]), "volumeMounts": mounts}
        others = [each for each in given if each is not base]
        return [_filled(spark), *(each.mapping() for each in (*others, *self.fields["sidecars"].items()))]

    def _resources(self, base: Field) -> Json:
        cpu = _quantity(self._setting("coreRequest", "spark.kubernetes.{}.request.cores"))
        cores = _whole(self._setting("cores", "spark.{}.cores"), 1)
        devices, limit = self._devices(), self.fields["memoryLimit"]
        requests = {"cpu": cpu or str(cores), "memory": f"{self._memory()}Mi"}
        limits = {
            "cpu": _quantity(self._setting("coreLimit", "spark.kubernetes.{}.limit.cores")),
            "memory": f"{_mebibytes(limit, 0)}Mi" if limit.present else "",
        }
        own = {
            "requests": base["requests"].mapping() | requests | devices,
            "limits": base["limits"].mapping() | _filled(limits) | devices,
        }
        return _filled(base.mapping() | own)

    def _memory(self) -> int:
        """The pod's request in MiB: the heap, the overhead, and an executor's off-heap and Python memory."""
        conf, language = self._conf, self._spec["type"].text()
        heap = _mebibytes(self._setting("memory", "spark.{}.memory"), 1024)
        factors = (
            conf[f"spark.{self.name}.memoryOverheadFactor"],
            conf["spark.kubernetes.memoryOverheadFactor"],
            self._spec["memoryOverheadFactor"],
        )
        factor = next((_factor(each) for each in factors if each.text()), 0.4 if language in ("Python", "R") else 0.1)
        least = _mebibytes(conf[f"spark.{self.name}.minMemoryOverhead"], 384)
        total = heap + _mebibytes(
            self._setting("memoryOverhead", "spark.{}.memoryOverhead"), max(int(factor * heap), least)
        )
        if self.name == "executor" and _is_on(conf["spark.memory.offHeap.enabled"]):
            total += _mebibytes(conf["spark.memory.offHeap.size"], 0, bare="b")
        if self.name == "executor" and language == "Python":
            total += _mebibytes(conf["spark.executor.pyspark.memory"], 0)
        return total

    def _devices(self) -> dict[str, str]:
        prefix, gpu, devices = f"spark.{self.name}.resource.", self.fields["gpu"], {}
        for name in (key.removesuffix(".amount") for key in self._prefixed(prefix) if key.endswith(".amount")):
            if amount := _whole(self._conf[f"{prefix}{name}.amount"], 0):
                devices[f"{self._conf[f'{prefix}{name}.vendor'].required().text()}/{name}"] = str(amount)
        if amount := gpu["quantity"].count(0):
            devices[gpu["name"].required().text()] = str(amount)
        return devices

    def _setting(self, field: str, key: str) -> Field:
        return self.fields[field] if self.fields[field].present else self._conf[key.format(self.name)]

    def _prefixed(self, prefix: str) -> dict[str, str]:
        return {key.removeprefix(prefix): text for key, text in self._conf.texts().items() if key.startswith(prefix)}


def _values(*fields: Field) -> list[Any]:
    return [field.value for field in fields]


def _is_on(field: Field) -> bool:
    return field.text().strip().lower() == "true"


def _whole(field: Field, default: int) -> int:
    """A count, which in `sparkConf` is text."""
    if not isinstance(field.value, str):
        return field.count(default)
    if not re.fullmatch(r"\+?[0-9]{1,9}|", text := field.value.strip()):
        raise field.error("is not a count; write a whole number")
    return int(text) if text else default


def _factor(field: Field) -> float:
    with suppress(ValueError):
        if 0 <= (factor := float(field.text())) < 1e6:
            return factor
    raise field.error("is not a factor; write one like 0.1")


def _mebibytes(field: Field, default: int, bare: str = "m") -> int:
    """A size as Spark reads it: Java's units are binary, and a number without one is in `bare`."""
    text = field.text().strip()
    if match := _JAVA_SIZE.fullmatch(text):
        return int(match[1]) << 10 * "bkmgtp".index((match[2] or match[3] or bare).lower()) >> 20
    if text.lower().endswith("m"):  # which as a quantity would be a fraction of a byte
        raise field.error("is not a size; write a whole number and a unit, like 512m or 4g")
    return math.ceil(quantity.parse(_quantity(field)) / 2**20) if text else default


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
