"""The doctor's findings, and those about the Configuration and flags that a controller runs with. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from pykueue.api.config import Configuration, ConfigurationError
from pykueue.api.config.gates import check_gates, parse_flag
from pykueue.api.config.loading import configuration_of
from pykueue.api.meta import Json
from pykueue.deploy.objects import key_of

Level = Literal["ok", "note", "warning", "problem"]
_NAMED = 3
_GATES_FLAG = "--feature-gates"


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    topic: str
    message: str
    fix: str = ""


def some(objects: Sequence[Json]) -> str:
    """The first few of one kind, by name: `Workload a/x, a/y, b/x and 4 more`."""
    more = f" and {len(objects) - _NAMED} more" if len(objects) > _NAMED else ""
    return f"{objects[0]['kind']} {', '.join(map(key_of, objects[:_NAMED]))}{more}"


def condition(obj: Json, type: str) -> Json:
    """The object's condition of that type, or an empty one."""
    return next((each for each in obj.get("status", {}).get("conditions") or () if each["type"] == type), {})


@dataclass(frozen=True, slots=True)
class Settings:
    source: str
    document: Json
    config: Configuration | None
    """Less the refused gates. None if it is refused for more than those."""
    problems: list[str] = field(default_factory=list)
    refused_gates: list[str] = field(default_factory=list)
    gates_by_flag: dict[str, bool] = field(default_factory=dict)


def check_settings(document: Json, source: str, arguments: Sequence[str] = ()) -> Settings:
    """The Configuration and its problems. Gates are checked apart from the rest, so that one run tells of both."""
    by_flag, in_file = dict[str, bool](), document.get("featureGates", {})
    refused, loadable = [], document
    try:
        by_flag = parse_flag(_gates_flag(arguments))
    except ValueError as error:
        refused.append(f"{_GATES_FLAG}: {error}")
    if isinstance(in_file, dict):
        faults = dict(check_gates(gates := in_file | by_flag))
        refused += map(str, faults.values())
        loadable = {**document, "featureGates": {name: on for name, on in gates.items() if name not in faults}}
    try:
        return Settings(source, document, configuration_of(loadable, source), [], refused, by_flag)
    except ConfigurationError as error:
        return Settings(source, document, None, str(error).splitlines(), refused, by_flag)


def _gates_flag(arguments: Sequence[str]) -> str:
    words = [part for argument in arguments for part in argument.split("=", argument.startswith(_GATES_FLAG))]
    return ",".join(value for flag, value in pairwise(words) if flag == _GATES_FLAG)
