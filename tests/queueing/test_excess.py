"""What counts as running more than a Workload holds, and the size at which it is queued again."""

import random

import msgspec
import pytest
from msgspec.structs import replace

from pykueue.api import keys, quantity
from pykueue.api.workload import ReclaimablePods
from pykueue.queueing import real_size
from pykueue.queueing.admitted_pods import read_admitted_pod
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.excess import excess_of
from pykueue.queueing.requests import ResourceRules, Transformation
from tests.jobs.builders import admitted, job, workload

COVERED = {"cpu", "gpu", "credits"}
PLAIN = WorkloadConverter()


def container(name="main", **requests):
    return {"name": name, "resources": {"requests": requests}}


def granted(waiting, converter=PLAIN):
    [pod_set] = converter.requests(waiting, (), lambda _: None).pod_sets
    usage = {name: quantity.format_amount(name, amount * pod_set.count) for name, amount in pod_set.pod.requests}
    return admitted(waiting, flavors=dict.fromkeys(usage, "f"), resource_usage=usage)


def asking(count=2, **requests):
    return workload(job(parallelism=count, template={"spec": {"containers": [container(**requests)]}}))


def pod(*containers, owner=("Job", "uid-demo"), note="", pod_set="main", **spec):
    reference = {"apiVersion": "v1", "kind": owner[0], "name": "o", "uid": owner[1], "controller": True}
    metadata = {"labels": {keys.PODSET: pod_set}, "ownerReferences": [reference]}
    metadata["annotations"] = {"kubernetes.io/limit-ranger": f"LimitRanger plugin set: {note}"} if note else {}
    spec["containers"] = containers or [container(cpu="1")]
    return read_admitted_pod(msgspec.json.encode({"metadata": metadata, "spec": spec}))


ONE_CPU = container(cpu="1")
OLD, NEW = ("ReplicaSet", "old"), ("ReplicaSet", "new")
SIDECAR = container("proxy", cpu="500m") | {"restartPolicy": "Always"}
CASES = {
    "as admitted": ([pod(), pod()], None),
    "one more": ([pod(), pod(), pod()], {"cpu": 3000}),
    "a larger one in the room of two": ([pod(container(cpu="2"))], None),
    "larger ones": ([pod(container(cpu="2"))] * 2, {"cpu": 4000}),
    "a resource that it never asked for": ([pod(container(cpu="1", gpu="1"))], {"gpu": 1}),
    "a resource without quota": ([pod(container(cpu="1", memory="1Ti"))] * 2, None),
    "a pod set that it lacks": ([pod(), pod(), pod(pod_set="other")], {"cpu": 3000}),
    "an injected sidecar": ([pod(ONE_CPU, container("proxy", cpu="1"))] * 2, None),
    "an injected native sidecar": ([pod(initContainers=[SIDECAR])] * 2, None),
    "a sidecar that is no mere sidecar": ([pod(ONE_CPU, container("proxy", cpu="8"))] * 2, {"cpu": 18000}),
    "a sidecar with a device": ([pod(ONE_CPU, container("proxy", gpu="1"))], {"gpu": 1}),
    "overhead": ([pod(overhead={"cpu": "2"})] * 2, None),
    "a LimitRange's default": (
        [pod(container(cpu="1", gpu="1"), note="gpu, memory request for container main; gpu limit for container main")],
        None,
    ),
    "a rolling update": ([pod(owner=OLD), pod(owner=OLD), pod(owner=NEW), pod(owner=NEW)], None),
    "a clean-up Job beside a cluster": ([pod(owner=("RayCluster", "c"))] * 2 + [pod(owner=("Job", "clean"))], None),
    "one revision that is too large": ([pod(owner=OLD), *[pod(owner=NEW)] * 3], {"cpu": 3000}),
}


@pytest.mark.parametrize(("pods", "running"), CASES.values(), ids=CASES)
def test_excess(pods, running):
    excess = excess_of(granted(asking(cpu="1")), pods, COVERED, PLAIN)
    assert (excess.running if excess and not excess.surge else None) == running


def test_a_changed_configuration_is_not_excess():
    dearer = WorkloadConverter(ResourceRules(transformations=(Transformation("cpu", {"credits": 5}),)))
    assert excess_of(granted(asking(cpu="1")), [pod(), pod()], COVERED, dearer) is None


def test_a_restart_that_needs_back_what_was_given_back_is_requeued_at_its_own_size():
    running = granted(asking(cpu="1"))
    running = replace(running, status=replace(running.status, reclaimable_pods=(ReclaimablePods("main", 1),)))
    excess = excess_of(running, [pod(), pod()], COVERED, PLAIN)
    assert excess.within_admission and excess.real_sizes["main"].runs == {"cpu": "1"}


def annotated(waiting, text):
    return replace(waiting, metadata=replace(waiting.metadata, annotations={keys.REAL_SIZE: text}))


@pytest.mark.parametrize("seed", range(50))
def test_a_job_that_is_admitted_at_its_real_size_has_no_excess(seed):
    rng = random.Random(seed)
    waiting = asking(count := rng.randint(1, 4), cpu=f"{rng.randint(0, 900)}m")
    sizes = [container(cpu=f"{rng.randint(1000, 4000)}m", gpu=str(rng.randint(0, 2))) for _ in range(3)]
    pods = [pod(rng.choice(sizes), pod_set=rng.choice(["main", "main", "x"])) for _ in range(count + rng.randint(0, 3))]
    excess = excess_of(granted(waiting), pods, COVERED, PLAIN)
    requeued = annotated(waiting, real_size.annotation(waiting, excess.real_sizes))
    assert excess_of(granted(requeued), pods, COVERED, PLAIN) is None


def test_an_edit_of_the_template_ends_the_real_size():
    waiting = asking(cpu="1")
    excess = excess_of(granted(waiting), [pod(container(cpu="4"))], COVERED, PLAIN)
    text = real_size.annotation(waiting, excess.real_sizes)
    asked = [PLAIN.requests(annotated(each, text), (), lambda _: None) for each in (waiting, asking(cpu="2"))]
    assert [each.as_requests()[0].resources for each in asked] == [{"cpu": "8"}, {"cpu": "4"}]
