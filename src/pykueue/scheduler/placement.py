"""What placement takes and gives: small immutable records, compared by value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple, TypeVar

import msgspec

from pykueue.api import quantity
from pykueue.api.core import NodeSelectorTerm, PreferredTerm, Taint, Toleration
from pykueue.api.domains import HOSTNAME, Domains, Path
from pykueue.api.topology import TopologyRequest

Amounts = tuple[tuple[str, int], ...]
Domain = TypeVar("Domain")


def footprint(requests: Mapping[str, Fraction]) -> Amounts:
    """What a pod with these requests takes from its node. Every amount is above 0."""
    amounts = [(name, quantity.to_amount(name, requests[name])) for name in sorted(requests) if name != "pods"]
    return (*(each for each in amounts if each[1]), ("pods", 1))


def first_ranks(pods: int, places: Iterable[tuple[Domain, int]]) -> Iterator[tuple[Domain, int]]:
    """The places of the first so many ranks, given the pods of each domain in order."""
    for domain, count in places:
        if share := min(count, pods):
            yield domain, share
            pods -= share


_MAX_CAUSES = 8


class NodeInfo(msgspec.Struct, frozen=True):
    """A Kubernetes node, without anything that a heartbeat changes."""

    name: str
    labels: dict[str, str]
    allocatable: dict[str, int]
    taints: tuple[Taint, ...] = ()
    """Only those that keep pods away."""
    ready: bool | None = True
    """None if it has no such condition."""
    cordoned: bool = False
    unready_since: float = 0.0


class Needs(msgspec.Struct, frozen=True, cache_hash=True):
    """What one pod asks of a node."""

    amounts: Amounts
    node_selector: tuple[tuple[str, str], ...] = ()
    required_affinity: tuple[NodeSelectorTerm, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    preferred_affinity: tuple[PreferredTerm, ...] = ()
    volumes: tuple[tuple[NodeSelectorTerm, ...], ...] = ()
    """The node affinity of each volume to which one of its claims is bound."""


class PlacementRequest(NamedTuple):
    """A pod set that is to be placed on the nodes of a flavor."""

    pod_set: str
    flavor: str
    pods: int
    needs: Needs
    request: TopologyRequest


class Placed(msgspec.Struct, frozen=True):
    """Where the pods of one pod set go."""

    pod_set: str
    flavor: str
    amounts: Amounts
    """Of one pod."""
    levels: tuple[str, ...]
    domains: Domains

    @property
    def on_nodes(self) -> bool:
        return self.levels[-1] == HOSTNAME


class Cause(StrEnum):
    NOT_READY = "NotReady"
    CORDONED = "Cordoned"
    UNLABELLED = "Unlabelled"
    TAINT = "Taint"
    SELECTOR = "Selector"
    AFFINITY = "Affinity"
    VOLUME = "Volume"
    FULL = "Full"


class Exclusion(NamedTuple):
    """Why a node takes none of the pods."""

    cause: Cause
    subject: str = ""
    """The label, taint or resource."""

    def describe(self) -> str:
        """The words that follow "nodes that"."""
        return {
            Cause.NOT_READY: "are not ready",
            Cause.CORDONED: "are cordoned",
            Cause.UNLABELLED: "lack the label {}",
            Cause.TAINT: "have the taint {}",
            Cause.SELECTOR: "do not match the node selector {}",
            Cause.AFFINITY: "do not match the node affinity",
            Cause.VOLUME: "cannot reach its volumes",
            Cause.FULL: "have too little free {}",
        }[self.cause].format(self.subject)


class Unplaced(NamedTuple):
    """Why a pod set found no place."""

    pod_set: str
    flavor: str
    pods: int
    level: str = ""
    """The level of which one domain had to hold them all, if any."""
    slices: tuple[tuple[str, int], ...] = ()
    """The level and size of each layer."""
    best: Path = ()
    """The domain that came closest. Empty stands for all the flavor's nodes."""
    short: int = 0
    """For how many more pods that domain would need room."""
    ruled_out: tuple[tuple[Exclusion, int], ...] = ()
    """How many nodes take none of the pods, by their first reason."""
    fault: str = ""
    """What is wrong, if more room would not help."""

    @property
    def lasting(self) -> Unplaced:
        """Without the figures and causes that change as other pods come and go."""
        lasting = tuple((exclusion, 0) for exclusion, _ in self.ruled_out if exclusion.cause is not Cause.FULL)
        return self._replace(best=(), short=0, ruled_out=lasting)

    def describe(self) -> str:
        if self.fault:
            return f"pod set {self.pod_set} cannot be placed on flavor {self.flavor}, as {self.fault}"
        where = f"within one {self.level} of" if self.level else "on"
        pods = f"{self.pods} pod{'s' * (self.pods != 1)}"
        text = f"pod set {self.pod_set} needs room for {pods} {where} flavor {self.flavor}"
        if self.slices:
            text += ", in slices of " + " and ".join(f"{size} per {level}" for level, size in self.slices)
        if causes := [exclusion.describe() for exclusion, _ in self.lasting.ruled_out[:_MAX_CAUSES]]:
            text += f" (not counting nodes that {' or '.join(causes)})"
        return text
