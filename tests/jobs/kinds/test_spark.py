import pytest

from pykueue.jobs import JobError
from tests.jobs.kinds.samples import created, job, pod, settled, started

KIND = "SparkApplication"


GPU = {"name": "example.com/gpu", "quantity": 2}


def driver(**role):
    return job(KIND, driver=role).pod_sets()[0].template["spec"]


def requests(role="executor", fields=None, **spec):
    [pod_set] = (each for each in job(KIND, **{role: fields or {}}, **spec).pod_sets() if each.name == role)
    return pod_set.template["spec"]["containers"][0]["resources"]["requests"]


@pytest.mark.parametrize(
    ("memory", "mebibytes"),
    [
        ("512m", 512),
        ("2G", 2048),
        ("1gb", 1024),
        ("4096k", 4),
        ("1t", 2**20),
        ("2097152b", 2),
        ("512", 512),
        ("3Gi", 3072),
    ],
)
def test_sizes_are_javas(memory, mebibytes):
    assert requests(fields={"memory": memory, "memoryOverhead": "0"})["memory"] == f"{mebibytes}Mi"


OFF_HEAP = {"spark.memory.offHeap.enabled": "True", "spark.memory.offHeap.size": str(2**30)}
PYSPARK = {"spark.executor.pyspark.memory": "100"}


@pytest.mark.parametrize(
    ("role", "fields", "spec", "mebibytes"),
    [
        ("driver", {}, {}, 1024 + 384),
        ("executor", {"memory": "10g"}, {}, 10240 + 1024),
        ("executor", {"memory": "10g"}, {"type": "Python"}, 10240 + 4096),
        ("driver", {"memory": "10g"}, {"type": "R"}, 10240 + 4096),
        ("driver", {"memory": "10g"}, {"type": "Python", "memoryOverheadFactor": "0.2"}, 10240 + 2048),
        ("driver", {"memory": "10g", "memoryOverhead": "1"}, {"memoryOverheadFactor": "0.2"}, 10241),
        ("driver", {}, {"sparkConf": {"spark.driver.memory": "2g", "spark.driver.memoryOverhead": "1g"}}, 3072),
        ("driver", {"memory": "1g"}, {"sparkConf": {"spark.driver.memory": "9g"}}, 1024 + 384),
        (
            "driver",
            {},
            {"memoryOverheadFactor": "1", "sparkConf": {"spark.kubernetes.memoryOverheadFactor": "2"}},
            3072,
        ),
        (
            "executor",
            {},
            {"memoryOverheadFactor": "1", "sparkConf": {"spark.executor.memoryOverheadFactor": "3"}},
            4096,
        ),
        ("executor", {}, {"sparkConf": {"spark.executor.minMemoryOverhead": "1g"}}, 2048),
        ("executor", {}, {"sparkConf": OFF_HEAP | PYSPARK}, 1408 + 1024),
        ("executor", {}, {"sparkConf": PYSPARK, "type": "Python"}, 1024 + 409 + 100),
        ("driver", {}, {"sparkConf": OFF_HEAP}, 1408),
    ],
)
def test_memory_is_what_the_pod_requests(role, fields, spec, mebibytes):
    assert requests(role, fields, **spec)["memory"] == f"{mebibytes}Mi"


@pytest.mark.parametrize(
    ("fields", "conf", "cpu"),
    [
        ({}, {}, "1"),
        ({"cores": 8}, {"spark.executor.cores": "2"}, "8"),
        ({}, {"spark.executor.cores": "2"}, "2"),
        ({"cores": 8}, {"spark.kubernetes.executor.request.cores": "20"}, "20"),
        ({"cores": 8, "coreRequest": "500m"}, {"spark.kubernetes.executor.request.cores": "20"}, "500m"),
    ],
)
def test_cpu_is_what_the_pod_requests(fields, conf, cpu):
    assert requests(fields=fields, sparkConf=conf)["cpu"] == cpu


@pytest.mark.parametrize(("fields", "instances", "count"), [({}, "", 1), ({}, "50", 50), ({"instances": 2}, "50", 2)])
def test_the_number_of_executors(fields, instances, count):
    assert job(KIND, executor=fields, sparkConf={"spark.executor.instances": instances}).pod_sets()[1].count == count


@pytest.mark.parametrize(
    "conf",
    [
        {"spark.executor.instances": "${env:N}"},
        {"spark.executor.cores": "-1"},
        {"spark.executor.memoryOverheadFactor": "nan"},
        {"spark.executor.resource.gpu.amount": "1"},
        {"spark.dynamicAllocation.enabled": " TRUE"},
    ],
)
def test_a_size_that_cannot_be_known_is_refused(conf):
    with pytest.raises(JobError, match=r"^spec.sparkConf\['spark\."):
        created(KIND, job(KIND, executor={}, sparkConf=conf)).pod_sets()


@pytest.mark.parametrize("memory", ["lots", "-1Gi", "1.5m", "1.5g", 512])
def test_a_faulty_size_is_named(memory):
    with pytest.raises(JobError, match=r"^spec.driver.memory: "):
        driver(memory=memory)


def test_devices_and_limits():
    conf = {"spark.driver.resource.fpga.amount": "3", "spark.driver.resource.fpga.vendor": "example.com"}
    [container] = (
        job(KIND, driver={"coreLimit": "1", "memoryLimit": "2g", "gpu": GPU}, sparkConf=conf)
        .pod_sets()[0]
        .template["spec"]["containers"]
    )
    devices = {"example.com/gpu": "2", "example.com/fpga": "3"}
    assert container["resources"] == {
        "requests": {"cpu": "1", "memory": "1408Mi"} | devices,
        "limits": {"cpu": "1", "memory": "2048Mi"} | devices,
    }


def test_a_roles_template_is_counted_and_left_as_it_is():
    own = {
        "name": "spark-kubernetes-driver",
        "resources": {"requests": {"cpu": "9"}, "limits": {"example.com/gpu": "1"}},
    }
    template = pod("proxy", nodeSelector={"disk": "ssd"}, tolerations=[{"key": "own"}], runtimeClassName="gvisor")
    template["spec"]["containers"].append(own)
    conf = {"spark.kubernetes.node.selector.zone": "z"}
    waiting = created(KIND, job(KIND, driver={"template": template}, sparkConf=conf))
    spec = waiting.pod_sets()[0].template["spec"]
    assert [each["resources"] for each in spec["containers"]] == [
        {"requests": {"cpu": "1", "memory": "1408Mi"}, "limits": {"example.com/gpu": "1"}},
        {"requests": {"cpu": "1"}},
    ]
    assert (spec["nodeSelector"], spec["runtimeClassName"]) == ({"disk": "ssd", "zone": "z"}, "gvisor")
    running = started(KIND, waiting)
    role = running.body["spec"]["driver"]
    assert (role["nodeSelector"], [each["key"] for each in role["tolerations"]]) == ({"pool": "a"}, ["f"])
    assert settled(KIND, running, lambda each: each.stop(waiting.pod_sets())).body == waiting.body


@pytest.mark.parametrize(
    ("policy", "attempts", "ended"),
    [
        ({}, 1, True),
        ({"type": "Always"}, 9, False),
        ({"type": "OnFailure"}, 1, True),
        ({"type": "OnFailure", "onSubmissionFailureRetries": 2}, 2, False),
        ({"type": "OnFailure", "onSubmissionFailureRetries": 2}, 3, True),
        ({"type": "Never", "onSubmissionFailureRetries": 2}, 1, True),
    ],
)
def test_a_failed_submission_is_the_end_only_if_no_retry_follows(policy, attempts, ended):
    status = {"applicationState": {"state": "SUBMISSION_FAILED"}, "submissionAttempts": attempts}
    assert (job(KIND, restartPolicy=policy, status=status).outcome is not None) == ended


def test_sidecars_and_mounted_volumes_are_copied():
    first, second = (each.template["spec"] for each in job(KIND).pod_sets())
    assert first["volumes"] == [{"name": "used"}]
    assert [each["name"] for each in second["containers"]] == ["spark-kubernetes-executor", "logs"]


def test_the_mode_is_cluster_by_default():
    assert created(KIND, job(KIND, mode=None)).pod_sets()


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
        ({"dynamicAllocation": {"enabled": True}}, "spec.dynamicAllocation.enabled"),
    ],
)
def test_violations(changes, path):
    assert [violation.path for violation in job(KIND, **changes).violations(None)] == [path]
