"""A Reservation and a share of the nodes on a real API server."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from pykueue.api import keys
from pykueue.api.clock import as_text
from pykueue.client.asynchronous import from_client
from pykueue.kube import Invalid, NotFound
from tests.support.cluster import Tenant, eventually, message

pytestmark = pytest.mark.cluster


async def test_a_reservation_holds_evicts_and_ends(client, controller):
    tenant = await Tenant(client).set_up(cpu=8)
    await tenant.create("LocalQueue", "b", spec={"clusterQueue": tenant.name})
    await tenant.submit("old", 4)
    await eventually(tenant.running, {"old"})
    start = datetime.now(UTC) + timedelta(hours=1)
    async with from_client(client) as sdk:
        owner = f"{tenant.name}/b"
        with pytest.raises(NotFound, match="misspelt"):
            await sdk.reserve(tenant.name, start, start + timedelta(hours=1), cluster_queue="misspelt")
        await sdk.reserve(tenant.name, start, start + timedelta(hours=1), local_queue=owner, resources={"cpu": 6})
        assert [each.cluster_queue for each in await sdk.reservations() if each.local_queue == owner] == [tenant.name]

    async def victims():
        return (await tenant.get("Reservation", tenant.name)).get("status", {}).get("victims")

    await eventually(victims, [{"namespace": tenant.name, "name": (await tenant.workload("old"))["metadata"]["name"]}])
    await tenant.submit("long", 3)
    await tenant.submit("short", 1, labels={keys.MAX_EXEC_TIME_SECONDS: "600"})
    held = await tenant.reaches("Job", "long", "QuotaReserved", "False/HeldByReservation")
    assert f"Reservation {tenant.name}" in message(held, "QuotaReserved")
    await tenant.submit("own", 6, queue="b")
    await eventually(tenant.running, {"old", "short"})
    with pytest.raises(Invalid, match=r"spec.end.*must be after start"):
        await tenant.patch("Reservation", tenant.name, {"spec": {"end": as_text(time.time())}})

    await tenant.patch("Reservation", tenant.name, {"spec": {"start": as_text(time.time() + 1)}})
    await eventually(tenant.running, {"own", "short"})
    await tenant.finish("own")
    await tenant.patch("Reservation", tenant.name, {"spec": {"end": as_text(time.time() + 2)}})
    await eventually(tenant.running, {"old", "long", "short"})


async def test_a_policy_shows_the_quota_in_force(client, controller):
    tenant = await Tenant(client).set_up(cpu=1)
    pair = {"flavor": tenant.name, "resource": "cpu"}
    quotas = [{**pair, "nominalQuota": 5, "during": {"hours": "00:00-24:00", "timeZone": "Asia/Tokyo"}}]
    await tenant.create("ClusterQueuePolicy", tenant.name, spec={"quotas": [*quotas, {**pair, "percentOfNodes": 50}]})
    await tenant.submit("big", 5)

    async def in_force():
        return (await tenant.get("ClusterQueuePolicy", tenant.name)).get("status", {}).get("quotas")

    await asyncio.gather(eventually(tenant.running, {"big"}), eventually(in_force, [{**pair, "nominalQuota": "5"}]))
