"""Finds the manifests in a folder that also holds Helm's values, templates, kustomizations or other files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from pykueue.api.config.document import parse_documents, read_bytes
from pykueue.api.manifests import LIMITS, ConfigurationError, Manifest, parse_manifests
from pykueue.api.meta import Json
from pykueue.api.names import CONFIG_KEY

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902", "replacements", "transformers")
_NOT_APPLIED = (*_PATCHES, "namePrefix", "nameSuffix", "labels", "commonLabels", "helmCharts", "generators")
_TEMPLATE = re.compile(rb"\{[{%]")
_MAX_SHOWN = 5


class _Generator(msgspec.Struct):
    files: list[str] = []


class _Kustomization(msgspec.Struct, rename="camel"):
    resources: list[str] = []
    bases: list[str] = []
    components: list[str] = []
    namespace: str = ""
    config_map_generator: list[_Generator] = []


class FolderReader:
    """Reads folders of manifests, and keeps a list of all that it passes over.

    A file is never passed over in silence, nor for being faulty if it holds one of `kinds`.
    """

    def __init__(self, kinds: Iterable[str]) -> None:
        self._kinds = {*kinds, "Configuration", "Node"}
        names = "|".join(sorted(self._kinds)).encode()
        self._mention = re.compile(rb"""\bkind["']?: *["']?(?:%b)\b""" % names)
        self._passed_over: defaultdict[str, list[str]] = defaultdict(list)

    def read(self, folder: Path) -> list[Manifest]:
        """The objects that a folder's kustomization lists, or else those in its files.

        The folders below it count only if it has no LocalQueue itself: otherwise they tend to hold alternatives.
        """
        if _kustomization_in(folder) or self._has_local_queue(folder):
            return list(self._folder(folder, (), deep=False))
        manifests = list(self._folder(folder, (), deep=True))
        self._refuse_alternatives(manifests)
        return manifests

    def notes(self) -> Iterator[str]:
        for reason, listed in self._passed_over.items():
            names = list(dict.fromkeys(listed))
            more = f" and {len(names) - _MAX_SHOWN:,} more" * (len(names) > _MAX_SHOWN)
            yield f"{reason}: {', '.join(names[:_MAX_SHOWN])}{more}."

    def _has_local_queue(self, folder: Path) -> bool:
        files = (path for path in _entries(folder) if path.suffix in _SUFFIXES and path.is_file())
        return any(manifest.kind in ("LocalQueue", "Queue") for file in files for manifest in self._file(file))

    def _folder(self, folder: Path, within: tuple[Path, ...], *, deep: bool) -> Iterator[Manifest]:
        if folder.resolve() in within:
            raise ConfigurationError(folder, "includes itself; remove the link or the resource that leads back to it")
        within = (*within, folder.resolve())
        if file := _kustomization_in(folder):
            yield from self._kustomized(file, within)
            return
        for path in _entries(folder):
            if not path.is_dir():
                yield from self._file(path) if path.suffix in _SUFFIXES else ()
            elif path.name.startswith("."):
                continue
            elif deep:
                yield from self._folder(path, within, deep=True)
            elif any(each.suffix in _SUFFIXES for each in path.rglob("*")):
                self._passed_over["Folders below the queues were not read"].append(str(path))

    def _file(self, path: Path) -> list[Manifest]:
        data = read_bytes(path, LIMITS)
        try:
            return parse_manifests(data, str(path))
        except ConfigurationError:
            if not self._mention.search(data) and len(data) <= LIMITS.size:
                reason = "Files that are not plain manifests, and name no queues, were not read"
            elif _is_values(data):
                reason = "Helm's values were not read, so give a Configuration in them with --config"
            elif _TEMPLATE.search(data):
                reason = "Templates of objects that bear on the queues were not read, so render them with helm template"
            else:
                raise
        self._passed_over[reason].append(str(path))
        return []

    def _kustomized(self, file: Path, within: tuple[Path, ...]) -> Iterator[Manifest]:
        documents = parse_documents(read_bytes(file, LIMITS), file, LIMITS)
        body: Json = documents[0][0] if documents else {}
        try:
            listed = msgspec.convert(body, _Kustomization)
        except msgspec.ValidationError as error:
            raise ConfigurationError(file, f"{error}; correct the kustomization") from None
        self._check_changes(file, body)
        generated = (name.rpartition("=") for each in listed.config_map_generator for name in each.files)
        configs = [name for key, _, name in generated if (key or Path(name).name) == CONFIG_KEY]
        for name in (*listed.resources, *listed.bases, *listed.components, *configs):
            path = file.parent / name
            if not path.exists():
                self._passed_over["Resources of a kustomization are remote or missing"].append(name)
                continue
            for manifest in self._folder(path, within, deep=False) if path.is_dir() else self._file(path):
                yield _in_namespace(manifest, listed.namespace)

    def _check_changes(self, file: Path, body: Json) -> None:
        """Raise for a patch of the queues: figures without it would be wrong, and look right."""
        for field in (field for field in _NOT_APPLIED if body.get(field)):
            texts = [msgspec.json.encode(body[field]).replace(b"\\n", b" ")]
            texts += (read_bytes(path, LIMITS) for path in _files_named(body[field], file.parent))
            if field in _PATCHES and any(map(self._mention.search, texts)):
                fix = f"give --queues a file with the output of kubectl kustomize {file.parent}"
                raise ConfigurationError(file, f"{field}: changes objects that bear on the queues; {fix}")
            self._passed_over["Only kubectl kustomize applies these fields"].append(f"{field} in {file}")

    def _refuse_alternatives(self, manifests: list[Manifest]) -> None:
        first: dict[tuple[str, str, str], Manifest] = {}
        for manifest in (each for each in manifests if each.kind in self._kinds):
            other = first.setdefault((manifest.kind, manifest.namespace, manifest.name), manifest)
            if Path(other.source).parent != Path(manifest.source).parent and other.body != manifest.body:
                raise manifest.error(f"differs from the one in {other.source}; give one of the two folders")


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise ConfigurationError(folder, f"{error.strerror}; give the path of a readable folder") from None


def _kustomization_in(folder: Path) -> Path | None:
    return next((path for path in _entries(folder) if path.name in _KUSTOMIZATIONS), None)


def _is_values(data: bytes) -> bool:
    """Whether a file is valid YAML in which no document is an object."""
    try:
        documents = [body for body, _ in parse_documents(data, "", LIMITS)]
    except ConfigurationError:
        return False
    return all(isinstance(body, dict) and not body.keys() & {"apiVersion", "kind"} for body in documents)


def _files_named(entries: Any, folder: Path) -> Iterator[Path]:
    for entry in entries if isinstance(entries, list) else ():
        name = entry.get("path") if isinstance(entry, dict) else entry
        if isinstance(name, str) and name.endswith(_SUFFIXES) and "\n" not in name:
            yield folder / name


def _in_namespace(manifest: Manifest, namespace: str) -> Manifest:
    if not (namespace and "metadata" in manifest.body):
        return manifest
    return replace(manifest, body=manifest.body | {"metadata": manifest.body["metadata"] | {"namespace": namespace}})
