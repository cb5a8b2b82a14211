"""Reading what the checks need. What cannot be read is noted, and the survey goes on.

`helm uninstall` goes by the manifest in a Secret for each revision, so annotating the live CRDs does not save them.
"""

import asyncio
import base64
import contextlib
import dataclasses
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from pykueue.api import names
from pykueue.api.config import ConfigurationError
from pykueue.api.config.document import parse_documents
from pykueue.api.config.settings import BUILT_IN, LeaderElection
from pykueue.api.fields import STORED_VERSION
from pykueue.api.keys import GROUP
from pykueue.api.manifests import LIMITS
from pykueue.api.meta import Json, ObjectMeta, Resource
from pykueue.api.policies import ClusterQueuePolicy
from pykueue.api.queues import ClusterQueue
from pykueue.api.resources import API_SERVICE, CONFIG_MAP, CRD, DEPLOYMENT, LEASE, NODE, SECRET
from pykueue.api.v1beta1 import V1BETA1
from pykueue.api.v1beta1.definitions import served_versions
from pykueue.deploy.support import kubernetes_version
from pykueue.install.api_services import API_SERVICES
from pykueue.install.crds import installed_crds
from pykueue.install.webhooks import NAMES
from pykueue.jobs.definitions import Inactive, crd_name, why_inactive
from pykueue.jobs.registry import kind_named
from pykueue.kube import ApiError, Client, Forbidden, NotFound
from pykueue.queueing.nodes import read_node
from pykueue.scheduler import NodeInfo
from pykueue.upgrade.doctor.findings import Settings, check_settings
from pykueue.upgrade.doctor.unqueued import pods_outside_queues
from pykueue.upgrade.stored import pages_of, resource_of

_LONGEST_RELEASE = 64 * 2**20
_CRD = re.compile(r"^kind: *\"?CustomResourceDefinition", re.MULTILINE)
_KEPT = re.compile(r"helm\.sh/resource-policy[\"']?: *[\"']?keep")


@dataclass(slots=True)
class Survey:
    """All that the doctor has read from one cluster."""

    kubernetes: str
    crds: list[Json]
    deployments: list[Json] = field(default_factory=list)
    """Of Kueue's controller or ours."""
    settings: Settings | None = None
    inactive_kinds: list[Inactive] = field(default_factory=list)
    objects: dict[str, list[Json]] = field(default_factory=dict)
    """By kind, without pod sets."""
    hooks: list[Json] | None = None
    """Every webhook configuration, or None if they could not be read."""
    api_services: list[Json] = field(default_factory=list)
    lease: Json | None = None
    has_database: bool | None = None
    """Whether the Secret that names a database for past runs exists. None if that is not known."""
    helm_releases: list[tuple[str, str]] = field(default_factory=list)
    """The namespace and name of each whose removal would delete the CRDs."""
    writes: dict[str, str] = field(default_factory=dict)
    """For each version that a dry run was tried at, why it failed, or nothing."""
    unqueued: list[ObjectMeta] = field(default_factory=list)
    """The pods that run outside any queue, in a namespace that has one."""
    nodes: list[NodeInfo] = field(default_factory=list)
    policies: list[Json] = field(default_factory=list)
    """The ClusterQueuePolicies."""
    unchecked: list[tuple[str, str]] = field(default_factory=list)
    """What could not be read, and why."""

    @property
    def is_kueues(self) -> bool:
        """Kueue is deployed, or was the last to install its CRDs."""
        without_v1 = bool(self.crds) and not any("v1" in served_versions(crd) for crd in self.crds)
        return without_v1 or not all(map(names.is_ours, self.deployments))


async def take_survey(client: Client, settings: Settings | None = None) -> Survey:
    """Read the cluster. `settings` stand in for those of the Deployment."""
    survey = Survey(await kubernetes_version(client), await installed_crds(client), settings=settings)
    for what, read in (
        ("the Deployment", _deployments),
        ("the Configuration", _settings),
        ("the CRDs of the job kinds", _job_kinds),
        ("the webhook configurations", _hooks),
        ("the APIServices", _api_services),
        ("the Lease", _lease),
        ("the Secret of the history's database", _database),
        ("Helm's records", _helm_releases),
        ("the webhooks", _writes),
        ("the nodes", _nodes),
    ):
        with _noting_failure(survey, what):
            await read(client, survey)
    await asyncio.gather(*(_objects(client, survey, resource_of(crd)) for crd in survey.crds))
    with _noting_failure(survey, "the pods"):
        survey.unqueued = await pods_outside_queues(client, survey.objects.get("LocalQueue", ()))
    return survey


@contextlib.contextmanager
def _noting_failure(survey: Survey, what: str) -> Iterator[None]:
    try:
        yield
    except (ApiError, ConfigurationError) as error:
        survey.unchecked.append((what, str(error)))


async def _deployments(client: Client, survey: Survey) -> None:
    found = await client.list(DEPLOYMENT, field_selector=f"metadata.name={names.CONTROLLER}")
    found += await client.list(DEPLOYMENT, label_selector=f"{names.NAME_LABEL}=kueue")  # Helm may prefix its name
    controllers = (each for each in found if each["metadata"]["name"].endswith("controller-manager"))
    survey.deployments = list({each["metadata"]["uid"]: each for each in controllers}.values())


async def _settings(client: Client, survey: Survey) -> None:
    if survey.settings or not survey.deployments:
        return
    namespace, pod = survey.deployments[0]["metadata"]["namespace"], survey.deployments[0]["spec"]["template"]["spec"]
    arguments = [word for each in pod["containers"] for word in (*each.get("command", ()), *each.get("args", ()))]
    for volume in pod.get("volumes", ()):
        if "configMap" in volume:
            key = f"{namespace}/{volume['configMap']['name']}"
            text = (await client.get(CONFIG_MAP, key)).get("data", {}).get(names.CONFIG_KEY, "")
            for document, _ in parse_documents(text.encode(), f"ConfigMap {key}", LIMITS):
                if isinstance(document, dict):
                    survey.settings = check_settings(
                        {"namespace": namespace, **document}, f"ConfigMap {key}", arguments
                    )


async def _job_kinds(client: Client, survey: Survey) -> None:
    config = survey.settings.config if survey.settings else None
    for name in config.integrations.frameworks if config else ():
        kind = kind_named(name) if name in BUILT_IN else None
        if kind and crd_name(kind) and (crd := await client.find(CRD, crd_name(kind))):
            survey.inactive_kinds += filter(None, [why_inactive(kind, crd)])


async def _hooks(client: Client, survey: Survey) -> None:
    survey.hooks = [{"kind": resource.kind, **each} for resource in NAMES for each in await client.list(resource)]


async def _api_services(client: Client, survey: Survey) -> None:
    survey.api_services = [found for name in API_SERVICES if (found := await client.find(API_SERVICE, name))]


async def _lease(client: Client, survey: Survey) -> None:
    election = (
        survey.settings.config.leader_election if survey.settings and survey.settings.config else LeaderElection()
    )
    if election.leader_elect:
        survey.lease = await client.find(LEASE, f"{election.resource_namespace}/{election.resource_name}")


async def _database(client: Client, survey: Survey) -> None:
    for deployment in () if survey.is_kueues else survey.deployments:
        key = f"{deployment['metadata']['namespace']}/{names.HISTORY_SECRET}"
        with contextlib.suppress(Forbidden):
            survey.has_database = await client.find(SECRET, key) is not None


async def _nodes(client: Client, survey: Survey) -> None:
    with contextlib.suppress(NotFound):  # under Kueue, the kind does not exist
        survey.policies = await client.list(ClusterQueuePolicy.resource)
    survey.nodes = [read_node(msgspec.json.encode(each)).host async for page in pages_of(client, NODE) for each in page]


async def _helm_releases(client: Client, survey: Survey) -> None:
    for namespace, name in sorted(set(filter(None, map(owning_release, survey.crds)))):
        try:
            dangerous = deletes_crds(await client.list(SECRET, namespace, label_selector="owner=helm"), name)
        except Forbidden:
            dangerous = survey.is_kueues  # our own chart keeps them
        if dangerous:
            survey.helm_releases.append((namespace, name))


async def _writes(client: Client, survey: Survey) -> None:
    """A dry run goes through the admission webhooks, and at v1beta1 through the conversion webhook too."""
    served = [
        version for crd in survey.crds if resource_of(crd).kind == "ClusterQueue" for version in served_versions(crd)
    ]
    for version in (each for each in (STORED_VERSION, V1BETA1) if each in served):
        queue = {"metadata": {"generateName": "pykueue-doctor-"}, "spec": {}}
        try:
            await client.create(dataclasses.replace(ClusterQueue.resource, version=version), queue, dry_run=True)
            survey.writes[version] = ""
        except ApiError as error:
            if error.status < 500:
                raise
            survey.writes[version] = error.message


async def _objects(client: Client, survey: Survey, resource: Resource) -> None:
    with _noting_failure(survey, f"the objects of kind {resource.kind}"):
        survey.objects[resource.kind] = [_slim(obj) async for page in pages_of(client, resource) for obj in page]


def _slim(obj: Json) -> Json:
    obj.get("spec", {}).pop("podSets", None)
    for entry in obj["metadata"].get("managedFields", ()):
        entry.pop("fieldsV1", None)
    return obj


def owning_release(crd: Json) -> tuple[str, str] | None:
    """The namespace and name of the Helm release that owns the CRD."""
    annotations = crd["metadata"].get("annotations", {})
    name = annotations.get("meta.helm.sh/release-name")
    return (annotations.get("meta.helm.sh/release-namespace", "default"), name) if name else None


def deletes_crds(records: Sequence[Json], release: str) -> bool:
    """Whether removing the release deletes CRDs, by Helm's Secrets. One that cannot be read counts as a yes."""
    revisions = [each for each in records if each["metadata"]["labels"].get("name") == release]
    if not revisions:
        return False
    try:
        latest = max(revisions, key=lambda each: int(each["metadata"]["labels"]["version"]))
        packed = base64.b64decode(base64.b64decode(latest["data"]["release"]))
        with gzip.open(io.BytesIO(packed)) as record:  # one that is cut short here is not JSON
            manifest = msgspec.json.decode(record.read(_LONGEST_RELEASE))["manifest"]
    except (EOFError, KeyError, OSError, ValueError, zlib.error):
        return True
    return any(_CRD.search(each) and GROUP in each and not _KEPT.search(each) for each in manifest.split("\n---"))
