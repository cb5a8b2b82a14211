"""The settings that change scheduling decisions: those of the whole cluster, and those of single queues."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class UsageDecay:
    """How admission fair sharing remembers what each LocalQueue used."""

    half_life: float
    interval: float
    resource_weights: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Policy:
    fair_strategies: tuple[str, ...] = ()
    """Non-empty switches from classical to fair-sharing preemption."""
    usage_decay: UsageDecay | None = None
    ignore_undeclared: bool = False
    """Admit requests for resources that a ClusterQueue does not cover, free of charge."""
    block_admission: bool = False
    """Reserve nothing while any Workload that holds quota lacks ready pods."""
