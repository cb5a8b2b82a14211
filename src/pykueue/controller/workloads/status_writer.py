"""Getting a status onto the API server in a way that Kueue could take over from.

Kueue clears a field by leaving it out of a server-side apply as `kueue-admission`, so we set fields the same way. An
apply cannot remove what another manager also owns, so such removals go by merge patch.
"""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.meta import Json
from pykueue.api.workload import Workload, WorkloadStatus
from pykueue.kube import Store, merge_patch

_OUR_CONDITIONS = frozenset(
    {
        state.QUOTA_RESERVED,
        state.ADMITTED,
        state.PODS_READY,
        state.EVICTED,
        state.PREEMPTED,
        state.REQUEUED,
        state.DEACTIVATION_TARGET,
        state.WAITING_FOR_REPLACEMENT_PODS,
        state.FINISHED,
        state.TIME_LIMIT,
        state.SCHEDULING_FAILED,
    }
)


async def write_status(store: Store[Workload], seen: Workload, wanted: WorkloadStatus) -> Workload:
    listed = {check.name for check in wanted.admission_checks}
    kept = tuple(check for check in seen.status.admission_checks if check.name in listed)
    seen = await _patch(
        store, seen, replace(seen.status, admission_checks=kept, reclaimable_pods=wanted.reclaimable_pods)
    )
    if _differ(seen.status, wanted):
        ours = tuple(condition for condition in wanted.conditions if condition.type in _OUR_CONDITIONS)
        body = {"status": replace(wanted, conditions=ours, reclaimable_pods=(), preemption_gates=())}
        seen = await store.apply(seen, body, manager=state.ADMISSION_MANAGER, subresource="status")
    return await _patch(store, seen, wanted)


async def _patch(store: Store[Workload], seen: Workload, wanted: WorkloadStatus) -> Workload:
    if not _differ(seen.status, wanted):
        return seen
    patch = merge_patch(_as_json(seen.status), _as_json(wanted))
    return await store.patch(seen, {"status": patch}, subresource="status")


def _differ(left: WorkloadStatus, right: WorkloadStatus) -> bool:
    return left != right and _in_order(left) != _in_order(right)


def _in_order(status: WorkloadStatus) -> WorkloadStatus:
    """The server may merge lists into another order than ours."""
    return replace(status, conditions=tuple(sorted(status.conditions, key=lambda condition: condition.type)))


def _as_json(status: WorkloadStatus) -> Json:
    fields: Json = msgspec.to_builtins(_in_order(status))
    return fields
