"""What a viewer can do to a job. Each write is made with their own credentials, by the code that the commands run."""

import asyncio
from datetime import UTC, datetime
from typing import Literal

import msgspec

from pykueue.api import state
from pykueue.api.access import Access
from pykueue.api.arrays import JobArray
from pykueue.api.explanation import Edit, Remedy
from pykueue.api.meta import Json, ObjectMeta, Resource, Wire
from pykueue.api.resources import POD, SELF_ACCESS_REVIEW
from pykueue.api.workload import Workload
from pykueue.client import related, resubmitting
from pykueue.client.asynchronous import from_client
from pykueue.client.rows import job_rows
from pykueue.client.summary import type_name
from pykueue.kube import Client, Request, requests
from pykueue.web import lookups
from pykueue.web.errors import Unavailable
from pykueue.web.rows import Row
from pykueue.web.viewer import Viewer

Action = Literal["cancel", "hold", "resume", "resubmit", "remedy"]

_ARRAY = type_name(JobArray.resource.kind, JobArray.resource.group)


class Confirmed(Wire, frozen=True):
    """What the viewer has agreed to. Nothing is done if that is no longer what they were shown."""

    action: Action
    uid: str
    remedy: Remedy | None = None


async def offered(viewer: Viewer, row: Row) -> list[Action]:
    """The actions that make sense for a job as it stands, and that the viewer's rights allow."""
    workload, client = row.workload, viewer.client
    job, *_ = await related.owners_of(client, workload.metadata)
    may_delete, may_annotate, may_create, administers = await asyncio.gather(
        _may(client, "delete", job.resource, job.namespace, job.name),
        _may(client, "patch", job.resource, job.namespace, job.name),
        _may(client, "create", job.resource, job.namespace),
        _may(client, "patch", Workload.resource, job.namespace, workload.metadata.name),
    )
    possible: dict[Action, bool] = {
        "hold": row.state in ("Waiting", "Reserved", "Running")
        and workload.spec.active
        and (may_annotate or administers),
        "resume": row.state == "Inactive" and (administers or (may_annotate and state.owner_may_resume(workload))),
        "resubmit": may_create and resubmitting.can_repeat(job.resource),
        "cancel": may_delete and row.state not in ("Succeeded", "Failed"),
    }
    return [action for action, is_possible in possible.items() if is_possible]


async def offered_for_array(viewer: Viewer, array: JobArray) -> list[Action]:
    meta, [listed] = array.metadata, job_rows((), datetime.now(UTC), job_arrays=[array])
    may_delete, may_annotate, may_create = await asyncio.gather(
        _may(viewer.client, "delete", array.resource, meta.namespace, meta.name),
        _may(viewer.client, "patch", array.resource, meta.namespace, meta.name),
        _may(viewer.client, "create", array.resource, meta.namespace),
    )
    possible: dict[Action, bool] = {
        "hold": may_annotate and listed.state in ("Waiting", "Running"),
        "resume": may_annotate and listed.state == "Stopped",
        "resubmit": may_create,
        "cancel": may_delete and not listed.has_ended,
    }
    return [action for action, is_possible in possible.items() if is_possible]


async def may_read_logs(client: Client, namespace: str) -> bool:
    return await _may(client, "get", POD, namespace, part="log")


async def explanation(viewer: Viewer, row: Row) -> Json:
    """The explanation, with the indexes of the remedies that the viewer could apply."""
    told = await lookups.explanation(viewer, row)
    allowed = await asyncio.gather(*(_may_apply(viewer.client, each) for each in told.remedies))
    return dict(msgspec.to_builtins(told), applicable=[index for index, may in enumerate(allowed) if may])


async def carry_out(viewer: Viewer, row: Row, confirmed: Confirmed) -> Json:
    """Returns what happened in words and, for a new job, its page and key."""
    _require_same(row.workload.metadata, confirmed)
    if confirmed.action == "remedy":
        return await _apply(viewer, row, confirmed.remedy)
    return await _change(viewer, row.summary.namespace, row.reference, row.title, confirmed.action)


async def carry_out_on_array(viewer: Viewer, array: JobArray, confirmed: Confirmed) -> Json:
    _require_same(meta := array.metadata, confirmed)
    return await _change(viewer, meta.namespace, f"{_ARRAY}/{meta.name}", meta.name, confirmed.action)


def _require_same(found: ObjectMeta, confirmed: Confirmed) -> None:
    if confirmed.uid != found.uid:
        raise Unavailable("Changed", "Another job has taken this name. Nothing was done.")


async def _change(viewer: Viewer, namespace: str, reference: str, title: str, action: Action) -> Json:
    async with from_client(viewer.client) as everywhere:
        sdk = everywhere.in_namespace(namespace)
        match action:
            case "cancel":
                return {"message": f"Cancelled {', '.join(await sdk.cancel(reference))}."}
            case "hold":
                await sdk.stop(reference)
                return {"message": f"{title} is held."}
            case "resume":
                await sdk.resume(reference)
                return {"message": f"{title} is resumed."}
            case "resubmit":
                kind, _, name = (await sdk.resubmit(reference)).partition("/")
                page, key = ("jobarrays", name) if kind == _ARRAY else ("workloads", f"{kind.partition('.')[0]}:{name}")
                return {"message": f"Submitted {name}.", "page": page, "key": f"{namespace}/{key}"}
    raise Unavailable("BadRequest", "A remedy is for one Workload. Open a point of the array.")


async def _apply(viewer: Viewer, row: Row, remedy: Remedy | None) -> Json:
    """Only what the scheduler proposes now is applied, so this is no way to send any other patch."""
    if remedy is None or not remedy.edits or remedy not in (await lookups.explanation(viewer, row)).remedies:
        raise Unavailable("Changed", "Things have changed, and this is no longer proposed. Nothing was done.")
    for params in ({"dryRun": "All"}, {}):  # so that a refusal leaves no remedy half applied
        for edit in remedy.edits:
            resource, target = _resource_of(edit), edit.target
            path = requests.patch(resource, f"{target.namespace}/{target.name}".lstrip("/"), {}, edit.subresource).path
            request = Request("PATCH", path, params, msgspec.json.encode(edit.patch), "application/json-patch+json")
            await viewer.client.write(request, repeatable=False)
    return {"message": f"Done: {remedy.text}."}


def _resource_of(edit: Edit) -> Resource:
    group, _, version = edit.api_version.rpartition("/")
    return Resource(group, version, edit.target.kind, edit.plural, bool(edit.target.namespace))


async def _may_apply(client: Client, remedy: Remedy) -> bool:
    for edit in remedy.edits:
        if not await _may(
            client, "patch", _resource_of(edit), edit.target.namespace, edit.target.name, edit.subresource
        ):
            return False
    return bool(remedy.edits)


async def _may(client: Client, verb: str, resource: Resource, namespace: str, name: str = "", part: str = "") -> bool:
    access = Access(
        verb, group=resource.group, resource=resource.plural, subresource=part, namespace=namespace, name=name
    )
    review = await client.read(requests.create(SELF_ACCESS_REVIEW, {"spec": {"resourceAttributes": access}}))
    return bool(msgspec.json.decode(review)["status"].get("allowed"))
