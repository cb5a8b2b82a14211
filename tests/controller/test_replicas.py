"""Two replicas and one Lease."""

import asyncio
import json
import os
import re
import signal

import aiohttp
import pytest

from pykueue.api import keys
from pykueue.kube import ApiError, Request
from pykueue.local import ControllerProcess
from tests.support.cluster import RESOURCES, Tenant, eventually, job_body

pytestmark = pytest.mark.cluster

LEASE = "kueue-system/c1f6bfd2.kueue.x-k8s.io"


def replica(plane, lease="4s", deadline="3s"):
    election = {"leaderElect": True, "leaseDuration": lease, "renewDeadline": deadline, "retryPeriod": "200ms"}
    return ControllerProcess(plane, {"leaderElection": election})


def has_led(controller):
    async def read():
        return any(json.loads(line)["message"] == "leading" for line in controller.log.read_text().splitlines())

    return read


async def test_a_follower_serves_webhooks_and_takes_over_at_once_after_a_clean_stop(plane, client):
    with replica(plane, "1h", "30m") as leader:
        await eventually(has_led(leader))
        with replica(plane, "1h", "30m") as follower:
            job = {"metadata": {"labels": {keys.QUEUE_NAME: "main"}}, "spec": job_body()}
            url = f"https://127.0.0.1:{follower.webhook_port}/mutate-batch-v1-job"
            review = {"request": {"uid": "1", "namespace": "default", "object": job}}
            async with aiohttp.ClientSession() as http, http.post(url, json=review, ssl=False) as answer:
                assert (await answer.json())["response"]["patchType"] == "JSONPatch"
            assert not await has_led(follower)()

            assert await asyncio.to_thread(leader.stop) == 0
            await eventually(has_led(follower))
            tenant = await Tenant(client).set_up()
            await tenant.submit("a")
            await eventually(tenant.running, {"a"})
            assert await asyncio.to_thread(follower.stop) == 0


async def writes_by_everyone(client):
    metrics = (await client.read(Request("GET", "/metrics"))).decode().splitlines()
    # The API server writes Leases and the status of APIServices itself, and reviews store nothing.
    not_ours = re.compile(r'resource="(leases|\w+reviews)"|resource="apiservices".*subresource="status"')
    ours = [line for line in metrics if line.startswith("apiserver_request_total") and not not_ours.search(line)]
    verbs = ('verb="POST"', 'verb="PUT"', 'verb="PATCH"', 'verb="APPLY"', 'verb="DELETE"')
    return sum(float(line.split()[-1]) for line in ours if any(verb in line for verb in verbs))


async def test_a_leader_that_was_frozen_past_its_lease_starts_no_write_when_it_wakes(plane, client):
    with replica(plane) as leader:
        await eventually(has_led(leader))
        tenant = await Tenant(client).set_up()
        await tenant.submit("a", 4)
        await eventually(tenant.running, {"a"})
        await tenant.submit("b", 4)
        await tenant.reaches("Job", "b", "QuotaReserved", "False/WaitingForQuota")
        holder = (await client.get(RESOURCES["Lease"], LEASE))["spec"]["holderIdentity"]
        with replica(plane) as follower:
            os.kill(leader.pid, signal.SIGSTOP)
            await tenant.finish("a")  # the frozen leader wakes to this, and would want to write
            await eventually(tenant.running, {"b"})
            assert (await client.get(RESOURCES["Lease"], LEASE))["spec"]["holderIdentity"] != holder
            follower.kill()

        await asyncio.sleep(0.5)  # for what the follower had sent
        before = await writes_by_everyone(client)
        os.kill(leader.pid, signal.SIGCONT)

        async def has_exited():
            return "was not renewed in time" in leader.log.read_text()

        await eventually(has_exited)
        assert await writes_by_everyone(client) == before
        assert "Traceback" not in leader.log.read_text()


async def test_the_leader_takes_the_webhooks_back_from_a_follower_that_died(plane, client):
    with replica(plane) as leader:
        await eventually(has_led(leader))
        with replica(plane):
            tenant = await Tenant(client).set_up()

        async def accepted():
            try:
                return bool(await tenant.submit("a"))
            except ApiError:
                return False

        await eventually(accepted)
        await eventually(tenant.running, {"a"})
