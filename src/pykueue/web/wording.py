"""Settings in a few plain words, as pairs of a label and a value. A pair without a value is not shown. Pure."""

from collections.abc import Mapping

from pykueue.api.core import LabelSelector, Taint, Toleration
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, FairSharing, LocalQueueSpec, Preemption

Facts = list[tuple[str, object]]

_WITHIN_QUEUE = {"LowerPriority": "lower priorities", "LowerOrNewerEqualPriority": "lower priorities and newer equals"}
_WITHIN_COHORT = {"LowerPriority": "borrowers of lower priority", "Any": "any borrower"}
_NEXT_FLAVOR = {"MayStopSearch": "Settles for the first flavor", "TryNextFlavor": "Tries other flavors first"}


def cluster_queue(spec: ClusterQueueSpec) -> Facts:
    checks, scope, flavors = spec.admission_checks_strategy, spec.admission_scope, spec.flavor_fungibility
    return [
        ("Strategy", spec.queueing_strategy),
        ("Stop policy", spec.stop_policy != "None" and spec.stop_policy),
        ("Namespaces", _selector(spec.namespace_selector)),
        ("Preempts", preempts(spec.preemption)),
        ("While borrowing", _while_borrowing(spec.preemption)),
        ("To borrow", _NEXT_FLAVOR[flavors.when_can_borrow]),
        ("To preempt", _NEXT_FLAVOR[flavors.when_can_preempt]),
        ("Prefers", flavors.preference),
        ("Checks", checks and ", ".join(check.name for check in checks.admission_checks)),
        ("Admission", scope and scope.admission_mode),
    ]


def cluster_queue_policy(spec: ClusterQueuePolicySpec) -> Facts:
    least = spec.minimum_run_time
    return [
        (
            "Backfill",
            spec.backfill and {"Queue": "In queue order", "ShortestFirst": "Shortest first"}[spec.backfill.order],
        ),
        ("Safe from its own", duration(least.within_cluster_queue_seconds)),
        ("Safe from others", duration(least.reclaim_within_cohort_seconds)),
    ]


def local_queue(spec: LocalQueueSpec) -> Facts:
    return [("ClusterQueue", spec.cluster_queue), ("Stop policy", spec.stop_policy)]


def local_queue_policy(spec: LocalQueuePolicySpec) -> Facts:
    return [
        ("Order", spec.order),
        ("Most running", spec.max_running),
        ("Most in use", ", ".join(f"{amount} {name}" for name, amount in spec.max_resources.items())),
        ("Default time limit", duration(spec.time_limit.default_seconds)),
        ("Longest time limit", duration(spec.time_limit.max_seconds)),
    ]


def fair_sharing(spec: FairSharing | None, share: int | None) -> Facts:
    return [("Weight", spec and spec.weight), ("Weighted share", share)]


def preempts(rules: Preemption) -> str:
    victims = (_WITHIN_QUEUE.get(rules.within_cluster_queue), _WITHIN_COHORT.get(rules.reclaim_within_cohort))
    return (", ".join(filter(None, victims)) or "nobody").capitalize()


def duration(seconds: int | None) -> str:
    if not seconds:
        return ""
    parts = {"h": seconds // 3600, "m": seconds // 60 % 60, "s": seconds % 60}
    return " ".join(f"{count}{unit}" for unit, count in parts.items() if count)


def labels(pairs: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in pairs.items()]


def taint(each: Taint | Toleration) -> str:
    """As kubectl takes it: `key=value:Effect`."""
    return (each.key or "*") + (each.value and f"={each.value}") + (each.effect and f":{each.effect}")


def _while_borrowing(rules: Preemption) -> str:
    borrowing = rules.borrow_within_cohort
    if borrowing.policy == "Never":
        return ""
    limit = borrowing.max_priority_threshold
    return "Preempts lower priorities" + ("" if limit is None else f", up to {limit}")


def _selector(selector: LabelSelector | None) -> str:
    if selector is None:
        return "None"
    tests = (f"{test.key} {test.operator} {', '.join(test.values)}".strip() for test in selector.match_expressions)
    return "; ".join([*labels(selector.match_labels), *tests]) or "All"
