"""Rewrites a v1beta1 Configuration as the current one that means the same, defaults included."""

from collections.abc import Iterator
from typing import Any, get_args

from pykueue.api.config.decoding import decode
from pykueue.api.config.settings import PreemptionStrategy
from pykueue.api.config.values import SecondsOrDefault
from pykueue.api.meta import Json
from pykueue.api.validation import Violation

_LATER_FIELDS = (
    "visibilityServer",
    "resources.quotaCheckStrategy",
    "resources.deviceClassMappings.sources",
    "metrics.customLabels.sourceKind",
    "metrics.customLabels.trackedValues",
    "multiKueue.clusterProfile",
    "multiKueue.incrementalDispatcherConfig",
)


def upgrade(old: Json, violations: list[Violation]) -> Json:
    """The settings in the current format. Disabled sections are kept, so that a mistake in them is still reported."""
    for field in _LATER_FIELDS:
        for path in _occurrences(old, field.split("."), ""):
            violations.append(Violation(path, "is not in v1beta1; remove it, or move the file to apiVersion v1beta2"))
    new = _without(old, "queueVisibility")
    if isinstance(old.get("integrations"), dict):
        new["integrations"] = _without(old["integrations"], "podOptions")
    if isinstance(waiting := old.get("waitForPodsReady"), dict):
        new["waitForPodsReady"] = {"blockAdmission": True, **_without(waiting, "enable")}
        if decode(waiting.get("timeout") or 0, SecondsOrDefault, "waitForPodsReady.timeout", violations) is None:
            new["waitForPodsReady"]["timeout"] = "5m"
    if isinstance(fair := old.get("fairSharing"), dict):
        strategies = fair.get("preemptionStrategies") or list(get_args(PreemptionStrategy))
        new["fairSharing"] = {**_without(fair, "enable"), "preemptionStrategies": strategies}
    return new


def is_enabled(old: Json, section: str, violations: list[Violation]) -> bool:
    """Whether `waitForPodsReady` or `fairSharing` has `enable: true`, without which it does not count."""
    given = old.get(section)
    enable = given.get("enable", False) if isinstance(given, dict) else False
    return bool(decode(enable, bool, f"{section}.enable", violations))


def _without(mapping: Json, key: str) -> Json:
    return {name: value for name, value in mapping.items() if name != key}


def _occurrences(value: Any, names: list[str], path: str) -> Iterator[str]:
    if not names:
        yield path.removeprefix(".")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _occurrences(item, names, f"{path}[{index}]")
    elif isinstance(value, dict) and names[0] in value:
        yield from _occurrences(value[names[0]], names[1:], f"{path}.{names[0]}")
