"""Pod templates: copying them into a Workload, adding an admission to them, and taking it out again."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from pykueue.api import keys
from pykueue.api.core import Toleration
from pykueue.api.meta import Json
from pykueue.jobs.fields import Field

ADMISSION_KEYS = (
    keys.WORKLOAD,
    keys.WORKLOAD_SLICE_NAME,
    keys.PODSET,
    keys.LOCAL_QUEUE_NAME,
    keys.CLUSTER_QUEUE_NAME,
    keys.MULTIKUEUE_WORKER_WORKLOAD_POD,
    keys.TOPOLOGY,
)
"""The labels, annotations and gate that only an admission puts on a template. A copy of a started job has them too."""
_CHANGED_AT_START = (
    ("metadata", "labels"),
    ("metadata", "annotations"),
    ("spec", "nodeSelector"),
    ("spec", "tolerations"),
    ("spec", "schedulingGates"),
)


class ConflictingAddition(Exception):
    """The admission can never be applied to this job."""


@dataclass(slots=True)
class Additions:
    """What an admission adds to the pods of one pod set."""

    count: int
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: list[Toleration] = field(default_factory=list)
    gates: list[str] = field(default_factory=list)
    overwrites: tuple[str, ...] = ()
    """The labels, annotations and gates that are replaced or removed, where any other would conflict or stay."""


def copy_of(body: Json) -> Json:
    copy: Json = msgspec.json.decode(msgspec.json.encode(body))
    return copy


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None if any step of it is missing."""
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def put(body: Json, path: tuple[str, ...], value: Any) -> None:
    """Set the value at `path`, making the way there. None removes it."""
    for step in path[:-1]:
        if body.get(step) is None:
            if value is None:
                return
            body[step] = {}
        body = body[step]
    if value is None:
        body.pop(path[-1], None)
    else:
        body[path[-1]] = value


def merged(what: str, existing: dict[str, str], extra: dict[str, str]) -> dict[str, str]:
    for key, value in extra.items():
        if existing.get(key, value) != value:
            raise ConflictingAddition(f"{what} {key} must be {value!r} but is {existing[key]!r}")
    return existing | extra


def add_to(template: Json, additions: Additions) -> None:
    for key in additions.overwrites:
        put(template, ("metadata", "annotations", key), None)
        put(template, ("metadata", "labels", key), None)
    if stale := [gate for gate in gates_of(template) if gate in additions.overwrites and gate not in additions.gates]:
        remove_gates(template, *stale)
    for path, what, extra in (
        (("metadata", "labels"), "label", additions.labels),
        (("metadata", "annotations"), "annotation", additions.annotations),
        (("spec", "nodeSelector"), "node selector", additions.node_selector),
    ):
        if extra:
            put(template, path, merged(what, dig(template, *path) or {}, extra))
    for path, items in (
        (("spec", "tolerations"), msgspec.to_builtins(additions.tolerations)),
        (("spec", "schedulingGates"), [{"name": gate} for gate in additions.gates]),
    ):
        for item in items:
            present = dig(template, *path) or []
            if _comparable(item) not in map(_comparable, present):
                put(template, path, [*present, item])


def gates_of(template: Json) -> list[str]:
    return [gate.get("name", "") for gate in dig(template, "spec", "schedulingGates") or ()]


def add_gates(template: Json, *names: str) -> None:
    add_to(template, Additions(0, gates=list(names)))


def remove_gates(template: Json, *names: str) -> None:
    kept = [gate for gate in dig(template, "spec", "schedulingGates") or () if gate.get("name") not in names]
    put(template, ("spec", "schedulingGates"), kept or None)


def _comparable(item: Json) -> Json:
    return {
        key: value for key, value in item.items() if value not in ("", None) and (key, value) != ("operator", "Equal")
    }


def restore(template: Json, original: Json, own_labels: Collection[str] = ()) -> None:
    """Undo `add_to`. `own_labels` are set by Kubernetes rather than the user, and stay as they are."""
    kept = {key: value for key, value in (dig(template, "metadata", "labels") or {}).items() if key in own_labels}
    for path in _CHANGED_AT_START:
        wanted = dig(original, *path)
        if path[-1] == "labels":
            wanted = {key: value for key, value in (wanted or {}).items() if key not in own_labels} | kept
        if (wanted or None) != (dig(template, *path) or None):
            put(template, path, wanted or None)


def check_placement(template: Field) -> None:
    """Raise `JobError` if a field that an admission is merged into has the wrong type."""
    metadata, spec = template["metadata"], template["spec"]
    for texts in (metadata["labels"], metadata["annotations"], spec["nodeSelector"]):
        texts.texts()
    for entry in (*spec["tolerations"].items(), *spec["schedulingGates"].items()):
        entry.required().mapping()


def for_workload(template: Field, dropped_labels: Collection[str] = ()) -> Json:
    """The Workload's copy of a template. It shares unchanged parts with the original. Raises `JobError`."""
    check_placement(template)
    template["spec"]["priorityClassName"].text()
    metadata = {key: value for key, value in template["metadata"].mapping().items() if value}
    if labels := metadata.get("labels"):
        metadata["labels"] = {key: value for key, value in labels.items() if key not in dropped_labels}
    spec = dict(template["spec"].mapping())
    for kind in ("containers", "initContainers"):
        if containers := template["spec"][kind].items():
            spec[kind] = [_without_repeated_env(container) for container in containers]
    return {"metadata": metadata, "spec": spec}


def _are_distinct(env: Any) -> bool:
    """Whether `env` is a list of variables, each with a name of its own."""
    if not isinstance(env, list):
        return False
    return len(env) == len({name for each in env if type(each) is dict and type(name := each.get("name")) is str})


def _without_repeated_env(container: Field) -> Json:
    """The container with the last value of each variable, which is the one that counts. Kueue keys `env` by name."""
    entries = container.required()["env"]
    if _are_distinct(entries.value):  # as nearly always, and there may be hundreds
        return container.mapping()
    env = {entry["name"].text(): entry.value for entry in entries.items()}
    return container.mapping() | {"env": list(env.values())} if env else container.mapping()
