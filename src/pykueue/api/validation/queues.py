"""Validation of queues, cohorts and ResourceFlavors."""

from collections.abc import Iterator
from fractions import Fraction

from pykueue.api.core import Taint
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import (
    ClusterQueue,
    ClusterQueueSpec,
    Cohort,
    FairSharing,
    ResourceGroup,
    ResourceQuota,
    flavors_of,
)
from pykueue.api.validation.common import (
    Violation,
    check_label_value,
    check_labels,
    check_qualified_name,
    check_quantity,
    check_selector,
    check_toleration_keys,
    quoted,
    value_of,
)

MAX_FLAVORS = 256
MAX_RESOURCES = 256
MAX_VARIANTS = 16
MAX_QUOTAS_PER_GROUP = 512

_GROUPS = "spec.resourceGroups"
_NEGLIGIBLE_WEIGHT = Fraction(1, 10**9)

Groups = tuple[ResourceGroup, ...]


def validate_cluster_queue(
    new: ClusterQueue, old: ClusterQueue | None = None, features: Features = DEFAULT_FEATURES
) -> list[Violation]:
    spec, strict = new.spec, features.strict_on_flavors and not new.metadata.deleting
    if old is not None and old.spec == spec:
        return list(_check_on_flavors(spec, None)) if strict else []
    violations = [
        *_check_groups(spec.resource_groups),
        *_check_quotas(spec.resource_groups, missing_parent="" if spec.cohort_name else "cohortName"),
        *_check_lending(spec.resource_groups),
        *_check_size(spec.resource_groups),
        *_check_weight(spec.fair_sharing),
        *check_selector("spec.namespaceSelector", spec.namespace_selector),
        *_check_on_flavors(spec, old.spec if old and not strict else None),
        *(_check_concurrent_admission(spec) if features.concurrent_admission else ()),
    ]
    if old is not None and old.spec.concurrent_admission_policy != spec.concurrent_admission_policy:
        violations.append(Violation("spec.concurrentAdmissionPolicy", "cannot change; create a new ClusterQueue"))
    return violations


def _check_concurrent_admission(spec: ClusterQueueSpec) -> Iterator[Violation]:
    if spec.concurrent_admission_policy is None:
        return
    path, flavors = "spec.concurrentAdmissionPolicy.migration.constraints", flavors_of(spec)
    migration = spec.concurrent_admission_policy.migration
    if len(spec.resource_groups) != 1 or len(flavors) > MAX_VARIANTS:
        yield Violation(_GROUPS, f"concurrent admission needs exactly one group, of at most {MAX_VARIANTS} flavors")
    if spec.queueing_strategy == "StrictFIFO":
        yield Violation("spec.queueingStrategy", "concurrent admission needs BestEffortFIFO")
    if migration.constraints and migration.mode != "TryPreferredFlavors":
        yield Violation(path, "count only with the mode TryPreferredFlavors; remove them")
    elif migration.constraints and (last := migration.constraints.last_acceptable_flavor_name) and last not in flavors:
        yield Violation(f"{path}.lastAcceptableFlavorName", f"{quoted(last)} is no flavor of this queue; name one")


def validate_cohort(new: Cohort, old: Cohort | None = None) -> list[Violation]:
    spec = new.spec
    if old is not None and old.spec == spec:
        return []
    return [
        *_check_groups(spec.resource_groups),
        *_check_quotas(spec.resource_groups, missing_parent="" if spec.parent_name else "parentName"),
        *_check_weight(spec.fair_sharing),
    ]


def _check_groups(groups: Groups) -> Iterator[Violation]:
    resources: dict[str, str] = {}
    flavors: dict[str, str] = {}
    for g, group in enumerate(groups):
        for r, resource in enumerate(group.covered_resources):
            path = f"{_GROUPS}[{g}].coveredResources[{r}]"
            yield from check_qualified_name(path, resource)
            yield from _check_first(path, resource, resources, "resource")
        for f, flavor in enumerate(group.flavors):
            path = f"{_GROUPS}[{g}].flavors[{f}]"
            yield from _check_first(f"{path}.name", flavor.name, flavors, "flavor")
            for r, (quota, covered) in enumerate(zip(flavor.resources, group.covered_resources, strict=False)):
                if quota.name != covered:
                    problem = f"is {quoted(quota.name)} where {quoted(covered)} belongs"
                    yield Violation(f"{path}.resources[{r}].name", f"{problem}; follow the order of coveredResources")


def _check_first(path: str, name: str, seen: dict[str, str], noun: str) -> Iterator[Violation]:
    if seen.setdefault(name, path) != path:
        yield Violation(path, f"{quoted(name)} is already at {seen[name]}; list each {noun} once, in one group")


def _quotas(groups: Groups) -> Iterator[tuple[str, ResourceQuota]]:
    for g, group in enumerate(groups):
        for f, flavor in enumerate(group.flavors):
            for r, quota in enumerate(flavor.resources):
                yield f"{_GROUPS}[{g}].flavors[{f}].resources[{r}]", quota


def _check_quotas(groups: Groups, *, missing_parent: str) -> Iterator[Violation]:
    """The violations in quotas. `missing_parent` names the unset field that would put the object in a cohort."""
    for path, quota in _quotas(groups):
        yield from check_quantity(f"{path}.nominalQuota", quota.nominal_quota)
        for field, limit in (("borrowingLimit", quota.borrowing_limit), ("lendingLimit", quota.lending_limit)):
            yield from check_quantity(f"{path}.{field}", limit)
            if limit is not None and missing_parent:
                fix = f"set spec.{missing_parent}, or remove the limit"
                yield Violation(f"{path}.{field}", f"there is nobody to share quota with; {fix}")


def _check_lending(groups: Groups) -> Iterator[Violation]:
    for path, quota in _quotas(groups):
        limit, nominal = value_of(quota.lending_limit), value_of(quota.nominal_quota)
        if limit is not None and nominal is not None and limit > nominal:
            problem = f"{quota.lending_limit} is more than the queue owns"
            yield Violation(f"{path}.lendingLimit", f"{problem}; use at most its nominalQuota, {quota.nominal_quota}")


def _check_size(groups: Groups) -> Iterator[Violation]:
    totals = [
        (_GROUPS, "flavors", sum(len(group.flavors) for group in groups), MAX_FLAVORS),
        (_GROUPS, "covered resources", sum(len(group.covered_resources) for group in groups), MAX_RESOURCES),
    ]
    for g, group in enumerate(groups):
        pairs = len(group.flavors) * len(group.covered_resources)
        totals.append((f"{_GROUPS}[{g}]", "pairs of flavor and resource", pairs, MAX_QUOTAS_PER_GROUP))
    for path, noun, total, limit in totals:
        if total > limit:
            yield Violation(path, f"has {total} {noun}; keep to {limit}")


def _check_weight(fair_sharing: FairSharing | None) -> Iterator[Violation]:
    path, weight = "spec.fairSharing.weight", fair_sharing.weight if fair_sharing else None
    yield from check_quantity(path, weight)
    if 0 < (value_of(weight) or 0) <= _NEGLIGIBLE_WEIGHT:
        yield Violation(path, f"{weight} is too small to divide by; use 0, or more than 1n")


def _check_on_flavors(spec: ClusterQueueSpec, old: ClusterQueueSpec | None) -> Iterator[Violation]:
    flavors = set(flavors_of(spec))
    accepted_before = _on_flavors(old) if old is not None and set(flavors_of(old)) == flavors else {}
    for index, (check, names) in enumerate(_on_flavors(spec).items()):
        if set(names) == set(accepted_before.get(check, ())):
            continue
        for position, name in enumerate(names):
            if name not in flavors:
                yield Violation(
                    f"spec.admissionChecksStrategy.admissionChecks[{index}].onFlavors[{position}]",
                    f"{quoted(name)} is not a flavor of this queue; name one from spec.resourceGroups",
                )


def _on_flavors(spec: ClusterQueueSpec) -> dict[str, tuple[str, ...]]:
    strategy = spec.admission_checks_strategy
    return {rule.name: rule.on_flavors for rule in strategy.admission_checks} if strategy else {}


def validate_resource_flavor(new: ResourceFlavor, old: ResourceFlavor | None = None) -> list[Violation]:
    if old is not None and old.spec == new.spec:
        return []
    return [
        *check_labels("spec.nodeLabels", new.spec.node_labels),
        *_check_taints(new.spec.node_taints),
        *check_toleration_keys("spec.tolerations", new.spec.tolerations),
    ]


def _check_taints(taints: tuple[Taint, ...]) -> Iterator[Violation]:
    seen = set()
    for index, taint in enumerate(taints):
        path = f"spec.nodeTaints[{index}]"
        yield from check_qualified_name(f"{path}.key", taint.key)
        yield from check_label_value(f"{path}.value", taint.value)
        if (taint.key, taint.effect) in seen:
            yield Violation(path, "an earlier taint has the same key and effect; keep one of them")
        seen.add((taint.key, taint.effect))
