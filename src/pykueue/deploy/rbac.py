"""The roles that are installed: the controller's, and those for people."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from pykueue.api import autoscaling, devices, explanation, keys, visibility
from pykueue.api.arrays import JobArray
from pykueue.api.config.settings import BUILT_IN
from pykueue.api.crds import KINDS, POLICY_KINDS, USAGE_KINDS
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.keys import GROUP
from pykueue.api.meta import Json, Resource
from pykueue.api.names import CONTROLLER
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.resources import API_SERVICE, CLUSTER_PROFILE, CRD, CRON_JOB
from pykueue.api.topology import Topology
from pykueue.api.usage import RUNS, USAGE
from pykueue.api.workload import Workload
from pykueue.deploy.objects import RBAC, READ, aggregate, binding, manifest, role, rule
from pykueue.deploy.templating import AGGREGATED_APIS, NAMESPACE, Each, Expression, When, and_, at, queues
from pykueue.install.api_services import API_SERVICES
from pykueue.install.webhooks import NAMES
from pykueue.jobs import JobKind, pods
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.jobs.registry import kind_named

KUEUE_CRDS = tuple(f"{kind.resource.plural}.{GROUP}" for kind in KINDS)

_CHANGE = (*READ, "patch", "delete")

_PREFIX = "rbac.kueue.x-k8s.io"
_BATCH_ADMIN, _BATCH_USER = f"{_PREFIX}/batch-admin", f"{_PREFIX}/batch-user"

# The labels of the roles that a part joins, beside batch-admin.
_NOBODY: tuple[str, ...] = ()
_USERS = (_BATCH_USER,)
_ADMINS = (f"{RBAC}/aggregate-to-admin",)
_EVERYONE = (*_USERS, *_ADMINS, f"{RBAC}/aggregate-to-edit", f"{RBAC}/aggregate-to-view")

_EDIT = ("create", "delete", "get", "list", "patch", "update", "watch")
_WITHOUT_ROLES = ("pod", "deployment", "statefulset", "workload.codeflare.dev/appwrapper")


def rights() -> list[Any]:
    """The controller's account and roles. It can change only the kinds of job that its Configuration enables."""
    return [
        manifest("v1", "ServiceAccount", CONTROLLER),
        role("kueue-manager-role", [*_queueing(), *_core(), *_jobs(), *_serving()]),
        binding("kueue-manager-rolebinding", "kueue-manager-role", CONTROLLER),
        aggregate("pykueue-custom-kinds-role", keys.AGGREGATE_TO_CONTROLLER),
        binding("pykueue-custom-kinds-rolebinding", "pykueue-custom-kinds-role", CONTROLLER),
        role("pykueue-own-namespace-role", list(_own_namespace()), namespace=NAMESPACE),
        binding("pykueue-own-namespace-rolebinding", "pykueue-own-namespace-role", CONTROLLER, namespace=NAMESPACE),
        When(
            and_(AGGREGATED_APIS, at(".Values.aggregatedApis.authReaderRoleBinding")),
            binding(
                "pykueue-auth-reader", "extension-apiserver-authentication-reader", CONTROLLER, namespace="kube-system"
            ),
        ),
    ]


def uninstaller(name: str, annotations: Json) -> list[Json]:
    """The account and roles of the chart's hooks, which outlast the controller's."""
    changed = ("list", "get", "patch")
    kinds = (kind for kind in map(kind_named, BUILT_IN) if not (kind.bare_pods or kind.serving))
    described = Expression("list .resource.plural", lambda kind: [kind["resource"]["plural"]])
    rules = [
        *by_group((*(kind.resource for kind in KINDS), JobArray.resource), changed),
        rule("", "pods", changed),
        *(When(queues(kind.name), rule(kind.resource.group, kind.resource.plural, changed)) for kind in kinds),
        Each(at(".Values.jobKinds"), rule(at(".resource.group"), "", changed) | {"resources": described}),
        rule("apps", "deployments", ("list",)),
        rule(CRD.group, CRD.plural, ("get", "patch"), *KUEUE_CRDS),
    ]
    tokens = [rule("", "secrets serviceaccounts", ("list", "delete"))]
    return [
        manifest("v1", "ServiceAccount", name, annotations=annotations),
        role(name, rules, annotations=annotations),
        binding(name, name, name, annotations=annotations),
        role(name, tokens, namespace=NAMESPACE, annotations=annotations),
        binding(name, name, name, namespace=NAMESPACE, annotations=annotations),
    ]


def by_group(resources: Iterable[Resource], verbs: tuple[str, ...], suffix: str = "") -> Iterator[Json]:
    for group, members in groupby(sorted(resources, key=lambda each: each.group), lambda each: each.group):
        yield rule(group, [each.plural + suffix for each in members], verbs)


def _queueing() -> Iterator[Json]:
    yield from by_group((kind.resource for kind in (*KINDS, *POLICY_KINDS)), READ)
    yield rule(GROUP, "workloads", ("create", "patch", "delete"))
    yield rule(GROUP, "workloads/finalizers", ("update",))  # to be an owner that blocks deletion
    yield rule(GROUP, "admissionchecks clusterqueues resourceflavors topologies", ("patch",))  # their finalizer
    reporting = "admissionchecks", "clusterqueues", "cohorts", "localqueues", "multikueueclusters", "workloads"
    yield rule(GROUP, [f"{plural}/status" for plural in reporting], ("patch",))
    yield from by_group((kind.resource for kind in POLICY_KINDS), ("patch",), "/status")
    yield from by_group((kind.resource for kind in USAGE_KINDS), (*_CHANGE, "create"))


def _core() -> Iterator[Any]:
    yield rule("", "limitranges namespaces nodes persistentvolumeclaims persistentvolumes pods", READ)
    yield rule("", "pods pods/status", ("patch",))  # topology and elastic jobs hold and release pods of any job
    yield rule("", "pods", ("delete",))  # those that outlive their job, or are stuck on an unreachable node
    yield rule("", "pods/log", ("get",))  # the last lines of an evicted job
    yield rule("", "services", ("get", "create"))  # by which a Job's pods find each other
    yield rule("", "configmaps", ("get",))  # a job's code, to send it to a worker cluster; a TrainJob's runtime
    yield rule("", "resourcequotas", ("list",))
    yield rule("", "events", ("create",))
    yield rule("node.k8s.io", "runtimeclasses", READ)
    yield rule("scheduling.k8s.io", "priorityclasses", READ)
    yield rule(devices.GROUP, "deviceclasses resourceclaims resourceclaimtemplates resourceslices", READ)
    yield rule("", "podtemplates", ("get", "create", "patch", "delete"))
    yield rule(autoscaling.GROUP, "provisioningrequests", (*READ, "create", "delete"))
    yield rule(autoscaling.GROUP, "provisioningrequests/finalizers", ("update",))


def _jobs() -> Iterator[Any]:
    yield from by_group((*KNOWN_OWNERS, CRON_JOB, CRD), ("get",))
    for kind in map(kind_named, BUILT_IN):
        enabling = [each.name for each in pods.KINDS] if kind.bare_pods else [kind.name]
        yield from (When(queues(*enabling), each) for each in _built_in(kind))
    yield from (When(queues(BATCH_JOB.name), each) for each in _arrays())

    def described(suffix: str) -> list[Expression]:
        return [Expression(f'print .resource.plural "{suffix}"', lambda kind: kind["resource"]["plural"] + suffix)]

    for suffix, verbs in (("", _CHANGE), ("/status", ("patch",)), ("/finalizers", ("update",))):
        yield Each(at(".Values.jobKinds"), rule(at(".resource.group"), described(suffix), verbs))


def _arrays() -> Iterator[Json]:
    group, plural = JobArray.resource.group, JobArray.resource.plural
    yield rule(group, plural, (*READ, "patch"))
    yield rule(group, f"{plural}/status", ("patch",))
    yield rule(group, f"{plural}/finalizers", ("update",))
    yield rule("batch", "jobs", ("create",))
    yield rule("", "events", ("list",))  # which tell how a Job ended that was deleted while no controller ran


def _built_in(kind: JobKind) -> Iterator[Json]:
    group, plural = kind.resource.group, kind.resource.plural
    yield rule(group, plural, READ if kind.serving else _CHANGE)
    if not kind.serving:
        yield rule(group, f"{plural}/status", ("patch",))
    yield rule(group, f"{plural}/finalizers", ("update",))
    yield from by_group(kind.reads, READ)
    for suffix in ("", "/status"):
        yield from by_group(kind.children, ("patch",), suffix)


def _serving() -> Iterator[Json]:
    """The rules for registering the controller's servers with the API server, and for checking their callers."""
    for resource, name in NAMES.items():
        yield rule(resource.group, resource.plural, ("get", "update"), name)
    yield rule(API_SERVICE.group, API_SERVICE.plural, ("get", "patch"), *API_SERVICES)
    yield rule(CRD.group, CRD.plural, ("get", "patch"), *KUEUE_CRDS)
    yield rule("authentication.k8s.io", "tokenreviews", ("create",))
    yield rule("authorization.k8s.io", "subjectaccessreviews", ("create",))


def _own_namespace() -> Iterator[Json]:
    yield rule("coordination.k8s.io", "leases", ("get", "create", "update"))
    yield rule("", "secrets", (*READ, "create", "update", "patch"))  # its authority, and its tokens for worker clusters
    yield rule("", "configmaps", ("get", "create", "patch"))  # how deleted jobs ended
    yield rule(CLUSTER_PROFILE.group, CLUSTER_PROFILE.plural, READ)


def roles() -> list[Json]:
    """The ClusterRoles for people. None is bound: who gets them is the administrator's choice."""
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
    yield from _pair(JobArray.resource, editors=_USERS, viewers=_EVERYONE)
    for name in BUILT_IN:
        if name not in _WITHOUT_ROLES:
            yield from _pair(kind_named(name).resource, editors=_USERS, viewers=_EVERYONE)


def _for_insight() -> Iterator[Json]:
    # For `submit --code`. A job can mount any ConfigMap of its namespace anyway, and none can be listed or changed.
    yield _part("code-sender", _USERS, rule("", "configmaps", ("create", "get")))
    yield _part("pod-viewer", _USERS, rule("", "events pods", READ), rule("", "pods/log", ("get",)))
    # These stay within a pod's resources. A WebSocket takes `get`, and SPDY `create`.
    yield _part("pod-connector", _USERS, rule("", "pods/attach pods/exec pods/portforward", ("create", "get")))
    yield _part("pending-workloads-cq-viewer", _ADMINS, rule(visibility.GROUP, "clusterqueues/pendingworkloads", READ))
    yield _part("pending-workloads-lq-viewer", _EVERYONE, rule(visibility.GROUP, "localqueues/pendingworkloads", READ))
    yield _part("explanation-cq-viewer", _ADMINS, rule(explanation.GROUP, "clusterqueues/explanation", ("get",)))
    yield _part(
        "explanation-viewer",
        _EVERYONE,
        rule(explanation.GROUP, "jobs/explanation localqueues/explanation workloads/explanation", ("get",)),
        rule(explanation.GROUP, explanation.PREVIEWS.plural, ("create",)),  # which stores nothing
        rule(explanation.GROUP, explanation.OUTLINES.plural, ("list",)),  # only as far as it may list Workloads
    )
    yield _part("usage-viewer", _EVERYONE, rule(USAGE.group, [USAGE.plural, RUNS.plural], ("list",)))
    yield _part("cluster-usage-viewer", _NOBODY, *by_group((kind.resource for kind in USAGE_KINDS), READ))
    yield _part("dispatched-logs-viewer", _EVERYONE, rule(explanation.GROUP, "jobs/pods jobs/log", ("get",)))


def _pair(
    resource: Resource, *, editors: tuple[str, ...], viewers: tuple[str, ...], status: bool = True
) -> Iterator[Json]:
    more = [rule(resource.group, f"{resource.plural}/status", ("get",))] if status else []
    for name, joins, verbs in (("editor", editors, _EDIT), ("viewer", viewers, READ)):
        yield _part(f"{resource.kind.lower()}-{name}", joins, rule(resource.group, resource.plural, verbs), *more)


def _part(name: str, joins: tuple[str, ...], *rules: Json) -> Json:
    labels = {f"{_PREFIX}/role": name, **dict.fromkeys((_BATCH_ADMIN, *joins), "true")}
    return role(f"kueue-{name}-role", list(rules), labels=labels)
