"""Validation of a ResourceFlavor."""

from collections.abc import Iterator

from pykueue.api.core import Taint
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.validation.common import check_label_value, check_labels, check_qualified_name, check_toleration_keys
from pykueue.api.validation.violation import Violation


def validate_resource_flavor(new: ResourceFlavor, old: ResourceFlavor | None = None) -> list[Violation]:
    if old is not None and old.spec == new.spec:
        return []
    return [
        *check_labels("spec.nodeLabels", new.spec.node_labels),
        *_check_taints(new.spec.node_taints),
        *check_toleration_keys("spec.tolerations", new.spec.tolerations),
    ]


def _check_taints(taints: tuple[Taint, ...]) -> Iterator[Violation]:
    seen = set()
    for index, taint in enumerate(taints):
        path = f"spec.nodeTaints[{index}]"
        yield from check_qualified_name(f"{path}.key", taint.key)
        yield from check_label_value(f"{path}.value", taint.value)
        if (taint.key, taint.effect) in seen:
            yield Violation(path, "an earlier taint has the same key and effect; keep one of them")
        seen.add((taint.key, taint.effect))
