import asyncio

import pytest

from pykueue.kube import Conflict, Store
from tests.kube.helpers import CONFIG_MAPS, ConfigMap, config_map

pytestmark = pytest.mark.cluster


async def test_a_conflict_without_a_new_version_does_not_rule_out_a_late_write(client, proxy, admin, namespace):
    store = Store.typed(client, ConfigMap)
    seen = await store.create(config_map(namespace, "a", x="1"))
    proxy.answer("PATCH", 504)
    proxy.answer("PATCH", 409)
    looked, let_through = proxy.hold_reply("GET")
    write = asyncio.create_task(store.patch(seen, {"data": {"x": "2"}}))
    await looked.wait()
    await admin.patch(CONFIG_MAPS, seen.metadata.key, {"data": {"x": "2"}})  # the first attempt, landing at last
    let_through.set()
    with pytest.raises(Conflict):
        await write
    assert store.get(seen.metadata.key).data == {"x": "2"}
