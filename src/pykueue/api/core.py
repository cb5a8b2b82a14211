"""Partial, read-only views of Kubernetes' own types: just the fields that queueing depends on.

Never write a pod template back from these. `Toleration`, `Taint` and `LabelSelector` are complete, since they are also
part of our own kinds.
"""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Self

import msgspec

from pykueue.api.fields import Doc, Int64, Rule, Rules
from pykueue.api.meta import Json, Object, ObjectMeta, Resource, Wire
from pykueue.api.quantity import Quantity

# Inside a Workload no schema turns `cpu: 0.5` into a string.
ResourceList = dict[str, Quantity | float]

_EFFECTS = "['NoSchedule', 'PreferNoSchedule', 'NoExecute']"


class Toleration(Wire, frozen=True):
    """Lets a pod onto nodes that have a matching taint."""

    key: Annotated[str, Doc("The taint key to match. Empty, with operator Exists, matches every taint.")] = ""
    operator: Annotated[str, Doc("Equal (assumed if absent) compares values. Exists accepts any value.")] = ""
    value: Annotated[str, Doc("The taint value to match with operator Equal.")] = ""
    effect: Annotated[str, Doc("NoSchedule, PreferNoSchedule or NoExecute. Empty matches all three.")] = ""
    toleration_seconds: Annotated[Int64 | None, Doc("How long a pod stays once a NoExecute taint appears.")] = None

    rules: ClassVar[Rules] = (
        Rule("!has(self.operator) || self.operator in ['Equal', 'Exists']", "use Equal or Exists", ".operator"),
        Rule(
            "self.?key.orValue('') != '' || self.?operator.orValue('') == 'Exists'",
            "a toleration without a key matches every taint; set a key, or set operator to Exists",
            ".operator",
        ),
        Rule(
            "self.?operator.orValue('') != 'Exists' || self.?value.orValue('') == ''",
            "operator Exists takes no value; remove the value, or set operator to Equal",
            ".value",
        ),
        Rule(
            "!has(self.tolerationSeconds) || self.?effect.orValue('') == 'NoExecute'",
            "applies to NoExecute only; set effect to NoExecute, or remove tolerationSeconds",
            ".tolerationSeconds",
        ),
        Rule(
            f"!has(self.effect) || self.effect in {_EFFECTS}",
            "use NoSchedule, PreferNoSchedule or NoExecute, or leave it out to match all three",
            ".effect",
        ),
    )


class Taint(Wire, frozen=True, kw_only=True):
    """Keeps away pods that do not tolerate it."""

    key: Annotated[str, Doc("What a toleration's key must match.")]
    value: Annotated[str, Doc("What a toleration's value must match.")] = ""
    effect: Annotated[str, Doc("NoSchedule, PreferNoSchedule or NoExecute.")]
    time_added: Annotated[datetime | None, Doc("When the taint was put on the node.")] = None

    rules: ClassVar[Rules] = (
        Rule(f"self.effect in {_EFFECTS}", "use NoSchedule, PreferNoSchedule or NoExecute", ".effect"),
    )


class SelectorRequirement(Wire, frozen=True):
    """A test of one label."""

    key: Annotated[str, Doc("The label to test.")]
    operator: Annotated[str, Doc("In, NotIn, Exists or DoesNotExist.")]
    values: Annotated[tuple[str, ...], Doc("At least one for In and NotIn, none otherwise.")] = ()


class LabelSelector(Wire, frozen=True):
    """Selects the objects whose labels pass every test. With no tests it selects everything."""

    match_labels: Annotated[dict[str, str], Doc("Labels that must have exactly these values.")] = {}
    match_expressions: Annotated[tuple[SelectorRequirement, ...], Doc("Further tests that must all pass.")] = ()


class NodeSelectorTerm(Wire, frozen=True):
    match_expressions: tuple[SelectorRequirement, ...] = ()
    match_fields: tuple[SelectorRequirement, ...] = ()


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class PreferredTerm(Wire, frozen=True):
    weight: int = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Wire, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[PreferredTerm, ...] = ()


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity | None = None


class ResourceRequirements(Wire, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}


class Container(Wire, frozen=True):
    name: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    restart_policy: str = ""


class PodSpec(Wire, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements | None = None
    overhead: ResourceList = {}
    runtime_class_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    priority_class_name: str = ""


class PodTemplate(Wire, frozen=True):
    """The parts of a pod template that queueing reads. Make one with `PodTemplate.of`, not with `msgspec.convert`."""

    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()

    @classmethod
    def of(cls, template: Json) -> Self:
        """Read a template, taking any null for an absent field. Raises `msgspec.ValidationError`.

        Go clients write `containers: null` and people leave `resources:` empty, and no schema prunes either.
        """
        try:
            return msgspec.convert(template, cls)
        except msgspec.ValidationError:
            return msgspec.convert(_without_nulls(template), cls)


def _without_nulls(value: Any, depth: int = 10) -> Any:
    """A value without its null fields, down to `depth`, which reaches the deepest field of `PodTemplate`."""
    if depth and isinstance(value, dict):
        return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
    if depth and isinstance(value, list):
        return [_without_nulls(item, depth - 1) for item in value]
    return value


class Namespace(Object, frozen=True):
    resource: ClassVar[Resource] = Resource("", "v1", "Namespace", "namespaces", namespaced=False)


class LimitRangeItem(Wire, frozen=True):
    type: str
    max: ResourceList = {}
    min: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}


class LimitRangeSpec(Wire, frozen=True):
    listed: tuple[LimitRangeItem, ...] | None = msgspec.field(default=None, name="limits")

    @property
    def limits(self) -> tuple[LimitRangeItem, ...]:
        """The limits of the LimitRange. The API server writes null when there are none."""
        return self.listed or ()


class LimitRange(Object, frozen=True):
    resource: ClassVar[Resource] = Resource("", "v1", "LimitRange", "limitranges", namespaced=True)
    spec: LimitRangeSpec = LimitRangeSpec()


class ScopeRequirement(Wire, frozen=True):
    scope_name: str
    operator: str
    values: tuple[str, ...] = ()


class ScopeSelector(Wire, frozen=True):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class ResourceQuotaSpec(Wire, frozen=True):
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class ResourceQuotaStatus(Wire, frozen=True):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(Object, frozen=True):
    resource: ClassVar[Resource] = Resource("", "v1", "ResourceQuota", "resourcequotas", namespaced=True)
    spec: ResourceQuotaSpec = ResourceQuotaSpec()
    status: ResourceQuotaStatus = ResourceQuotaStatus()


class Overhead(Wire, frozen=True):
    pod_fixed: ResourceList = {}


class RuntimeScheduling(Wire, frozen=True):
    """What the API server adds to each pod of a RuntimeClass."""

    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    resource: ClassVar[Resource] = Resource("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses", namespaced=False)
    overhead: Overhead | None = None
    scheduling: RuntimeScheduling | None = None


class PriorityClass(Object, frozen=True):
    resource: ClassVar[Resource] = Resource(
        "scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", namespaced=False
    )
    value: int = 0
    global_default: bool = False
