"""The annotation that records what a job's pods were found to request, so that it is queued at that size.

The pod sets themselves stay as they are: they must go on matching the job, whose templates are restored from them.
"""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from pykueue.api import keys, quantity
from pykueue.api.core import PodSpec
from pykueue.api.meta import Wire
from pykueue.api.workload import Workload
from pykueue.queueing.requests import Amounts, ResourceRules, chargeable, pod_requests


class RealSize(Wire, frozen=True):
    """The charge for one pod of a pod set."""

    asks: dict[str, str]
    """The charge by the pod set's template. Once an edit changes that, the record no longer applies."""
    runs: dict[str, str]
    """The charge by the pods that were found running."""

    @classmethod
    def of(cls, asks: Mapping[str, int], runs: Mapping[str, int]) -> RealSize:
        return cls(_quantities(asks), _quantities(runs))


def recorded(workload: Workload) -> dict[str, RealSize]:
    """The real sizes by pod set. Raises `msgspec.DecodeError`."""
    text = workload.metadata.annotations.get(keys.REAL_SIZE)
    return msgspec.json.decode(text, type=dict[str, RealSize]) if text else {}


def raised(
    workload: Workload, pod_set: str, spec: PodSpec, rules: ResourceRules, charge: dict[str, int], requests: Amounts
) -> tuple[dict[str, int], Amounts]:
    """A pod's charge and its requests of a node, raised to the real size. Raises `DecodeError` and `QuantityError`."""
    size = recorded(workload).get(pod_set)
    if size is None or size.asks != _quantities(chargeable(pod_requests(spec, (), {})[0], rules)):
        return charge, requests
    runs = {name: quantity.parse(value) for name, value in size.runs.items()}
    charge = charge | {name: max(charge.get(name, 0), quantity.to_amount(name, runs[name])) for name in runs}
    return dict(sorted(charge.items())), {name: max(value, runs.get(name, value)) for name, value in requests.items()}


def annotation(workload: Workload, found: Mapping[str, RealSize]) -> str:
    """The annotation with these sizes. No amount falls, or two resources could take turns to stop a job."""
    sizes = recorded(workload)
    for name, new in found.items():
        old = sizes[name].runs if name in sizes and sizes[name].asks == new.asks else {}
        larger = {each: max(value, old.get(each, value), key=quantity.parse) for each, value in new.runs.items()}
        sizes[name] = RealSize(new.asks, old | larger)
    return msgspec.json.encode(sizes, order="sorted").decode()


def _quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {name: quantity.format_clamped(name, amount) for name, amount in amounts.items()}
