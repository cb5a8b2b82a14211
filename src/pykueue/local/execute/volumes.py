"""Volumes as folders of this machine."""

import asyncio
import logging
import shutil
import stat
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from pykueue.api import quantity
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.resources import CONFIG_MAP, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, SECRET
from pykueue.kube import Client, Conflict, KubeError, Request, Store
from pykueue.local.execute import environment
from pykueue.local.execute.environment import ConfigError
from pykueue.local.execute.runtime import Mount

log = logging.getLogger(__name__)

SOURCES = {"ConfigMap": CONFIG_MAP, "Secret": SECRET}
_STORAGE_CLASS = Resource("storage.k8s.io", "v1", "StorageClass", "storageclasses", namespaced=False)
_CLASS_NAME, _PROVISIONER = "local", "local.pykueue.dev"
_PROJECTED = ("configMap", "secret", "downwardAPI", "projected")
_HOST_PATH_TYPES = {
    "Directory": stat.S_ISDIR,
    "File": stat.S_ISREG,
    "Socket": stat.S_ISSOCK,
    "CharDevice": stat.S_ISCHR,
    "BlockDevice": stat.S_ISBLK,
}

_Files = dict[str, tuple[bytes, int]]  # content and mode, by path


class Volumes:
    """One pod's volumes. Owns the folders of those that end with the pod."""

    def __init__(self, client: Client, pod: Json, allocatable: Json, folder: Path) -> None:
        self._client, self._pod, self._allocatable, self._folder = client, pod, allocatable, folder
        self._namespace = pod["metadata"]["namespace"]
        self._specs = {volume["name"]: volume for volume in pod["spec"].get("volumes", ())}
        self._paths: dict[str, Path] = {}
        self._projected: dict[str, _Files] = {}
        self._tokens: dict[str, tuple[bytes, float]] = {}  # each with the time to renew it

    async def set_up(self) -> None:
        """Make each volume that a container mounts. After a `ConfigError`, a further call goes on from there."""
        for name, volume in self._specs.items():
            if name not in self._paths and self._mounted_by(name):
                try:
                    self._paths[name] = await self._make(volume, self._folder / name)
                except (ConfigError, KubeError, OSError) as error:
                    raise ConfigError(f'MountVolume.SetUp failed for volume "{name}" : {error}') from None

    async def refresh(self, pod: Json) -> None:
        """Bring the projected files up to date. Those whose source cannot be read stay as they are."""
        self._pod = pod
        for name in self._projected:
            with suppress(ConfigError, KubeError, OSError):
                await self._make(self._specs[name], self._paths[name])

    def mounts(self, container: Json, variables: Mapping[str, str]) -> list[Mount]:
        return [self._mount(mount, variables) for mount in container.get("volumeMounts", ())]

    def _mount(self, mount: Json, variables: Mapping[str, str]) -> Mount:
        volume, source = self._specs[mount["name"]], self._paths[mount["name"]]
        if part := mount.get("subPath") or environment.expand(mount.get("subPathExpr", ""), variables):
            if not (source / part).resolve().is_relative_to(source.resolve()):
                raise ConfigError(f'subPath "{part}" leads out of volume "{mount["name"]}"')
            if not (source := source / part).exists():
                source.mkdir(parents=True)
        claim = volume.get("persistentVolumeClaim", {})
        read_only = mount.get("readOnly") or claim.get("readOnly") or any(kind in volume for kind in _PROJECTED)
        return Mount(str(source), mount["mountPath"], bool(read_only), self._memory(volume))

    def _memory(self, volume: Json) -> int | None:
        """The size of a volume in memory. A tmpfs belongs to one start of one container, so others stay on disk."""
        settings = volume.get("emptyDir", {})
        unshared = self._mounted_by(volume["name"]) == 1 and self._pod["spec"]["restartPolicy"] == "Never"
        if settings.get("medium") == "Memory" and unshared:
            return int(quantity.parse(settings.get("sizeLimit", "0")))
        return None

    def _mounted_by(self, name: str) -> int:
        containers = environment.containers(self._pod)
        return sum(mount["name"] == name for each in containers for mount in each.get("volumeMounts", ()))

    async def _make(self, volume: Json, folder: Path) -> Path:
        match volume:
            case {"emptyDir": _}:
                return _host_path({"path": str(folder)})
            case {"hostPath": source}:
                return _host_path(source)
            case {"persistentVolumeClaim": {"claimName": claim}}:
                return await self._claimed(claim)
            case {"ephemeral": _}:
                return await self._claimed(f"{self._pod['metadata']['name']}-{volume['name']}")
        [kind] = volume.keys() - {"name"}
        if kind not in _PROJECTED:
            raise ConfigError(f"the local cluster has no {kind} volumes; use a claim or a hostPath")
        files: _Files = {}
        for source in volume[kind].get("sources") or () if kind == "projected" else [volume]:
            files |= await self._files(source, volume[kind].get("defaultMode", 0o644))
        if files != self._projected.get(volume["name"]):
            _project(files, folder)
            self._projected[volume["name"]] = files
        return folder

    async def _files(self, source: Json, mode: int) -> _Files:
        match source:
            case {"configMap": reference}:
                return await self._keys("ConfigMap", reference["name"], reference, mode)
            case {"secret": reference}:
                return await self._keys("Secret", reference.get("secretName") or reference["name"], reference, mode)
            case {"downwardAPI": fields}:
                return {
                    item["path"]: (
                        environment.downward(item, self._pod, "", self._allocatable).encode(),
                        item.get("mode", mode),
                    )
                    for item in fields.get("items", ())
                }
            case {"serviceAccountToken": token}:
                return {token["path"]: (await self._token(token), mode)}
        raise ConfigError(f"the local cluster cannot project {', '.join(source)}")

    async def _keys(self, kind: str, name: str, reference: Json, mode: int) -> _Files:
        body = await self._client.find(SOURCES[kind], f"{self._namespace}/{name}")
        optional = reference.get("optional", False)
        data = environment.contents(kind, name, body, optional=optional)
        items = reference.get("items") or [{"key": key, "path": key} for key in data]
        if not optional and (missing := [item["key"] for item in items if item["key"] not in data]):
            raise ConfigError(f"{kind.lower()} references non-existent key: {missing[0]}")
        return {item["path"]: (data[item["key"]], item.get("mode", mode)) for item in items if item["key"] in data}

    async def _token(self, source: Json) -> bytes:
        token, renew_at = self._tokens.get(str(source), (b"", 0))
        if time.time() < renew_at:
            return token
        account = self._pod["spec"].get("serviceAccountName", "default")
        audiences = [source["audience"]] if source.get("audience") else []
        body = {"spec": {"audiences": audiences, "expirationSeconds": source.get("expirationSeconds")}}
        path = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{account}/token"
        answer = await self._client.write(Request("POST", path, body=msgspec.json.encode(body)))
        token = str(msgspec.json.decode(answer)["status"]["token"]).encode()
        self._tokens[str(source)] = token, time.time() + 0.8 * source["expirationSeconds"]
        return token

    async def _claimed(self, name: str) -> Path:
        claim = await self._client.get(PERSISTENT_VOLUME_CLAIM, f"{self._namespace}/{name}")
        if not (bound := claim["spec"].get("volumeName")):
            raise ConfigError(f'PersistentVolumeClaim "{name}" is not bound')
        spec = (await self._client.get(PERSISTENT_VOLUME, bound))["spec"]
        if not (source := spec.get("hostPath") or spec.get("local")):
            raise ConfigError(f'PersistentVolume "{bound}" is neither hostPath nor local')
        return _host_path(source)


def _host_path(source: Json) -> Path:
    path, kind = Path("/", source["path"]), source.get("type", "")
    if not path.exists():
        if kind == "FileOrCreate":
            path.touch()
        elif kind in ("", "DirectoryOrCreate"):
            path.mkdir(parents=True)
    kind = kind.removesuffix("OrCreate")
    if kind and not (path.exists() and _HOST_PATH_TYPES[kind](path.stat().st_mode)):
        raise ConfigError(f"hostPath type check failed: {path} is not a {kind.lower()}")
    return path


def _project(files: _Files, folder: Path) -> None:
    """Write files as a kubelet does: each name is a link through `..data`, so that all change in one step."""
    folder.mkdir(parents=True, exist_ok=True)
    data, link = Path(tempfile.mkdtemp(prefix="..", dir=folder)), folder / "..data"
    for name, (content, mode) in files.items():
        (path := data / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
    old = link.resolve() if link.is_symlink() else None
    (draft := folder / "..data_tmp").symlink_to(data.name)
    draft.replace(link)
    names, old_names = ({entry.name for entry in each.iterdir()} if each else set() for each in (data, old))
    for name in names - old_names:
        (folder / name).symlink_to(f"..data/{name}")
    for name in old_names - names:
        (folder / name).unlink()
    if old:
        shutil.rmtree(old)


class Provisioner:
    """The default StorageClass, which gives each claim a folder. Owns those folders, which last as the cluster does."""

    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder = client, folder
        self._claims = Store.untyped(client, PERSISTENT_VOLUME_CLAIM)
        self._unbound: asyncio.Queue[Untyped] = asyncio.Queue()
        self._claims.subscribe(self._claim_changed)

    async def register(self) -> None:
        metadata = {"name": _CLASS_NAME, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
        body = {"metadata": metadata, "provisioner": _PROVISIONER, "reclaimPolicy": "Retain"}
        await self._client.create(_STORAGE_CLASS, body)

    async def run(self) -> None:
        """Work until cancelled."""
        async with asyncio.TaskGroup() as watch:
            watch.create_task(self._claims.run())
            while True:
                claim = await self._unbound.get()
                try:
                    with suppress(Conflict):
                        await self._client.create(PERSISTENT_VOLUME, self._volume_for(claim))
                except KubeError as error:
                    log.warning("cannot make a volume for claim %s: %s", claim.metadata.key, error)

    def _claim_changed(self, _old: Untyped | None, new: Untyped | None) -> None:
        # Kubernetes asks for a volume, with this annotation, only if none of the existing ones fits.
        asked = new and new.body["metadata"].get("annotations", {}).get("volume.kubernetes.io/storage-provisioner")
        if new and asked == _PROVISIONER and not new.body["spec"].get("volumeName"):
            self._unbound.put_nowait(new)

    def _volume_for(self, claim: Untyped) -> Json:
        metadata, spec = claim.metadata, claim.body["spec"]
        return {
            "metadata": {"name": f"pvc-{metadata.uid}"},
            "spec": {
                "storageClassName": spec["storageClassName"],
                "accessModes": spec["accessModes"],
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "claimRef": {"namespace": metadata.namespace, "name": metadata.name, "uid": metadata.uid},
                "hostPath": {"path": str(self._folder / metadata.uid), "type": "DirectoryOrCreate"},
            },
        }
