"""The two webhook configurations. Pure.

A hook fails closed only for objects that are ours or could be, so the rest of the cluster survives our being down.
Our own updates skip the hooks, which saves the API server a call on most of our writes.
"""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from pykueue.api import keys
from pykueue.api.arrays import JobArray
from pykueue.api.config import Configuration
from pykueue.api.config.settings import NAMESPACE_NAME_LABEL
from pykueue.api.core import LabelSelector, SelectorRequirement
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Resource
from pykueue.api.queues import ClusterQueue
from pykueue.api.resources import CRON_JOB, JOB, MUTATING, POD, VALIDATING
from pykueue.api.state import ADMISSION_MANAGER
from pykueue.api.validation import VALIDATED
from pykueue.api.workload import Workload
from pykueue.jobs import JobKind
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.jobs.pods.pod import SERVED_POD
from pykueue.kube import FIELD_MANAGER

NAMES = {MUTATING: "kueue-mutating-webhook-configuration", VALIDATING: "kueue-validating-webhook-configuration"}
GIVEN_A_FINALIZER = (ClusterQueue, ResourceFlavor)
PROBE_PATH = "/probe"
RESIZE_PATH = "/validate--v1-pod-resize"
SUBMITTER_PATH = "/mutate-submitter"
PROBE_ANSWER = "the probe reached pykueue"

_LABELLED = LabelSelector(match_expressions=(SelectorRequirement(keys.QUEUE_NAME, "Exists"),))
_UNLABELLED = LabelSelector(match_expressions=(SelectorRequirement(keys.QUEUE_NAME, "DoesNotExist"),))
_NOT_DELETING = {"name": "not-deleting", "expression": "!has(object.metadata.deletionTimestamp)"}
_OWNERS_CHANGED = {
    "name": "owners-changed",
    "expression": "object.metadata.?ownerReferences.orValue([]) != oldObject.metadata.?ownerReferences.orValue([])",
}
_FAIL_OPEN: Json = {"failurePolicy": "Ignore", "timeoutSeconds": 3}
_HAS_PARENT = f"has(object.metadata.annotations) && '{keys.POD_SUSPENDING_PARENT}' in object.metadata.annotations"


@dataclass(frozen=True, slots=True)
class Endpoint:
    """How the API server reaches us: at a URL, or else through a Service."""

    authority: bytes
    url: str = ""
    service: tuple[str, str] = ("", "")

    @property
    def bundle(self) -> str:
        return base64.b64encode(self.authority).decode()

    def client_config(self, path: str) -> Json:
        namespace, name = self.service
        where = (
            {"url": self.url + path} if self.url else {"service": {"namespace": namespace, "name": name, "path": path}}
        )
        return {**where, "caBundle": self.bundle}


def path_of(verb: str, resource: Resource) -> str:
    return f"/{verb}-{resource.group.replace('.', '-')}-{resource.version}-{resource.kind.lower()}"


def hook(
    endpoint: Endpoint, name: str, path: str, resource: Resource, operations: Sequence[str], **more: object
) -> Json:
    resources = [resource.plural, *([f"{resource.plural}/status"] if resource == Workload.resource else [])]
    rule = {"apiGroups": [resource.group], "apiVersions": [resource.version], "resources": resources}
    entry: Json = msgspec.to_builtins(
        {
            "name": f"{name}.{resource.plural}.pykueue.dev",
            "clientConfig": endpoint.client_config(path),
            "rules": [{**rule, "operations": operations}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            **{field: value for field, value in more.items() if value != ()},  # or each replace would count as a change
        }
    )
    return entry


@dataclass(frozen=True, slots=True)
class Registration:
    """The inputs of the webhook configurations: our endpoint and user, the Configuration and the kinds of job."""

    endpoint: Endpoint
    config: Configuration
    jobs: Sequence[JobKind]
    username: str

    def configurations(self, claimed_namespaces: Sequence[str]) -> dict[Resource, Json]:
        """Both configurations. `claimed_namespaces` have a default LocalQueue, which takes jobs that name none."""
        hooks = {MUTATING: self._mutating(claimed_namespaces), VALIDATING: self._validating()}
        return {kind: {"metadata": {"name": NAMES[kind]}, "webhooks": list(hooks[kind])} for kind in NAMES}

    def _mutating(self, claimed_namespaces: Sequence[str]) -> Iterator[Json]:
        for kind in GIVEN_A_FINALIZER:
            yield hook(self.endpoint, "default", path_of("mutate", kind.resource), kind.resource, ["CREATE"])
        claimed = None
        if self.config.manage_jobs_without_queue_name:
            claimed = self.config.managed_jobs_namespace_selector
        elif claimed_namespaces:
            listed = SelectorRequirement(NAMESPACE_NAME_LABEL, "In", tuple(claimed_namespaces))
            claimed = LabelSelector(match_expressions=(listed,))
        yield from self._submitter_hooks(claimed)  # first, or they would be called for what the others have written
        stamp = path_of("mutate", Workload.resource)
        yield hook(self.endpoint, "default", stamp, Workload.resource, ["CREATE"], matchConditions=[self._not_us()])
        yield self._array_hook("default", "mutate")
        for job in self.jobs:
            if job.bare_pods:
                yield from self._new_pod_hooks(job, claimed)
            elif job.serving:
                yield from self._job_hooks("mutate", job.resource, ["CREATE", "UPDATE"], claimed, [_NOT_DELETING])
            else:
                yield from self._job_hooks("mutate", job.resource, ["CREATE"], claimed)
                yield from self._edit_hooks(job.resource, claimed)

    def _validating(self) -> Iterator[Json]:
        for kind in VALIDATED:
            path, operations = path_of("validate", kind.resource), ["CREATE", "UPDATE"]
            yield hook(self.endpoint, "validate", path, kind.resource, operations, matchConditions=[self._not_us()])
        yield self._array_hook("validate", "validate")
        claimed = self.config.managed_jobs_namespace_selector if self.config.manage_jobs_without_queue_name else None
        only = [self._not_us(), _NOT_DELETING]
        for job in self.jobs:
            if job.bare_pods:
                yield from self._changed_pod_hooks(job, only)
            else:
                yield from self._job_hooks("validate", job.resource, ["UPDATE"], claimed, only)
        if self.jobs:
            yield from self._resize_hooks()

    def _submitter_hooks(self, claimed: LabelSelector | None) -> Iterator[Json]:
        """The hooks that keep the submitter true, and record it on what is not queued itself but makes jobs.

        Beyond edits of what is queued, only two writes need us to be up: one that names a submitter, as it might be
        a forgery, and one that would leave a CronJob to make queued Jobs for nobody.
        """
        queued = [job.resource for job in self.jobs]
        # Kubernetes' own kinds make no jobs but pods, CronJob aside.
        owners = (each for each in KNOWN_OWNERS if each != POD and ("." in each.group or POD in queued))
        makers = [CRON_JOB, *(each for each in owners if each not in queued)]
        names = (name.split(".", 2) for name in self.config.integrations.external_frameworks)
        makers += [Resource(group, version, kind, "*", namespaced=True) for kind, version, group in names]
        guarded = [*makers, *queued, Workload.resource, JobArray.resource]
        was = f"(oldObject == null ? '' : {_submitter('oldObject')})"
        changed, named = f"{_submitter('object')} != {was}", f"{_submitter('object')} != ''"

        def variant(name: str, kinds: list[Resource], operation: str, condition: str, **more: object) -> Json:
            rules = [
                {"apiGroups": [group], "apiVersions": ["*"], "resources": plurals, "operations": operation.split()}
                | {"scope": "Namespaced"}
                for group, plurals in _plurals_by_group(kinds).items()
            ]
            if any(each.plural == "*" for each in kinds):
                condition += f" && {_is_one_of(kinds)}"
            only = [{"name": "submitter", "expression": condition}, self._not_us()]
            entry = hook(self.endpoint, name, SUBMITTER_PATH, CRON_JOB, (), rules=rules, matchConditions=only, **more)
            return entry | {"name": f"{name}.submitter.pykueue.dev"}

        # The API server converts the object for each hook with conditions, so a queued job is to meet only this one.
        in_a_queue = f"{_is_one_of(queued)} && object.metadata.?labels[?'{keys.QUEUE_NAME}'].hasValue()"
        ours = f"request.kind.kind in ['Pod', 'Workload'] || {in_a_queue}"
        yield variant("changed", guarded, "CREATE UPDATE", f"{changed} && ({named} || {ours})")
        # A write to the status of a built-in kind can change its annotations too.
        yield variant(
            "status", [replace(each, plural=f"{each.plural}/status") for each in (JOB, CRON_JOB)], "UPDATE", changed
        )
        covered = self.config.managed_jobs_namespace_selector
        rewritten = f"oldObject == null || {changed} || object.spec.jobTemplate != oldObject.spec.jobTemplate"
        cron = partial(variant, kinds=[CRON_JOB], operation="CREATE UPDATE")
        unowned = f"!({named}) && ({rewritten})"
        labelled = f"object.spec.jobTemplate.?metadata.?labels[?'{keys.QUEUE_NAME}'].hasValue()"
        yield cron("cron-queued", condition=f"{unowned} && {labelled}", namespaceSelector=covered)
        if claimed is not None:
            yield cron("cron-claimed", condition=unowned, namespaceSelector=claimed)
        removed = f"!({named}) && {changed}"
        yield variant("removed", [*makers, JobArray.resource], "UPDATE", removed, **_FAIL_OPEN)
        if jobs := [each for each in queued if each != POD]:
            yield variant("removed-other", jobs, "UPDATE", removed, objectSelector=_UNLABELLED, **_FAIL_OPEN)
        yield variant("new", makers, "CREATE", f"!({named})", namespaceSelector=covered, **_FAIL_OPEN)

    def _array_hook(self, name: str, verb: str) -> Json:
        kind, only = JobArray.resource, [self._not_our_update(), _NOT_DELETING]
        return hook(self.endpoint, name, path_of(verb, kind), kind, ["CREATE", "UPDATE"], matchConditions=only)

    def _not_our_update(self) -> Json:
        """The SDK has our field manager, so with our credentials its new objects would pass for ours."""
        return {"name": "not-our-update", "expression": f"oldObject == null || {self._not_us()['expression']}"}

    def _resize_hooks(self) -> Iterator[Json]:
        """The hooks for the pods of started jobs, and for queued pods that have yet to start."""
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/resize"], "operations": ["UPDATE"]}
        started = (SelectorRequirement(keys.PODSET, "Exists"),)
        gated = SelectorRequirement(keys.PODSET, "DoesNotExist"), SelectorRequirement(keys.MANAGED, "Exists")
        for name, selector in (("resized-started", started), ("resized-gated", gated)):
            yield hook(
                self.endpoint, name, RESIZE_PATH, POD, (), rules=[rule], objectSelector=LabelSelector({}, selector)
            )

    def _job_hooks(
        self,
        verb: str,
        resource: Resource,
        operations: Sequence[str],
        claimed: LabelSelector | None,
        only: Sequence[Json] = (),
    ) -> Iterator[Json]:
        variant = partial(self._variant, verb, resource, operations, matchConditions=only)
        yield variant("queued", objectSelector=_LABELLED)
        if claimed is not None:
            yield variant("claimed", objectSelector=_UNLABELLED, namespaceSelector=claimed)
        yield variant("other", objectSelector=_UNLABELLED, **_FAIL_OPEN)

    def _edit_hooks(self, resource: Resource, claimed: LabelSelector | None) -> Iterator[Json]:
        """The hooks that keep a waiting job suspended, and queue a child job that loses its owner.

        They skip our account whatever its field manager, since Kueue starts jobs under it until we take over.
        """
        others = {"name": "not-our-account", "expression": f"request.userInfo.username != {json.dumps(self.username)}"}
        variant = partial(self._variant, "mutate", resource, ["UPDATE"])
        yield variant("edited-queued", objectSelector=_LABELLED, matchConditions=[others, _NOT_DELETING])
        unlabelled = partial(variant, objectSelector=_UNLABELLED)
        if claimed is not None:
            yield unlabelled("edited-claimed", namespaceSelector=claimed, matchConditions=[others, _NOT_DELETING])
        yield unlabelled("edited-other", matchConditions=[others, _NOT_DELETING, _OWNERS_CHANGED], **_FAIL_OPEN)

    def _new_pod_hooks(self, kind: JobKind, claimed: LabelSelector | None) -> Iterator[Json]:
        """The hooks for new pods. An unlabelled pod of any queued kind cannot be ours, and calls no hook at all."""
        variant = partial(self._variant, "mutate", POD, ["CREATE"])
        yield variant("served", matchConditions=[{"name": "has-parent", "expression": _HAS_PARENT}])
        if kind == SERVED_POD:
            return
        covered = self.config.managed_jobs_namespace_selector
        plain = {"name": "plain", "expression": f"!({_HAS_PARENT})"}
        yield variant("queued", objectSelector=_LABELLED, namespaceSelector=covered, matchConditions=[plain])
        unlabelled = partial(variant, objectSelector=_UNLABELLED, matchConditions=[plain, self._not_a_jobs_pod()])
        if claimed is not None:
            yield unlabelled("claimed", namespaceSelector=claimed)
        yield unlabelled("other", namespaceSelector=covered, **_FAIL_OPEN)

    def _changed_pod_hooks(self, kind: JobKind, only: Sequence[Json]) -> Iterator[Json]:
        variant = partial(self._variant, "validate", POD, ["UPDATE"], matchConditions=only)
        yield variant("managed", objectSelector=LabelSelector({}, (SelectorRequirement(keys.MANAGED, "Exists"),)))
        if kind != SERVED_POD:
            others = (*_LABELLED.match_expressions, SelectorRequirement(keys.MANAGED, "DoesNotExist"))
            covered = self.config.managed_jobs_namespace_selector
            yield variant("other", objectSelector=LabelSelector({}, others), namespaceSelector=covered, **_FAIL_OPEN)

    def _variant(self, verb: str, resource: Resource, operations: Sequence[str], name: str, **more: object) -> Json:
        name = f"{name}.{resource.group}".rstrip(".")
        return hook(self.endpoint, name, path_of(verb, resource), resource, operations, **more)

    def _not_a_jobs_pod(self) -> Json:
        external = (name.split(".", 2) for name in self.config.integrations.external_frameworks)
        kinds = [f"{job.resource.group}/{job.resource.kind}" for job in self.jobs]
        kinds += [f"{group}/{kind}" for kind, _, group in external]
        owner = "(o.apiVersion.contains('/') ? o.apiVersion.split('/')[0] : '') + '/' + o.kind"
        owners = "object.metadata.ownerReferences"
        queued = f"o.?controller.orValue(false) && {owner} in {json.dumps(kinds)}"
        return {
            "name": "not-a-jobs-pod",
            "expression": f"!has({owners}) || !{owners}.exists(o, {queued})",
        }

    def _not_us(self) -> Json:
        """The match condition that skips our writes. The field manager tells us from a person with our credentials."""
        ours = f"request.options.?fieldManager.orValue('') in {json.dumps([FIELD_MANAGER, ADMISSION_MANAGER])}"
        return {
            "name": "not-us",
            "expression": f"request.userInfo.username != {json.dumps(self.username)} || !({ours})",
        }


def _is_one_of(kinds: list[Resource]) -> str:
    """A CEL expression that is true of a request for one of these kinds."""
    return f"request.kind.kind in {json.dumps(sorted({each.kind for each in kinds}))}"


def _submitter(variable: str) -> str:
    """The CEL for an object's submitter, or for '' if it has none."""
    return f"{variable}.metadata.?annotations[?'{keys.SUBMITTER}'].orValue('')"


def _plurals_by_group(resources: Sequence[Resource]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {}
    for each in resources:
        found.setdefault(each.group, set()).add(each.plural)
    return {group: ["*"] if "*" in plurals else sorted(plurals) for group, plurals in found.items()}
