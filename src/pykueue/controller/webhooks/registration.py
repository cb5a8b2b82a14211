"""The two webhook configurations. Pure.

A hook fails closed only for objects that are ours or could be, so the rest of the cluster survives our being down.
Our own updates skip the hooks, which saves the API server a call on most of our writes.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from pykueue.api import keys
from pykueue.api.config import Configuration
from pykueue.api.config.settings import NAMESPACE_NAME_LABEL
from pykueue.api.core import LabelSelector, SelectorRequirement
from pykueue.api.meta import Json, Resource
from pykueue.api.workload import Workload
from pykueue.controller.webhooks.reviews import GIVEN_A_FINALIZER, VALIDATED, path_of
from pykueue.controller.workloads.status_writer import ADMISSION_MANAGER
from pykueue.kube import FIELD_MANAGER

_GROUP = "admissionregistration.k8s.io"
MUTATING = Resource(_GROUP, "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False)
VALIDATING = Resource(_GROUP, "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False)
NAMES = {MUTATING: "kueue-mutating-webhook-configuration", VALIDATING: "kueue-validating-webhook-configuration"}

_LABELLED = LabelSelector(match_expressions=(SelectorRequirement(keys.QUEUE_NAME, "Exists"),))
_UNLABELLED = LabelSelector(match_expressions=(SelectorRequirement(keys.QUEUE_NAME, "DoesNotExist"),))
_NOT_DELETING = {"name": "not-deleting", "expression": "!has(object.metadata.deletionTimestamp)"}
_OPEN_TIMEOUT = 3


@dataclass(frozen=True, slots=True)
class Endpoint:
    """How the API server reaches us: at a URL, or else through a Service."""

    authority: bytes
    url: str = ""
    service: tuple[str, str] = ("", "")

    def client_config(self, path: str) -> Json:
        namespace, name = self.service
        where = (
            {"url": self.url + path} if self.url else {"service": {"namespace": namespace, "name": name, "path": path}}
        )
        return {**where, "caBundle": base64.b64encode(self.authority).decode()}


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
            **more,
        }
    )
    return entry


@dataclass(frozen=True, slots=True)
class Registration:
    endpoint: Endpoint
    config: Configuration
    jobs: Sequence[Resource]
    username: str

    def configurations(self, claimed_namespaces: Sequence[str]) -> dict[Resource, Json]:
        """`claimed_namespaces` have a default LocalQueue, which takes jobs that name none."""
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
        for resource in self.jobs:
            yield from self._job_hooks("mutate", resource, "CREATE", claimed)

    def _validating(self) -> Iterator[Json]:
        for kind in VALIDATED:
            path, operations = path_of("validate", kind.resource), ["CREATE", "UPDATE"]
            yield hook(self.endpoint, "validate", path, kind.resource, operations, matchConditions=[self._not_us()])
        claimed = self.config.managed_jobs_namespace_selector if self.config.manage_jobs_without_queue_name else None
        for resource in self.jobs:
            yield from self._job_hooks("validate", resource, "UPDATE", claimed, [self._not_us(), _NOT_DELETING])

    def _job_hooks(
        self, verb: str, resource: Resource, operation: str, claimed: LabelSelector | None, only: Sequence[Json] = ()
    ) -> Iterator[Json]:
        def variant(name: str, **more: object) -> Json:
            name = f"{name}.{resource.group}".rstrip(".")
            return hook(
                self.endpoint, name, path_of(verb, resource), resource, [operation], matchConditions=only, **more
            )

        yield variant("queued", objectSelector=_LABELLED)
        if claimed is not None:
            yield variant("claimed", objectSelector=_UNLABELLED, namespaceSelector=claimed)
        yield variant("other", objectSelector=_UNLABELLED, failurePolicy="Ignore", timeoutSeconds=_OPEN_TIMEOUT)

    def _not_us(self) -> Json:
        """The field manager tells us apart from a person who uses the same credentials."""
        ours = f"request.options.?fieldManager.orValue('') in {json.dumps([FIELD_MANAGER, ADMISSION_MANAGER])}"
        return {
            "name": "not-us",
            "expression": f"request.userInfo.username != {json.dumps(self.username)} || !({ours})",
        }
