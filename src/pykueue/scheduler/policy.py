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
    flavor_fungibility: bool = True
    """Obey each ClusterQueue's `flavorFungibility`. Otherwise take the first flavor that fits, or else the best."""
    priority_within_cohort: bool = True
    """The heads of different ClusterQueues go by priority before age."""
    preemptors_first: bool = False
    """A preemptor that waits for its victims has its turn before all other heads."""
    topology: bool = True
    """Place pods on the nodes of a flavor that names a Topology."""
    least_free_first: bool = True
    """Unconstrained pods fill the fullest nodes. Otherwise they take as few nodes as can be."""
    balanced_placement: bool = False
    """Pods that prefer a level are spread evenly over their domains. Otherwise they fill one after another."""
    trim_placement: bool = False
    """A new slice keeps nodes only for as many pods as it has. Otherwise it keeps all, as a pod may be on any."""
    replacement_fails_fast: bool = True
    """Evict a Workload whose failed node has no replacement. Otherwise keep trying."""
