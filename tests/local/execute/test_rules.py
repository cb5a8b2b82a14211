"""The kubelet's pure parts: variables, names, restarts and status."""

import pytest

from pykueue.local.execute import environment, status
from pykueue.local.execute.environment import ConfigError
from pykueue.local.execute.status import ContainerState, PodState

POD = {
    "metadata": {"name": "p", "namespace": "ns", "labels": {"a": "1"}},
    "spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": "i"}]},
    "status": {"conditions": [{"type": "PodScheduled", "status": "True"}]},
}
SOURCES = {("ConfigMap", "map"): {"data": {"k": "v"}, "binaryData": {"b": "AA=="}}, ("Secret", "gone"): None}
NEW = ContainerState({"waiting": {"reason": "ContainerCreating"}})


def variables(**container):
    return environment.variables(POD, {"name": "c", **container}, SOURCES, {"memory": "64Gi"}, {})


@pytest.mark.parametrize(
    ("text", "expanded"),
    [("$(A)$(A)", "$(B)$(B)"), ("$$(A)", "$(A)"), ("$$$(A)", "$$(B)"), ("$(C) $A $() $(A $", "$(C) $A $() $(A $")],
)
def test_references_are_expanded_once(text, expanded):
    assert environment.expand(text, {"A": "$(B)", "B": "b"}) == expanded


def test_a_variable_sees_earlier_ones_and_outranks_those_from_an_object():
    env = [{"name": "early", "value": "$(late)$(k)"}, {"name": "late"}, {"name": "k", "value": "own"}]
    sources = [{"configMapRef": {"name": "map"}}, {"secretRef": {"name": "gone", "optional": True}}]
    assert variables(env=env, envFrom=sources) == {"early": "$(late)v", "late": "", "k": "own"}


def test_a_jobs_own_port_replaces_only_the_default_one():
    given = {"MASTER_PORT": "29500", "PET_MASTER_PORT": "1", "OTHER": "29500", "URL": "tcp://a:$(MASTER_PORT)"}
    container = environment.with_peers_port({"env": [{"name": k, "value": v} for k, v in given.items()]}, 7)
    assert variables(**container) == given | {"MASTER_PORT": "7", "URL": "tcp://a:7"}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ({"fieldRef": {"fieldPath": "metadata.labels['a']"}}, "1"),
        ({"fieldRef": {"fieldPath": "metadata.annotations['a']"}}, ""),
        ({"fieldRef": {"fieldPath": "status.podIP"}}, "127.0.0.1"),
        ({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Gi"}}, "64"),
        ({"resourceFieldRef": {"resource": "requests.cpu", "divisor": "0"}}, "0"),
        ({"configMapKeyRef": {"name": "map", "key": "other", "optional": True}}, None),
    ],
)
def test_value_from(source, value):
    assert variables(env=[{"name": "X", "valueFrom": source}]).get("X") == value


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"configMapKeyRef": {"name": "map", "key": "other"}}, "couldn't find key other in ConfigMap ns/map"),
        ({"secretKeyRef": {"name": "gone", "key": "k"}}, 'secret "gone" not found'),
    ],
)
def test_what_is_missing_is_named(source, message):
    with pytest.raises(ConfigError, match=message):
        variables(env=[{"name": "X", "valueFrom": source}])


def test_the_first_restart_is_at_once_and_later_ones_back_off():
    assert [status.back_off(crashes) for crashes in (0, 1, 2, 3, 6, 999)] == [0, 10, 20, 40, 300, 300]


@pytest.mark.parametrize(
    ("state", "progress", "phase", "code"),
    [
        (NEW, {}, "Pending", None),
        (NEW.started("t"), {}, "Running", None),
        (NEW.started("t").ended(0, "t"), {}, "Running", 0),  # its sidecars have yet to stop
        (NEW.started("t").ended(0, "t"), {"ended": True}, "Succeeded", 0),
        (NEW.started("t").ended(0, "t"), {"ended": True, "past_deadline": True}, "Failed", 0),
        (NEW.started("t").ended(2, "t").waiting("CrashLoopBackOff", ""), {}, "Running", None),
        (NEW.started("t").ended(2, "t").waiting("CrashLoopBackOff", ""), {"ended": True}, "Failed", 2),
        (NEW, {"ended": True, "initialized": True}, "Failed", 137),
    ],
)
def test_phases(state, progress, phase, code):
    reported = status.pod_status(POD, PodState("t", **progress), {"c": state}, "t")
    ending = reported["containerStatuses"][0]["state"].get("terminated", {})
    assert (reported["phase"], ending.get("exitCode")) == (phase, code)
    assert reported["conditions"][0] == POD["status"]["conditions"][0]
