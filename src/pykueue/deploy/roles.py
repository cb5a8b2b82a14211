"""The ClusterRoles for people. None is bound: who gets them is the administrator's choice."""

from __future__ import annotations

from collections.abc import Iterator

from pykueue.api import explanation, visibility
from pykueue.api.config.frameworks import BUILT_IN
from pykueue.api.crds import POLICY_KINDS
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Resource
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.topology import Topology
from pykueue.api.workload import Workload
from pykueue.deploy.objects import RBAC, READ, aggregate, role, rule
from pykueue.jobs.registry import kind_named

_PREFIX = "rbac.kueue.x-k8s.io"
_BATCH_ADMIN, _BATCH_USER = f"{_PREFIX}/batch-admin", f"{_PREFIX}/batch-user"

# The labels of the roles that a part joins, beside batch-admin.
_NOBODY: tuple[str, ...] = ()
_USERS = (_BATCH_USER,)
_ADMINS = (f"{RBAC}/aggregate-to-admin",)
_EVERYONE = (*_USERS, *_ADMINS, f"{RBAC}/aggregate-to-edit", f"{RBAC}/aggregate-to-view")

_EDIT = ("create", "delete", "get", "list", "patch", "update", "watch")
_WITHOUT_ROLES = ("pod", "deployment", "statefulset", "workload.codeflare.dev/appwrapper")


def roles() -> list[Json]:
    return [
        aggregate("kueue-batch-admin-role", _BATCH_ADMIN),
        aggregate("kueue-batch-user-role", _BATCH_USER),
        role("kueue-metrics-reader", [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]),
        *_for_kinds(),
        *_for_insight(),
    ]


def _for_kinds() -> Iterator[Json]:
    for shared in (ClusterQueue, Cohort, ResourceFlavor, Topology):
        yield from _pair(shared.resource, editors=_NOBODY, viewers=_ADMINS, status=shared is ClusterQueue)
    # A namespace's admin who could edit its policy could lift their own limits.
    for own in (LocalQueue.resource, Workload.resource, *(kind.resource for kind in POLICY_KINDS)):
        yield from _pair(own, editors=_NOBODY, viewers=_EVERYONE)
    for name in BUILT_IN:
        if name not in _WITHOUT_ROLES:
            yield from _pair(kind_named(name).resource, editors=_USERS, viewers=_EVERYONE)


def _for_insight() -> Iterator[Json]:
    yield _part("pending-workloads-cq-viewer", _ADMINS, rule(visibility.GROUP, "clusterqueues/pendingworkloads", READ))
    yield _part("pending-workloads-lq-viewer", _EVERYONE, rule(visibility.GROUP, "localqueues/pendingworkloads", READ))
    yield _part("explanation-cq-viewer", _ADMINS, rule(explanation.GROUP, "clusterqueues/explanation", ("get",)))
    yield _part(
        "explanation-viewer",
        _EVERYONE,
        rule(explanation.GROUP, "jobs/explanation localqueues/explanation workloads/explanation", ("get",)),
        rule(explanation.GROUP, explanation.PREVIEWS.plural, ("create",)),  # which stores nothing
    )


def _pair(
    resource: Resource, *, editors: tuple[str, ...], viewers: tuple[str, ...], status: bool = True
) -> Iterator[Json]:
    more = [rule(resource.group, f"{resource.plural}/status", ("get",))] if status else []
    for name, joins, verbs in (("editor", editors, _EDIT), ("viewer", viewers, READ)):
        yield _part(f"{resource.kind.lower()}-{name}", joins, rule(resource.group, resource.plural, verbs), *more)


def _part(name: str, joins: tuple[str, ...], *rules: Json) -> Json:
    labels = {f"{_PREFIX}/role": name, **dict.fromkeys((_BATCH_ADMIN, *joins), "true")}
    return role(f"kueue-{name}-role", list(rules), labels=labels)
