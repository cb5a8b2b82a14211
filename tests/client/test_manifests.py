import inspect

import pytest

import pykueue.client
from pykueue.api import keys
from pykueue.client import AsyncClient, Client, KubeError, batch_job, cluster_queue, resource_flavor


def test_a_job():
    job = batch_job(
        "registry.example:5000/ml/Big_Model@sha256:00",
        ["sh", "-c", "echo $(date) $$ $HOME"],
        requests={"cpu": 0.5, "nvidia.com/gpu": 1},
        pods=2,
        time_limit=0.2,
        priority_class="high",
    )
    labels = {keys.PRIORITY_CLASS: "high", keys.MAX_EXEC_TIME_SECONDS: "1"}
    assert job["metadata"] == {"generateName": "big-model-", "labels": labels, "annotations": {keys.PEERS: "true"}}
    assert (job["spec"]["parallelism"], job["spec"]["completions"], job["spec"]["completionMode"]) == (2, 2, "Indexed")
    [container] = job["spec"]["template"]["spec"]["containers"]
    assert container["command"] == ["sh", "-c", "echo $$(date) $$$ $HOME"]
    [rule] = job["spec"]["podFailurePolicy"]["rules"]
    assert rule["action"] == "Ignore"
    assert [each["type"] for each in rule["onPodConditions"]] == ["DisruptionTarget", "TerminatedByKueue"]
    gpu = {"nvidia.com/gpu": "1"}
    assert container["resources"] == {"requests": {"cpu": "0.5", **gpu}, "limits": gpu}


def test_flavors_with_the_same_resources_share_a_group_and_an_order():
    quotas = {"a": {"cpu": 1, "memory": "1Gi"}, "gpus": {"gpu": 8}, "b": {"memory": "2Gi", "cpu": 2}}
    spec = cluster_queue("q", quotas, lending_limit={"b": {"cpu": 0}})["spec"]
    assert spec["namespaceSelector"] == {}
    assert [[flavor["name"] for flavor in group["flavors"]] for group in spec["resourceGroups"]] == [
        ["a", "b"],
        ["gpus"],
    ]
    assert spec["resourceGroups"][0]["flavors"][1]["resources"] == [
        {"name": "cpu", "nominalQuota": "2", "lendingLimit": "0"},
        {"name": "memory", "nominalQuota": "2Gi"},
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k=v:NoSchedule", {"key": "k", "operator": "Equal", "value": "v", "effect": "NoSchedule"}),
        ("k", {"key": "k", "operator": "Exists"}),
        (":NoExecute", {"operator": "Exists", "effect": "NoExecute"}),
    ],
)
def test_tolerations(text, expected):
    assert resource_flavor("f", tolerations=[text])["spec"] == {"tolerations": [expected]}


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda: batch_job("i", "sleep 1"), "must be a list of words"),
        (lambda: batch_job("i", requests={"memory": "4GB"}), "memory: '4GB' is not a quantity"),
        (lambda: batch_job("i", requests={"cpu": -1}), "cpu: -1 is negative"),
        (lambda: batch_job("i", time_limit=0), "must be more than 0"),
        (lambda: cluster_queue("q", {"a": {"cpu": 1, "gpu": 1}, "b": {"cpu": 1}}), "a and b share cpu but not gpu"),
        (lambda: resource_flavor("f", node_taints=["k=v"]), "'k=v' is not a taint"),
        (lambda: resource_flavor("f", tolerations=["=v:NoSchedule"]), "is not a toleration"),
        (lambda: resource_flavor("f", tolerations=["k:Never"]), "is not a toleration"),
    ],
)
def test_mistakes(build, problem):
    with pytest.raises(ValueError, match=problem) as raised:
        build()
    assert isinstance(raised.value, KubeError)


def test_both_clients_have_the_same_methods():
    def methods(cls):
        found = inspect.getmembers(cls, inspect.isfunction)
        return {name: inspect.signature(method) for name, method in found if not name.startswith("_")}

    blocking = methods(Client)
    del blocking["close"]
    assert blocking == methods(AsyncClient)
    assert all(hasattr(pykueue.client, name) for name in pykueue.client.__all__)


def test_the_blocking_client_reports_a_missing_kubeconfig(tmp_path):
    with pytest.raises(KubeError, match="cannot read kubeconfig"):
        Client(kubeconfig=tmp_path / "missing")
