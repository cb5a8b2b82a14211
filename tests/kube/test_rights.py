import asyncio
import dataclasses

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from pykueue.api.access import Access, Caller
from pykueue.controller.delegated_auth import MAX_REVIEWS, MAX_WAITING, DelegatedAuth
from pykueue.kube import Forbidden, Store
from tests.kube.helpers import CONFIG_MAPS, ConfigMap, config_map, until

pytestmark = pytest.mark.cluster


async def test_losing_the_right_to_a_kind_keeps_what_was_read(client, proxy, admin, namespace, spawn):
    await admin.create(CONFIG_MAPS, config_map(namespace, "a"))
    store = Store.typed(client, ConfigMap, namespace=namespace)
    spawn(store.run())
    await until(lambda: store.get(f"{namespace}/a") and proxy.watches)

    proxy.answer("GET", 403, times=99)
    proxy.answer("WATCH", 403, times=99)
    proxy.cut_watches()
    await until(lambda: isinstance(store.problem, Forbidden))
    assert store.get(f"{namespace}/a")


async def test_a_forbidden_kind_that_its_group_lacks_is_not_waited_for(client, proxy, spawn):
    """As when the image is newer than the roles and the CRDs."""
    store = Store.untyped(client, dataclasses.replace(CONFIG_MAPS, kind="Novelty", plural="novelties"), optional=True)
    proxy.answer("GET", 403)
    spawn(store.run())
    await until(lambda: store.synced.is_set() or store.problem)
    assert (store.served, store.problem) == (False, None)


async def test_a_flood_of_made_up_tokens_does_not_hold_up_known_callers(client, proxy, spawn):
    delegation, access = DelegatedAuth(client), Access("get", path="/healthz")

    def admit(number):
        return delegation.admit(make_mocked_request("GET", "/", {"Authorization": f"Bearer {number}"}), access)

    proxy.go_silent("POST", times=MAX_REVIEWS)
    for number in range(MAX_WAITING):
        spawn(admit(number))
    await until(lambda: len(proxy.requests("POST")) == MAX_REVIEWS)
    with pytest.raises(web.HTTPTooManyRequests):
        await admit("more")
    async with asyncio.timeout(20):
        assert await delegation.allows(Caller("someone", groups=("system:authenticated",)), access)
