"""How a new slice of an elastic job takes over from the running one: its quota, its nodes and its record."""

from collections.abc import Iterable

from msgspec.structs import replace

from pykueue.scheduler.decisions import Grant
from pykueue.scheduler.placement import Placed, PlacementRequest, first_ranks
from pykueue.scheduler.quota import FlavorResource, Usage
from pykueue.scheduler.records import Pending, Reserved


class ReplacedSlices:
    """The slices whose successors hold quota. They are not charged, but are again if the succession is undone."""

    def __init__(self) -> None:
        self._records: dict[str, Reserved | None] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._records

    def keep(self, key: str, record: Pending | Reserved | None) -> None:
        self._records[key] = record if isinstance(record, Reserved) else None

    def restore(self, key: str) -> Reserved | None:
        """Forget a slice. Returns the record to charge again, if the slice still runs."""
        return self._records.pop(key, None)


def charge_of(grants: Iterable[Grant], replaced: Reserved) -> Usage:
    """What a successor is charged. Quota that a smaller one frees is not free until its admission is stored."""
    total: Usage = {}
    for grant in grants:
        for resource, flavor in grant.flavors.items():
            pair = FlavorResource(flavor, resource)
            total[pair] = total.get(pair, 0) + grant.amounts[resource]
    return total | {pair: max(amount, total.get(pair, 0)) for pair, amount in replaced.usage.items()}


def split_placement(
    requests: Iterable[PlacementRequest], replaced: Reserved | None, *, trim: bool
) -> tuple[dict[str, Placed], list[PlacementRequest]]:
    """The placements that a successor keeps, by pod set, and the requests for the pods that it adds to them."""
    running = {placed.pod_set: placed for placed in replaced.placed} if replaced else {}
    kept, added = {}, []
    for request in requests:
        if placed := running.get(request.pod_set):
            domains = tuple(first_ranks(request.pods, placed.domains)) if trim else placed.domains
            kept[request.pod_set] = replace(placed, domains=domains)
            request = request._replace(pods=max(0, request.pods - sum(pods for _, pods in placed.domains)))
        added.append(request)
    return kept, added
