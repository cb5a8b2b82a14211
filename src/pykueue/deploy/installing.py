"""`pykueue install` and `uninstall`.

Repeating an install upgrades, and keeps the values that are not given again. An uninstall removes the controller, and
all that would block the cluster without it.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

from msgspec.structs import replace

from pykueue.api import keys, names
from pykueue.api.arrays import JobArray
from pykueue.api.config.document import parse_documents
from pykueue.api.config.settings import InternalCertManagement
from pykueue.api.crds import KINDS, custom_resource_definitions
from pykueue.api.fields import STORED_VERSION
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.resources import (
    API_SERVICE,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    JOB,
    POD,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
)
from pykueue.api.v1beta1 import V1BETA1
from pykueue.api.v1beta1.definitions import conversion_route, definitions_replacing, served_versions
from pykueue.api.workload import Workload
from pykueue.clusters.objects import MADE_BY
from pykueue.deploy import versions
from pykueue.deploy.gated_jobs import gated_jobs, ungate
from pykueue.deploy.kueue_values import LIMITS
from pykueue.deploy.manifests import ISSUED_SECRET, ISSUER_SECRET, manifests
from pykueue.deploy.objects import key_of, resource_of
from pykueue.deploy.templating import When
from pykueue.deploy.values import Values, updated, values_of
from pykueue.deploy.verifying import api_problem, webhook_problem
from pykueue.install.api_services import API_SERVICES
from pykueue.install.crds import ensure_namespace, installed_crds
from pykueue.install.webhooks import NAMES
from pykueue.kube import ApiError, Client, Conflict, Forbidden, KubeError, NotFound, requests

MANAGER = "pykueue-install"
V1BETA1_HINT = (
    "Manifests at kueue.x-k8s.io/v1beta1, as most published ones are, will be refused. Convert them with"
    " `pykueue migrate FILE`, or install again with {setting}."
)
HISTORY_HINT = (
    "Single runs are kept in each pod, so after an upgrade `pykueue history` has only the last few thousand. Usage and"
    " Budgets lose nothing."
)
HISTORY_FIX = (
    "To keep them all, name a PostgreSQL database: kubectl -n {namespace} create secret generic"
    f" {names.HISTORY_SECRET} --from-literal=url=postgresql://USER:PASSWORD@HOST/DATABASE"
)
_VERSION = version("pykueue")
_SETTLING_SECONDS = 60.0  # for endpoints and CA bundles to reach every API server
_MOST_NAMED = 20
_JOINED = ",".join(map("=".join, MADE_BY.items()))
_KUEUES = f"{names.NAME_LABEL}=kueue,control-plane=controller-manager"
_POLL = 0.5
_FINALIZERS = (keys.RESOURCE_IN_USE, keys.MANAGED, keys.ARRAY, keys.AWAITED)
_FIRST = ("ClusterRoleBinding", "RoleBinding", "Deployment")
"""Without its rights the controller can undo nothing, however long its pods take to end."""


class Refusal(KubeError):
    """The cluster is in a state that a person must resolve first."""

    def __str__(self) -> str:
        return "\n".join(str(KubeError(line)) for line in self.args[0].splitlines())


class Plan(NamedTuple):
    values: Values
    objects: list[Json]
    is_new: bool
    """Whether the cluster has had neither pykueue nor Kueue."""


async def plan(client: Client, namespace: str, given: Json, *, reset: bool, check_version: bool) -> Plan:
    """What to apply, given values that outrank the installed ones. It changes nothing.

    Raises `Refusal`, `StoredVersionError` or `ConfigurationError`.
    """
    await require_ours(client, namespace, "install")
    kept = await _installed_values(client, namespace)
    given = updated({"image": kept.get("image")} if reset else kept, given)
    values = values_of(given, f"ConfigMap {namespace}/{names.SETTINGS}", namespace)
    existing = await installed_crds(client)
    crds = definitions_replacing(existing, {}, serve_v1beta1=values.serve_v1beta1)
    values = replace(values, serve_v1beta1=V1BETA1 in served_versions(crds[0]))
    deployment = await client.find(DEPLOYMENT, f"{namespace}/{names.CONTROLLER}")
    objects = rendered(values, namespace, deployment, check_version=check_version)
    if check_version and versions.release(versions.installed_version(deployment)) > versions.release(_VERSION):
        await _require_no_newer_fields(client, crds)
    for resource in dict.fromkeys(map(resource_of, objects)):
        await _require_served(client, resource)
    to_remember = {name: value for name, value in given.items() if name not in ("config", "jobKinds")}
    next(obj for obj in objects if obj["kind"] == "ConfigMap")["metadata"]["annotations"] = {
        keys.INSTALLED_VALUES: json.dumps(to_remember)
    }
    return Plan(values, objects, is_new=not existing)


def rendered(values: Values, namespace: str, deployment: Json | None = None, *, check_version: bool) -> list[Json]:
    if not values.image:
        raise Refusal("no image is set; build one from the Dockerfile, and name it with --image")
    if check_version and (mismatch := versions.mismatch(_VERSION, values.image, deployment)):
        raise Refusal(f"nothing was changed: {mismatch}. If that version is wrong, add --skip-version-check")
    return values.manifests(namespace)


async def apply(client: Client, namespace: str, objects: Sequence[Json]) -> None:
    """Also deletes what an earlier installation had and this one has not."""
    await ensure_namespace(client, namespace)
    await _try_deployment(client, next(obj for obj in objects if obj["kind"] == DEPLOYMENT.kind))
    converting = {crd["metadata"]["name"] for crd in await installed_crds(client) if conversion_route(crd)}
    for obj in objects:
        if obj["kind"] == CRD.kind and key_of(obj) in converting and not conversion_route(obj):
            await stop_converting(client, obj)
        await client.apply(resource_of(obj), key_of(obj), obj, manager=MANAGER)
    wanted = {(resource_of(obj), key_of(obj)) for obj in objects}
    for resource, key in await installed(client):
        if (resource, key) not in wanted:
            await delete(client, resource, key)


async def wait_until_rolled_out(client: Client, namespace: str, seconds: float) -> None:
    try:
        async with asyncio.timeout(seconds):
            while not _rolled_out(await client.get(DEPLOYMENT, f"{namespace}/{names.CONTROLLER}")):
                await asyncio.sleep(_POLL)
    except TimeoutError:
        raise Refusal(
            f"everything was applied, but the controller was not ready within {seconds:g} s; see"
            f" `kubectl -n {namespace} describe pods`, then run this again, or `pykueue uninstall`"
        ) from None


async def wait_until_reached(client: Client, plan: Plan, seconds: float) -> str:
    """Wait until the API server reaches the controller, and return a line on what was checked. Raises `Refusal`."""
    deadline = asyncio.get_running_loop().time() + min(seconds, _SETTLING_SECONDS)
    has_apis = any(obj["kind"] == API_SERVICE.kind for obj in plan.objects)
    while True:
        checked = f"The API server reaches its webhooks{' and its aggregated APIs' * has_apis}."
        try:
            problem = await webhook_problem(client, STORED_VERSION)
            if plan.values.serve_v1beta1 and not problem:
                problem = await webhook_problem(client, V1BETA1)
        except ApiError as error:  # such as a policy of the site's on ClusterQueues
            problem, checked = "", f"Its webhooks could not be checked, as a dry run was refused: {error.message}"
        if has_apis and not problem:
            problem = await api_problem(client)
        if not problem:
            return checked
        if asyncio.get_running_loop().time() > deadline:
            raise Refusal(f"everything was applied, but {problem} Then run this again, or `pykueue uninstall`.")
        await asyncio.sleep(_POLL)


async def controllers(client: Client) -> list[Json]:
    """The Deployments of pykueue or Kueue, in any namespace. Kueue's chart can also give its own another name."""
    named = await client.list(DEPLOYMENT, field_selector=f"metadata.name={names.CONTROLLER}")
    return named + await client.list(DEPLOYMENT, label_selector=_KUEUES)


async def require_ours(client: Client, namespace: str, verb: str) -> None:
    for found in await controllers(client):
        if not names.is_ours(found):
            raise Refusal(
                f"Deployment {key_of(found)} is Kueue's, so nothing was changed; `pykueue doctor` says how to switch"
            )
        if (manager := found["metadata"]["labels"].get(names.MANAGER_LABEL)) != names.PYKUEUE:
            raise Refusal(f"{manager} manages Deployment {key_of(found)}, so nothing was changed; {verb} with that")
        if (home := found["metadata"]["namespace"]) != namespace:
            raise Refusal(f"pykueue is installed in the namespace {home}, so nothing was changed; add `-n {home}`")


async def installed(client: Client) -> list[tuple[Resource, str]]:
    """What `apply` has put there, but for the CRDs."""
    found = []
    selector = f"{names.NAME_LABEL}={names.PYKUEUE},{names.MANAGER_LABEL}={names.PYKUEUE}"
    for resource in dict.fromkeys(resource_of(_inside(obj)) for topic in manifests().values() for obj in topic):
        if resource != CRD:
            with contextlib.suppress(NotFound):
                found += [(resource, key_of(obj)) for obj in await client.list(resource, label_selector=selector)]
    return found


async def delete(client: Client, resource: Resource, key: str) -> None:
    with contextlib.suppress(NotFound):
        await client.delete(resource, key)


async def stop_converting(client: Client, definition: Json) -> None:
    """Remove a CRD's conversion webhook. An apply would leave the CA bundle behind, which is another writer's."""
    spec = {"conversion": {"strategy": "None", "webhook": None}, "versions": definition["spec"]["versions"]}
    await client.patch(CRD, key_of(definition), {"spec": spec})


async def _installed_values(client: Client, namespace: str) -> Json:
    """The values last given, with the settings as they are now. Kueue's ConfigMap has the same name and key."""
    if (found := await client.find(CONFIG_MAP, f"{namespace}/{names.SETTINGS}")) is None:
        return {}

    def documents(text: str) -> list[Any]:
        return [document for document, _ in parse_documents(text.encode(), f"ConfigMap {key_of(found)}", LIMITS)]

    data = found.get("data", {})
    config, job_kinds = (documents(data.get(key, "")) for key in (names.CONFIG_KEY, names.JOB_KINDS_KEY))
    settings = {"config": config[0] if config else {}, "jobKinds": job_kinds}
    remembered: Json = json.loads(found["metadata"].get("annotations", {}).get(keys.INSTALLED_VALUES, "{}"))
    return settings | remembered


async def _require_no_newer_fields(client: Client, crds: Sequence[Json]) -> None:
    """Refuse to roll back while objects use fields that the older CRDs lack, which the API server would drop."""
    lines = []
    for spec in (crd["spec"] for crd in crds):
        stored = next(each for each in spec["versions"] if each["storage"])
        kind, plural = spec["names"]["kind"], spec["names"]["plural"]
        with contextlib.suppress(NotFound):
            for obj in await client.list(
                Resource(spec["group"], stored["name"], kind, plural, spec["scope"] != "Cluster")
            ):
                found = versions.unknown_fields(
                    {"spec": obj.get("spec")} if "spec" in obj else {}, stored["schema"]["openAPIV3Schema"]
                )
                if paths := sorted(set(found)):
                    lines.append(f"- {kind} {key_of(obj)}: {', '.join(paths)}")
    if lines:
        more = [f"- and {len(lines) - _MOST_NAMED} more"] * (len(lines) > _MOST_NAMED)
        problem = f"nothing was changed: pykueue {_VERSION} lacks fields that these objects use"
        raise Refusal(
            "\n".join(
                [f"{problem}; remove them, or add --skip-version-check to lose them", *lines[:_MOST_NAMED], *more]
            )
        )


async def _try_deployment(client: Client, deployment: Json) -> None:
    """Dry-run the Deployment, whose values only the API server can check, so that no install fails halfway."""
    request = requests.apply(DEPLOYMENT, key_of(deployment), deployment, MANAGER, "")
    try:
        await client.write(dataclasses.replace(request, params={**request.params, "dryRun": "All"}), repeatable=False)
    except ApiError as error:
        raise Refusal(f"the Deployment would be refused, so nothing was applied: {error}") from None


async def _require_served(client: Client, resource: Resource) -> None:
    try:
        await client.discover(resource.group, resource.version, resource.kind)
    except NotFound:
        problem = f"this cluster does not serve {resource.kind} ({resource.api_version}), so nothing was changed"
        raise Refusal(f"{problem}; install what provides it, or turn off the value that asks for it") from None


def _rolled_out(deployment: Json) -> bool:
    status, wanted = deployment["status"], deployment["spec"]["replicas"]
    counts = {status.get(count, 0) for count in ("replicas", "updatedReplicas", "availableReplicas")}
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {wanted}


def _inside(part: Any) -> Any:
    return _inside(part.content) if isinstance(part, When) else part


class Step(NamedTuple):
    description: str
    run: Callable[[], Awaitable[list[str] | None]]
    """Returns a line for each thing that it had to leave undone."""


async def require_no_gated_job(client: Client) -> None:
    """Refuse while a running job needs the controller to release its new pods."""
    if running := [job for job in await gated_jobs(client) if job.admitted_workload]:
        lines = [
            f"- {job}: pykueue stop workload {job.admitted_workload} -n {job.key.partition('/')[0]}" for job in running
        ]
        problem = "nothing was changed: without the controller, no new pod of these running jobs could start"
        raise Refusal("\n".join([f"{problem}. Let them end or stop them, or add --force", *lines]))


async def uninstallation(
    client: Client, namespace: str, *, keep_finalizers: bool, delete_queues: bool, force: bool
) -> list[Step]:
    """The steps of an uninstall, in order and not yet run. Raises `Refusal` or `StoredVersionError`."""
    await require_ours(client, namespace, "uninstall")
    if not (keep_finalizers or force):
        await require_no_gated_job(client)
    objects = dict.fromkeys([*await _callbacks(client), *await installed(client)])
    if not keep_finalizers:
        objects |= dict.fromkeys(await _joined(client, "", CLUSTER_ROLE_BINDING, CLUSTER_ROLE, ROLE_BINDING, ROLE))
    steps = [_deletion(client, *each) for each in sorted(objects, key=lambda each: each[0].kind not in _FIRST)]
    steps += await _remaining(client, namespace, keep_finalizers=keep_finalizers)
    if delete_queues:
        steps += [_deletion(client, CRD, crd["metadata"]["name"]) for crd in custom_resource_definitions()]
    return steps


async def leftovers(client: Client, namespace: str, *, keep_finalizers: bool = False) -> list[Step]:
    """What remains to be done once another tool has deleted the installed objects. Raises `Refusal` before that."""
    for found in await controllers(client):
        if not Untyped.of(found).metadata.deleting:
            raise Refusal(f"Deployment {key_of(found)} is still there, so nothing was changed; uninstall that first")
    return await _remaining(client, namespace, keep_finalizers=keep_finalizers)


async def _remaining(client: Client, namespace: str, *, keep_finalizers: bool) -> list[Step]:
    existing = await installed_crds(client)
    converting = {crd["metadata"]["name"] for crd in existing if conversion_route(crd)}
    steps = [
        Step(f"stop serving v1beta1 of {crd['metadata']['name']}", partial(stop_converting, client, crd))
        for crd in definitions_replacing(existing, {}, serve_v1beta1=False)
        if crd["metadata"]["name"] in converting
    ]
    if not keep_finalizers:
        steps.append(Step("remove our finalizers from queues, Workloads, jobs and pods", partial(_release_all, client)))
        steps.append(Step("remove our scheduling gates from suspended jobs and from pods", partial(ungate, client)))
        steps += [_deletion(client, *each) for each in await _joined(client, namespace, SECRET, SERVICE_ACCOUNT)]
    certificates = InternalCertManagement().webhook_secret_name, ISSUED_SECRET, ISSUER_SECRET
    present = {key_of(each) for each in await client.list(SECRET, namespace)}
    return steps + [
        _deletion(client, SECRET, key) for name in certificates if (key := f"{namespace}/{name}") in present
    ]


async def _joined(client: Client, namespace: str, *resources: Resource) -> list[tuple[Resource, str]]:
    """What `cluster join` made here: on a manager its tokens for workers, on a worker the manager's account."""
    return [
        (resource, key_of(obj))
        for resource in resources
        for obj in await client.list(resource, namespace, label_selector=_JOINED)
    ]


async def _callbacks(client: Client) -> list[tuple[Resource, str]]:
    """The webhook configurations and APIServices, by name: `pykueue controller --install` does not label them."""
    named = (*NAMES.items(), *((API_SERVICE, name) for name in API_SERVICES))
    return [(resource, name) for resource, name in named if await client.find(resource, name)]


def _deletion(client: Client, resource: Resource, key: str) -> Step:
    return Step(f"delete {resource.kind} {key}", partial(delete, client, resource, key))


async def _release_all(client: Client) -> None:
    job_kinds = {(each.api_version, each.kind) for each in (JOB, JobArray.resource)}
    for resource in (*(kind.resource for kind in KINDS), POD):
        with contextlib.suppress(NotFound):
            released = await _release_each(client, resource)
            if resource == Workload.resource:
                job_kinds |= {(owner.api_version, owner.kind) for each in released if (owner := each.controller)}
    for api_version, kind in sorted(job_kinds - {(POD.api_version, POD.kind)}):
        group, _, version = api_version.rpartition("/")
        with contextlib.suppress(Forbidden, NotFound):  # the chart's hook may list only the kinds that are queued
            await _release_each(client, await client.discover(group, version, kind))


async def _release_each(client: Client, resource: Resource) -> list[ObjectMeta]:
    listed = await client.list(resource, label_selector=keys.MANAGED if resource == POD else "")
    found = [Untyped.of(each).metadata for each in listed]
    await asyncio.gather(*(_release(client, resource, each) for each in found))
    return found


async def _release(client: Client, resource: Resource, metadata: ObjectMeta) -> None:
    with contextlib.suppress(NotFound):
        while (others := [name for name in metadata.finalizers if name not in _FINALIZERS]) != [*metadata.finalizers]:
            patch: Json = {"finalizers": others or None, "resourceVersion": metadata.resource_version}
            try:
                await client.patch(resource, metadata.key, {"metadata": patch})
                return
            except Conflict:
                metadata = Untyped.of(await client.get(resource, metadata.key)).metadata
