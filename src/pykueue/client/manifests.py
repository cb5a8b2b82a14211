"""Manifests from a few arguments. Pure. Each is a plain dict, to add to before it is sent."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from pykueue.api import keys, quantity
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Resource
from pykueue.api.queues import ClusterQueue, LocalQueue, QueueingStrategy, ReclaimWithinCohort, WithinClusterQueue
from pykueue.api.resources import JOB
from pykueue.client.objects import BadArgument

Amounts = Mapping[str, str | int | float]
Quotas = Mapping[str, Amounts]  # by flavor

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_OVERCOMMITTED = ("cpu", "memory", "ephemeral-storage")  # Kubernetes wants a limit on every other resource
_MOST_SECONDS = 2**31 - 1


def batch_job(
    image: str,
    command: Sequence[str] = (),
    *,
    name: str = "",
    requests: Amounts | None = None,
    pods: int = 1,
    time_limit: float | None = None,
    priority_class: str = "",
    retries: int = 0,
    env: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Json:
    """A Job whose `pods` start together and each get `requests`. Without a name, it is named after the image."""
    if isinstance(command, str):
        raise BadArgument(f"the command must be a list of words, such as {['sh', '-c', command]}")
    if time_limit is not None and not 0 < time_limit <= _MOST_SECONDS:
        raise BadArgument(f"the time limit must be more than 0 and at most {_MOST_SECONDS} seconds")
    amounts = {resource: _quantity(amount, resource) for resource, amount in (requests or {}).items()}
    limits = {resource: amount for resource, amount in amounts.items() if resource not in _OVERCOMMITTED}
    container = _given(
        name="main",
        image=image,
        # Kubernetes would expand $(NAME) and turn $$ into $.
        command=[_literal(word) for word in command],
        env=[{"name": variable, "value": _literal(value)} for variable, value in (env or {}).items()],
        resources=_given(requests=amounts, limits=limits),
    )
    ours = {keys.PRIORITY_CLASS: priority_class, keys.MAX_EXEC_TIME_SECONDS: time_limit and str(math.ceil(time_limit))}
    metadata = _given(name=name, generateName="" if name else _stem(image), labels={**(labels or {}), **_given(**ours)})
    spec: Json = {"parallelism": pods, "completions": pods, "backoffLimit": retries}
    # A drain, or our own replacement of a node, is no failure of the job's.
    blameless = [{"type": type, "status": "True"} for type in ("DisruptionTarget", "TerminatedByKueue")]
    spec["podFailurePolicy"] = {"rules": [{"action": "Ignore", "onPodConditions": blameless}]}
    if pods > 1:
        spec["completionMode"] = "Indexed"
    spec["template"] = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    return _manifest(JOB, metadata, spec)


def cluster_queue(
    name: str,
    nominal_quota: Quotas | None = None,
    *,
    borrowing_limit: Quotas | None = None,
    lending_limit: Quotas | None = None,
    cohort: str = "",
    queueing_strategy: QueueingStrategy | None = None,
    namespace_selector: Mapping[str, str] | None = None,
    reclaim_within_cohort: ReclaimWithinCohort | None = None,
    within_cluster_queue: WithinClusterQueue | None = None,
) -> Json:
    """A ClusterQueue. Quotas are `{flavor: {resource: quantity}}`. Without a selector, every namespace may use it."""
    figures = {"nominalQuota": nominal_quota, "borrowingLimit": borrowing_limit, "lendingLimit": lending_limit}
    spec = _given(
        cohortName=cohort,
        queueingStrategy=queueing_strategy,
        preemption=_given(reclaimWithinCohort=reclaim_within_cohort, withinClusterQueue=within_cluster_queue),
        resourceGroups=_resource_groups(figures),
    )
    spec["namespaceSelector"] = _given(matchLabels=dict(namespace_selector or {}))
    return _manifest(ClusterQueue.resource, {"name": name}, spec)


def local_queue(name: str, cluster_queue: str) -> Json:
    """A LocalQueue that leads to a ClusterQueue."""
    return _manifest(LocalQueue.resource, {"name": name}, {"clusterQueue": cluster_queue})


def resource_flavor(
    name: str,
    *,
    node_labels: Mapping[str, str] | None = None,
    node_taints: Iterable[str] = (),
    tolerations: Iterable[str] = (),
) -> Json:
    """A ResourceFlavor. A taint is `KEY[=VALUE]:EFFECT`. A toleration is `KEY[=VALUE][:EFFECT]` or `:EFFECT`."""
    spec = _given(
        nodeLabels=dict(node_labels or {}),
        nodeTaints=[_taint(text) for text in node_taints],
        tolerations=[_toleration(text) for text in tolerations],
    )
    return _manifest(ResourceFlavor.resource, {"name": name}, spec)


def _manifest(resource: Resource, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _literal(text: str) -> str:
    return re.sub(r"\$(?=[$(])", "$$", text)


def _stem(image: str) -> str:
    repository = re.split("[:@]", image.rpartition("/")[2])[0]
    return f"{re.sub('[^a-z0-9]+', '-', repository.lower())[:40].strip('-') or 'job'}-"


def _quantity(amount: str | int | float, what: str) -> str:
    try:
        if quantity.parse(str(amount)) < 0:
            raise BadArgument(f"{what}: {amount} is negative; give 0 or more")
    except quantity.QuantityError as error:
        raise BadArgument(f"{what}: {error}") from None
    return str(amount)


def _resource_groups(figures: Mapping[str, Quotas | None]) -> list[Json]:
    """The resource groups, one for each set of resources. A limit without a nominal quota gets one of 0."""
    flavors: dict[str, dict[str, Json]] = {}
    for field, quotas in figures.items():
        for flavor, amounts in (quotas or {}).items():
            for resource, amount in amounts.items():
                quota = flavors.setdefault(flavor, {}).setdefault(resource, {"name": resource, "nominalQuota": "0"})
                quota[field] = _quantity(amount, f"{field} of {resource} in flavor {flavor}")
    groups: dict[frozenset[str], Json] = {}
    for flavor, resources in flavors.items():
        covered = frozenset(resources)
        for other, group in groups.items():
            if other != covered and (shared := other & covered):
                both = f"flavors {group['flavors'][0]['name']} and {flavor}"
                raise BadArgument(
                    f"{both} share {min(shared)} but not {min(other ^ covered)}; give them the same resources"
                )
        group = groups.setdefault(covered, {"coveredResources": list(resources), "flavors": []})
        group["flavors"].append({"name": flavor, "resources": [resources[name] for name in group["coveredResources"]]})
    return list(groups.values())


def _taint(text: str) -> Json:
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    if not key or "=" in value or effect not in _EFFECTS:
        raise BadArgument(f"{text!r} is not a taint; write KEY[=VALUE]:EFFECT, with one of {', '.join(_EFFECTS)}")
    return _given(key=key, value=value, effect=effect)


def _toleration(text: str) -> Json:
    pair, colon, effect = text.partition(":")
    key, _, value = pair.partition("=")
    if not (key or (effect and not pair)) or "=" in value or (colon and effect not in _EFFECTS):
        forms = f"KEY[=VALUE][:EFFECT] or :EFFECT, with one of {', '.join(_EFFECTS)}"
        raise BadArgument(f"{text!r} is not a toleration; write {forms}")
    return _given(key=key, operator="Equal" if value else "Exists", value=value, effect=effect)
