"""What one pod of a template really asks for, once defaults, overhead and the configured rules are applied.

All sums are exact fractions; rounding happens once, at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from msgspec.structs import replace

from pykueue.api import quantity
from pykueue.api.core import (
    LimitRangeItem,
    PodSpec,
    ResourceList,
    ResourceRequirements,
    RuntimeClass,
    RuntimeScheduling,
)

Amounts = dict[str, Fraction]


@dataclass(frozen=True, slots=True)
class Transformation:
    """Charges other resources for `input`, in place of it or as well."""

    input: str
    outputs: Mapping[str, Fraction]
    replace: bool = False
    multiply_by: str = ""


@dataclass(frozen=True, slots=True)
class ResourceRules:
    excluded_prefixes: tuple[str, ...] = ()
    transformations: tuple[Transformation, ...] = ()


@dataclass(slots=True)
class _Range:
    """The LimitRanges of a namespace for one type, merged."""

    min: Amounts = field(default_factory=dict)
    max: Amounts = field(default_factory=dict)
    default_limits: Amounts = field(default_factory=dict)
    default_requests: Amounts = field(default_factory=dict)

    @classmethod
    def of(cls, items: Iterable[LimitRangeItem], type: str) -> _Range:
        merged = cls()
        for item in items:
            if item.type == type:
                merged.min = _combine(merged.min, _exact(item.min), max)
                merged.max = _combine(merged.max, _exact(item.max), min)
                merged.default_limits = _exact(item.default) | merged.default_limits
                merged.default_requests = _exact(item.default_request) | merged.default_requests
        return merged

    def fill(self, resources: ResourceRequirements) -> tuple[Amounts, Amounts]:
        """Requests and limits as a real pod would get them: its own limit stands in before any default does."""
        own_limits = _exact(resources.limits)
        limits = self.default_limits | own_limits
        return limits | self.default_requests | own_limits | _exact(resources.requests), limits

    def violations(self, subject: str, least: Amounts, most: Amounts) -> Iterator[str]:
        for name, bound in self.max.items():
            if most.get(name, bound) > bound:
                yield f"{subject} has more {name} than the LimitRange maximum of {quantity.format_decimal(bound)}"
        for name, bound in self.min.items():
            if least.get(name, bound) < bound:
                yield f"{subject} has less {name} than the LimitRange minimum of {quantity.format_decimal(bound)}"


def on_runtime(pod: PodSpec, runtime: RuntimeClass | None) -> tuple[PodSpec, list[str]]:
    """The pod with what its RuntimeClass adds, and why the API server would refuse to add that."""
    if not runtime:
        return pod, []
    added, overhead = runtime.scheduling or RuntimeScheduling(), runtime.overhead.pod_fixed if runtime.overhead else {}
    problems = [
        f"its pods select {key}={pod.node_selector[key]}, but RuntimeClass {pod.runtime_class_name} needs {key}={value}"
        for key, value in added.node_selector.items()
        if pod.node_selector.get(key, value) != value
    ]
    selector, tolerations = added.node_selector | pod.node_selector, (*pod.tolerations, *added.tolerations)
    return replace(pod, node_selector=selector, tolerations=tolerations, overhead=pod.overhead or overhead), problems


def pod_requests(pod: PodSpec, ranges: Sequence[LimitRangeItem], overhead: ResourceList) -> tuple[Amounts, list[str]]:
    """The pod's total, and why the API server would refuse such a pod. `overhead` is its RuntimeClass's."""
    container_range, pod_range = _Range.of(ranges, "Container"), _Range.of(ranges, "Pod")
    problems: list[str] = []

    def container_requests(name: str, resources: ResourceRequirements) -> Amounts:
        requests, limits = container_range.fill(resources)
        subject = f"container {name}"
        problems.extend(_above_limits(subject, requests, limits))
        if ranges:
            least, most = _combine(requests, limits, min), _combine(requests, limits, max)
            problems.extend(container_range.violations(subject, least, most))
        return requests

    sidecars: Amounts = {}
    startup: Amounts = {}
    for container in pod.init_containers:
        together = _add(sidecars, container_requests(container.name, container.resources))
        if container.restart_policy == "Always":
            sidecars = together
        else:
            startup = _combine(startup, together, max)
    running = sidecars
    for container in pod.containers:
        running = _add(running, container_requests(container.name, container.resources))
    total = _combine(running, startup, max)

    if pod.resources is not None:
        requests = pod_level_requests(pod)
        problems.extend(_above_limits("the pod", requests, _exact(pod.resources.limits)))
        total |= requests
    total = _add(total, _exact(pod.overhead or overhead))
    problems.extend(pod_range.violations("the pod", total, total))
    return total, problems


def pod_level_requests(pod: PodSpec) -> Amounts:
    """`spec.resources.requests` as the API server defaults it, which is before any LimitRange has its say.

    With a pod-level limit, the containers' total stands in for a missing request, or else the limit does.
    """
    if pod.resources is None:
        return {}
    requests, limits = _exact(pod.resources.requests), _exact(pod.resources.limits)
    if limits:
        total, _ = pod_requests(PodSpec(pod.containers, pod.init_containers), (), {})
        requests = limits | {name: total[name] for name in ("cpu", "memory") if name in total} | requests
    return {name: value for name, value in requests.items() if _is_pod_level(name)}


def chargeable(requests: Amounts, rules: ResourceRules) -> dict[str, int]:
    """The quota that is charged for one pod, in whole units."""
    kept = {name: value for name, value in requests.items() if not name.startswith(rules.excluded_prefixes)}
    charged = dict(kept)
    gains: Amounts = {}
    for rule in rules.transformations:
        if rule.input in kept:
            size = kept[rule.input] * requests.get(rule.multiply_by, 1)
            gains = _add(gains, {name: size * factor for name, factor in rule.outputs.items()})
            if rule.replace:
                del charged[rule.input]
    charged = _add(charged, {name: max(gain, Fraction(0)) for name, gain in gains.items()})
    return {name: quantity.to_amount(name, charged[name]) for name in sorted(charged)}


def _above_limits(subject: str, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for name, limit in limits.items():
        if requests.get(name, limit) > limit:
            yield f"{subject} requests more {name} than its limit of {quantity.format_decimal(limit)}"


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _exact(resources: ResourceList) -> Amounts:
    return {name: quantity.parse(value) for name, value in resources.items()}


def _combine(left: Amounts, right: Amounts, choose: Callable[[Fraction, Fraction], Fraction]) -> Amounts:
    return left | {name: choose(left[name], value) if name in left else value for name, value in right.items()}


def _add(left: Amounts, right: Amounts) -> Amounts:
    return _combine(left, right, lambda a, b: a + b)
