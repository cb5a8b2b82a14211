"""An API server in memory for the dashboard: with the real controller behind it, or with objects put there as they are.

It has the reviews, the aggregated APIs and enough of RBAC. A user's token is their name.
"""

import asyncio
import re
from collections import Counter
from contextlib import asynccontextmanager
from copy import deepcopy

import aiohttp
import msgspec
from playwright.async_api import expect

from pykueue.api.explanation import OUTLINES, Subject
from pykueue.controller.explain.outlines import encoded_outlines
from pykueue.kube import ApiError, Client, Response
from pykueue.web.server import serving
from pykueue.web.shared.server import serving_shared
from pykueue.web.shared.settings import Settings
from tests.explain.memory import _Transport, cluster_in_memory
from tests.faults.rest import selects
from tests.support.cluster import job_body

OWNER = "owner"
"""Whose credentials the dashboard runs with."""
LONG_AGO = "2026-01-01T00:00:00Z"
USER_ROLE = ("workloads", "localqueues", "jobs", "pods", "events")
_PATH = re.compile(r"/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/([^/]+))?(?:/([^/]+))?(?:/([^/]+))?(?:/([^/]+))?")


class Stage:
    """A `Transport`. `rights` has each user's pairs of a plural, or `plural/name`, and a namespace; "" is for all."""

    def __init__(self, inner=None, insight=None):
        self._inner, self._insight = inner or _Transport(), insight
        self.client = Client(self, server="https://memory")
        self.rights: dict[str, set[tuple[str, str]]] = {}
        self.watches, self.reviews = Counter(), 0
        self.frozen = ""
        """Requests whose path starts with this get no answer."""

    def grant(self, user, *plurals, namespace=""):
        self.rights.setdefault(user, set()).update((plural, namespace) for plural in plurals)

    def put(self, plural, key, metadata=None, **fields):
        """Store an object as it is, status and all."""
        namespace, _, name = key.rpartition("/")
        server, where = self._inner._server, {"namespace": namespace} if namespace else {}
        meta = {"name": name, **where, "uid": f"uid-{name}", "generation": 1, "creationTimestamp": LONG_AGO}
        body = {"metadata": meta | (metadata or {}), **deepcopy(fields)}
        server._commit("test", plural, server.objects[plural].get(key), body)

    def remove(self, plural, key):
        self._inner._server.delete("test", plural, key)

    def queue(self, name, quotas, cohort="", flavor="gpu-flavor", **spec):
        """`quotas` has the nominal quota and the usage of each resource, and then any limits."""
        usage = [{"name": flavor, "resources": [{"name": each, "total": quotas[each][1]} for each in quotas]}]
        status = {"conditions": [condition("Active")], "flavorsReservation": usage, "flavorsUsage": usage}
        spec |= {"cohortName": cohort, "resourceGroups": groups(quotas, flavor)}
        self.put("clusterqueues", name, spec=spec, status=status)

    def local_queue(self, key, cluster_queue, active=None):
        self.put(
            "localqueues",
            key,
            spec={"clusterQueue": cluster_queue},
            status={"conditions": [active or condition("Active")]},
        )

    def job(self, key, *conditions, cpu=1, count=1, metadata=None, **status):
        """The Workload of a Job, which is called `job-NAME`."""
        namespace, _, name = key.partition("/")
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": f"job-uid-{name}", "controller": True}
        spec = {
            "queueName": "main",
            "podSets": [{"name": "main", "count": count, "template": job_body(cpu)["template"]}],
        }
        meta = {"ownerReferences": [owner]} | (metadata or {})
        self.put(
            "workloads", f"{namespace}/job-{name}", meta, spec=spec, status={"conditions": list(conditions), **status}
        )

    def allows(self, user, plural, namespace, name=""):
        pairs = {(what, where) for what in (plural, f"{plural}/{name}") for where in ("", namespace)}
        return user == OWNER or not pairs.isdisjoint(self.rights.get(user, ()))

    async def send(self, request):
        while self.frozen and request.path.startswith(self.frozen):
            await asyncio.sleep(0.02)
        group, namespace, plural, name, part = _PATH.fullmatch(request.path).groups("")
        user = request.bearer or OWNER
        if user != OWNER and user not in self.rights:
            return _refusal(401, "Unauthorized")
        if plural.endswith("reviews"):
            return answer({"status": self._review(user, plural, msgspec.json.decode(request.body).get("spec"))})
        if plural and not self.allows(user, plural, namespace, name):
            where = namespace and f' in the namespace "{namespace}"'
            return _refusal(
                403, f'{plural} is forbidden: User "{user}" cannot list resource "{plural}" in API group ""{where}'
            )
        if plural == OUTLINES.plural and self._insight:
            store, blocked = self._insight._caches.workloads, "blocked" in request.params
            chunks = encoded_outlines(store, namespace, None, only_blocked=blocked)
            return Response(200, b"".join([each async for each in chunks]))
        if group.startswith(("explain.", "visibility.")):
            return await self._aggregated(user, Subject(request.params.get("kind", plural), name, namespace), part)
        if not plural:
            return answer({"resources": []})
        if request.method == "GET" and not name:
            return self._list(plural, namespace, request)
        return answer({}) if "dryRun" in request.params else await self._inner.send(request)

    def stream(self, request):
        self.watches[request.path] += 1
        return self._inner.stream(request)

    def _review(self, user, plural, spec):
        self.reviews += 1
        if plural == "tokenreviews":
            return {"authenticated": spec["token"] in self.rights, "user": {"username": spec["token"]}}
        if plural == "selfsubjectreviews":
            return {"userInfo": {"username": user}}
        asked = spec.get("resourceAttributes", {})
        what = [asked.get(field, "") for field in ("resource", "namespace", "name")]
        what[0] = "log" if asked.get("subresource") == "log" else what[0]
        return {"allowed": any(self.allows(each, *what) for each in (spec.get("user", user), *spec.get("groups", ())))}

    async def _aggregated(self, user, subject, part):
        try:
            if part == "pendingworkloads" and self._insight:
                return answer(await self._insight.pending(subject, 0, 10))
            if part == "explanation" and self._insight:
                return answer(await self._insight.explain(subject, sees_all=self.allows(user, "workloads", "")))
        except ApiError as error:
            return _refusal(error.status, error.message)
        return (
            _refusal(500, "no controller runs here") if part == "explanation" else answer({"metadata": {}, "items": []})
        )

    def _list(self, plural, namespace, request):
        server, uid = self._inner._server, request.params.get("fieldSelector", "").partition("involvedObject.uid=")[2]
        items = [
            each
            for _, each in sorted(server.objects[plural].items())
            if namespace in ("", each["metadata"].get("namespace"))
            and selects(request.params.get("labelSelector"), each)
            if not uid or each["involvedObject"]["uid"] == uid
        ]
        return answer({"metadata": {"resourceVersion": str(server.version)}, "items": items})


def answer(body):
    return Response(200, msgspec.json.encode(body))


def _refusal(status, message):
    return Response(status, msgspec.json.encode({"code": status, "message": message}))


@asynccontextmanager
async def with_controller():
    """Yields a stage, and the explainer of its controller."""
    async with cluster_in_memory(["batch/job"]) as (client, explainer):
        yield Stage(client._transport, explainer._insight), explainer


def own_dashboard(stage):
    return serving(stage.client)


def shared_dashboard(stage, **settings):
    return serving_shared(stage.client, Settings(**settings))


def condition(type, reason="Ready", message="", *, holds=True, at=LONG_AGO):
    return {"type": type, "status": str(holds), "reason": reason, "message": message, "lastTransitionTime": at}


def groups(quotas, flavor="gpu-flavor"):
    resources = [{"name": name, "nominalQuota": nominal, **dict(*more)} for name, (nominal, _, *more) in quotas.items()]
    return [{"coveredResources": list(quotas), "flavors": [{"name": flavor, "resources": resources}]}]


def running(cluster_queue, pods=1, **usage):
    """The arguments of `Stage.job` for one that is admitted."""
    flavors = dict.fromkeys(usage, "gpu-flavor")
    assignment = {"name": "main", "count": pods, "flavors": flavors, "resourceUsage": usage}
    return {"count": pods, "admission": {"clusterQueue": cluster_queue, "podSetAssignments": [assignment]}}


ADMITTED = (condition("QuotaReserved"), condition("Admitted"))


async def ask(address, route, token=None, body=None, **headers):
    """The status and the JSON of a route, once it has loaded."""
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    while True:
        async with aiohttp.request(
            "GET" if body is None else "POST", f"{address}api/{route}", json=body, headers=headers
        ) as got:
            if got.status != 503:
                return got.status, await got.json()
        await asyncio.sleep(0.02)


async def sign_in(page, address, token):
    await page.goto(address)
    await page.get_by_label("Kubernetes token").fill(token)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


async def shows(locator, *texts):
    for text in texts:
        await expect(locator).to_contain_text(text)
