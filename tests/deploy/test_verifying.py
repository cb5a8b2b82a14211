"""What `pykueue install` checks before and after it applies."""

import pytest

from pykueue.api import names
from pykueue.deploy.installing import Plan, Refusal, wait_until_reached
from pykueue.deploy.values import Values, updated, values_of
from pykueue.deploy.verifying import api_problem, likely_cause
from pykueue.deploy.versions import mismatch
from pykueue.local import ControllerProcess


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ('failed calling webhook "a": failed to call webhook: Post "b": context deadline exceeded', "ports.webhook"),
        ("failing or missing response from https://b: dial tcp: i/o timeout", "firewall"),
        ('failed calling webhook "a": Post "b": Address is not allowed', "Set the value hostNetwork"),
        ("tls: failed to verify certificate: x509: certificate signed by unknown authority", "does not trust"),
        ('no endpoints available for service "kueue-webhook-service"', "No ready replica"),
        ("failing or missing response from https://b: bad status from https://b: 401", "front proxy"),
    ],
)
def test_the_likely_cause(message, advice):
    assert advice in likely_cause(message)


@pytest.mark.parametrize(
    ("image", "installed", "refused"),
    [
        ("registry:5000/pykueue:v0.2.0", None, False),
        ("pykueue:0.3.0-amd64@sha256:abc", None, True),
        ("pykueue:2026.12.29", None, False),
        ("pykueue:latest", None, False),
        ("running", "0.3.0", True),
        ("running", "0.2.0", False),
        ("another", "0.1.0", False),
    ],
)
def test_a_version_mismatch(image, installed, refused):
    pod = {"spec": {"containers": [{"image": "running"}]}}
    deployment = installed and {"metadata": {"labels": {names.VERSION_LABEL: installed}}, "spec": {"template": pod}}
    assert bool(mismatch("0.2.0", image, deployment)) == refused


def test_values_stay_unless_given_again_and_null_resets_one():
    before = {"replicas": 5, "logLevel": "debug", "nodeSelector": {"a": "b"}, "ports": {"webhook": 1, "health": 2}}
    values = values_of(updated(before, {"logLevel": None, "nodeSelector": {"c": "d"}, "ports": {"health": None}}), "")
    assert (values.replicas, values.log_level, values.node_selector) == (5, "info", {"c": "d"})
    assert (values.ports.webhook, values.ports.health) == (1, 0)


@pytest.mark.cluster
async def test_the_check_passes_through_one_port_and_fails_once_nothing_answers(plane, client):
    plan = Plan(Values(serve_v1beta1=True), [{"kind": "APIService"}], is_new=True)
    with ControllerProcess(plane, serve_v1beta1=True):
        assert "reaches its webhooks and its aggregated APIs" in await wait_until_reached(client, plan, 60)
    assert "which holds up deleting namespaces" in await api_problem(client)
    with pytest.raises(
        Refusal, match=r"everything was applied, but the API server cannot call the webhooks: .*\nNo ready"
    ):
        await wait_until_reached(client, plan, 0)
