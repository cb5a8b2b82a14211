"""Whose webhook configurations a controller without `--install` rewrites."""

import pytest
from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.config import Configuration
from pykueue.api.config.settings import Webhook
from pykueue.api.resources import API_SERVICE, MUTATING, POD
from pykueue.controller.caches import Caches
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.certificates import serving_tls
from pykueue.controller.webhooks.reconciler import WebhookConfigReconciler
from pykueue.deploy.objects import RBAC, resource_of, rule
from pykueue.install.api_services import api_services, share_authority
from pykueue.install.webhooks import NAMES, Endpoint, Registration, hook
from pykueue.kube import Overrides, connect

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize(
    ("annotations", "host", "rewritten"),
    [
        ({keys.KEPT_BY_CONTROLLER: "true"}, "127.0.0.1", True),
        ({}, "127.0.0.1", False),
        ({keys.KEPT_BY_CONTROLLER: "true"}, "", False),
    ],
    ids=["the chart's", "someone else's", "the chart's, from a laptop"],
)
async def test_all_get_our_authority_but_only_some_our_hooks(client, monkeypatch, annotations, host, rewritten):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    theirs = hook(Endpoint(b"", "https://127.0.0.1:1"), "theirs", "/", POD, ["CREATE"])
    await client.create(
        MUTATING, {"metadata": {"name": NAMES[MUTATING], "annotations": annotations}, "webhooks": [theirs]}
    )
    config, caches = replace(Configuration(), webhook=Webhook(host=host)), Caches(client, [])
    tls = await serving_tls(client, config, ["127.0.0.1"])
    endpoint = Endpoint(tls.authority, "https://127.0.0.1:2")
    registration = Registration(endpoint, config, [], "us")
    await WebhookConfigReconciler(
        client, caches, Ownership(client, caches, config), registration, tls, installs=False
    ).register()

    [found] = await client.list(MUTATING)
    await client.delete(MUTATING, NAMES[MUTATING])
    assert (theirs["name"] not in [each["name"] for each in found["webhooks"]]) == rewritten
    assert {each["clientConfig"]["caBundle"] for each in found["webhooks"]} == {endpoint.bundle}


async def test_lacking_the_right_to_share_the_authority_is_one_warning(plane, client, caplog):
    to = {"roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": [{"kind": "User", "name": "reader"}]}
    rules = [rule(API_SERVICE.group, API_SERVICE.plural, ("get",))]
    for kind, body in (("ClusterRole", {"rules": rules}), ("ClusterRoleBinding", to)):
        obj = {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": {"name": "reader"}, **body}
        await client.create(resource_of(obj), obj)
    await client.create(API_SERVICE, api_services("kueue-system")[0])
    async with connect(plane.admin_kubeconfig, overrides=Overrides(user={"as": "reader"})) as reader:
        for _ in range(2):
            await share_authority(reader, Endpoint(b"authority", service=("kueue-system", "hooks")))
    assert [message.split(",")[0].split()[-1] for message in caplog.messages] == ["APIServices", "CRDs"]
