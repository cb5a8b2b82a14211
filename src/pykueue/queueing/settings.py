"""The Configuration, in the scheduler's terms."""

from __future__ import annotations

from pykueue.api import quantity
from pykueue.api.config import Configuration
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.requests import ResourceRules, Transformation
from pykueue.scheduler import Policy, UsageDecay


def policy_of(config: Configuration) -> Policy:
    usage, waiting = config.admission_fair_sharing, config.wait_for_pods_ready
    decay = None
    if usage is not None:
        decay = UsageDecay(usage.usage_half_life_time, usage.usage_sampling_interval, usage.resource_weights)
    return Policy(
        fair_strategies=config.fair_sharing.preemption_strategies if config.fair_sharing else (),
        usage_decay=decay,
        ignore_undeclared=config.resources.quota_check_strategy == "IgnoreUndeclared",
        block_admission=waiting is not None and waiting.block_admission,
    )


def intake_of(config: Configuration) -> WorkloadConverter:
    transformations = tuple(
        Transformation(
            rule.input,
            {name: quantity.parse(factor) for name, factor in rule.outputs.items()},
            replace=rule.strategy == "Replace",
            multiply_by=rule.multiply_by,
        )
        for rule in config.resources.transformations
    )
    waiting = config.wait_for_pods_ready
    return WorkloadConverter(
        ResourceRules(config.resources.exclude_resource_prefixes, transformations),
        requeue_by_creation=waiting is not None and waiting.requeuing_strategy.timestamp == "Creation",
    )
