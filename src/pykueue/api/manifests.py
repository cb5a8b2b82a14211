"""Reads the files that users give to `kubectl apply`, and those that `kubectl get` writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pykueue.api.config.document import ConfigurationError, Limits, parse_documents, read_bytes, refuse
from pykueue.api.meta import Json
from pykueue.api.validation.common import shown

__all__ = ["LIMITS", "ConfigurationError", "Manifest", "parse_manifests", "read_manifests"]

LIMITS = Limits(size=8 * 1024 * 1024, depth=100, values=500_000, scalar_length=1024 * 1024)


@dataclass(frozen=True, slots=True)
class Manifest:
    """One object, less its null fields. Only its apiVersion, kind, name and namespace have been checked."""

    body: Json
    source: str
    line: int = 0  # 0 if it came from no file

    @property
    def group(self) -> str:
        return str(self.body["apiVersion"]).rpartition("/")[0]

    @property
    def version(self) -> str:
        return str(self.body["apiVersion"]).rpartition("/")[2]

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def name(self) -> str:
        return str(self.body.get("metadata", {}).get("name", ""))

    @property
    def namespace(self) -> str:
        return str(self.body.get("metadata", {}).get("namespace", ""))

    @property
    def place(self) -> str:
        """The object's line, kind and name, for a message: `line 12: ClusterQueue team-a`."""
        title = " ".join(shown(word) for word in (self.kind, self.name) if word)
        return f"line {self.line}: {title}" if self.line else title

    def error(self, *problems: object) -> ConfigurationError:
        return ConfigurationError(self.source, *(f"{self.place}: {problem}" for problem in problems))


def read_manifests(path: Path) -> list[Manifest]:
    """Every object of a YAML or JSON file, in order, with Lists unpacked. Raises `ConfigurationError`."""
    return parse_manifests(read_bytes(path, LIMITS), str(path))


def parse_manifests(data: bytes, source: str) -> list[Manifest]:
    """Every object in YAML or JSON text, with Lists unpacked. Error messages start with `source`."""
    manifests, problems = [], []
    for document, root in parse_documents(data, source, LIMITS):
        for body, node in _unpacked(document, root):
            line = node.start_mark.line + 1
            if flaw := _problem(body):
                problems.append(f"line {line}: {flaw}")
            else:
                manifests.append(Manifest(body, source, line))
    refuse(source, problems)
    return manifests


def _unpacked(body: Any, node: yaml.Node) -> Iterator[tuple[Any, yaml.Node]]:
    is_list = isinstance(body, dict) and str(body.get("kind")).endswith("List") and "spec" not in body
    if not is_list or not isinstance(body.get("items", []), list):
        yield body, node
        return
    # The API server leaves the kind out of the items of a typed list, such as a JobList.
    implied = {"apiVersion": body.get("apiVersion"), "kind": body["kind"].removesuffix("List")}
    item_nodes = {key.value: value for key, value in node.value}
    for index, item in enumerate(body.get("items", [])):
        whole = implied | item if implied["kind"] and isinstance(item, dict) else item
        yield from _unpacked(whole, item_nodes["items"].value[index])


def _problem(body: Any) -> str:
    if not isinstance(body, dict):
        return "this is not a Kubernetes object; start it with apiVersion and kind"
    for field in ("apiVersion", "kind"):
        if not body.get(field) or not isinstance(body[field], str):
            return f"{field} is missing or not text; every object needs an apiVersion and a kind"
    if body["kind"] == "List":
        return "items is not a list; start each item with a dash"
    metadata = body.get("metadata", {})
    if not isinstance(metadata, dict):
        return "metadata is not a mapping; write the name under it, as name: example"
    for field in ("name", "namespace"):
        if not isinstance(metadata.get(field, ""), str):
            return f"metadata.{field} is not text; put it in quotes"
    return ""
