import pytest

from pykueue.jobs import JobError
from tests.jobs.kinds.samples import created, job, settled, started

KIND = "SparkApplication"


def driver(**role):
    return job(KIND, driver=role).pod_sets()[0].template["spec"]


@pytest.mark.parametrize(
    ("memory", "request_"),
    [
        ("512m", "512Mi"),
        ("2G", "2Gi"),
        ("1gb", "1Gi"),
        ("64k", "64Ki"),
        ("1t", "1Ti"),
        ("9b", "9"),
        ("512", "512Mi"),
        ("3Gi", "3Gi"),
    ],
)
def test_sizes_are_javas(memory, request_):
    assert driver(memory=memory)["containers"][0]["resources"] == {"requests": {"memory": request_}}


@pytest.mark.parametrize("memory", ["lots", "-1Gi", "1.5m", "1.5g", 512])
def test_a_faulty_size_is_named(memory):
    with pytest.raises(JobError, match=r"^spec.driver.memory: "):
        driver(memory=memory)


def test_what_is_counted():
    gpu = {"name": "example.com/gpu", "quantity": 2}
    spec = driver(cores=4, coreRequest="500m", coreLimit="1", memoryOverhead="1g", memoryLimit="2g", gpu=gpu)
    assert spec["containers"][0]["resources"] == {
        "requests": {"cpu": "500m", "example.com/gpu": "2"},
        "limits": {"cpu": "1", "memory": "2Gi", "example.com/gpu": "2"},
    }


def test_sidecars_and_mounted_volumes_are_copied():
    first, second = (each.template["spec"] for each in job(KIND).pod_sets())
    assert first["volumes"] == [{"name": "used"}]
    assert [each["name"] for each in second["containers"]] == ["spark-kubernetes-executor", "logs"]


def test_executors_default_to_none():
    assert job(KIND, executor={}).pod_sets()[1].count == 0


def test_the_shared_selector_moves_into_the_roles_and_outlasts_a_stop():
    waiting = created(KIND, job(KIND, nodeSelector={"disk": "ssd"}))
    assert waiting.stop(waiting.pod_sets()) == ()
    running = started(KIND, waiting)
    assert "nodeSelector" not in running.body["spec"]
    assert running.body["spec"]["executor"]["nodeSelector"] == {"disk": "ssd", "pool": "a"}
    assert running.body["spec"]["driver"]["template"] == {"spec": {"schedulingGates": [{"name": "topology"}]}}
    stopped = settled(KIND, running, lambda each: each.stop(waiting.pod_sets()))
    assert stopped.body["spec"]["driver"]["nodeSelector"] == {"disk": "ssd", "zone": "z"}


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"mode": "client"}, "spec.mode"),
        ({"mode": None}, "spec.mode"),
        ({"dynamicAllocation": {"enabled": True}}, "spec.dynamicAllocation.enabled"),
    ],
)
def test_violations(changes, path):
    assert [violation.path for violation in job(KIND, **changes).violations(None)] == [path]
