"""Broken and outsized objects get a refusal or a condition, and everything else keeps being scheduled."""

import asyncio
import ssl

import aiohttp
import pytest

from pykueue.api import keys
from pykueue.kube import Invalid, connect
from tests.support.cluster import Tenant, eventually, job_body, message

pytestmark = pytest.mark.cluster

MAX_INT32 = 2**31 - 1


@pytest.fixture(autouse=True)
async def others_are_still_scheduled(client, controller):
    yield
    bystander = await Tenant(client).set_up()
    await bystander.submit("a")
    await eventually(bystander.running, {"a"})


def pod_sets(cpu, count=1, **spec):
    return [{"count": count, "template": {"spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}], **spec}}}]


@pytest.mark.parametrize("cpu", [str(2**63), "9e999999999", "8Ei"])
async def test_vast_requests_exceed_the_quota_instead_of_wrapping_around(tenant, cpu):
    await tenant.create("Workload", "w", spec={"queueName": "main", "podSets": pod_sets(cpu, MAX_INT32)})
    workload = await tenant.reaches("Workload", "w", "QuotaReserved", "False/ExceedsMaxQuota")
    assert workload["status"]["resourceRequests"][0]["resources"] == {"cpu": f"{2**63 - 1}m"}


async def test_partial_admission_finds_its_size_among_two_billion(tenant):
    await tenant.submit("a", count=MAX_INT32, annotations={keys.JOB_MIN_PARALLELISM: "1"})
    await eventually(tenant.running, {"a"})
    assert (await tenant.get("Job", "a"))["spec"]["parallelism"] == 4


@pytest.mark.parametrize(
    ("sets", "field"),
    [
        (pod_sets("1", count=2**63), r"spec\.podSets\[0\]\.count"),
        (pod_sets("plenty"), r"spec\.podSets\[0\]\.template\.spec\.containers\[0\]\.resources\.requests"),
        (pod_sets("1", tolerations="all"), r"spec\.podSets\[0\]\.template\.spec\.tolerations"),
    ],
)
async def test_a_malformed_workload_is_refused_with_its_field(tenant, sets, field):
    with pytest.raises(Invalid, match=field):
        await tenant.create("Workload", "w", spec={"queueName": "main", "podSets": sets})


async def test_a_malformed_workload_that_got_past_the_webhook_gets_a_condition(tenant, plane):
    async with connect(plane.controller_kubeconfig) as exempt:
        tenant.client, client = exempt, tenant.client
        await tenant.create("Workload", "w", spec={"queueName": "main", "podSets": pod_sets("plenty")})
        tenant.client = client
    workload = await tenant.reaches("Workload", "w", "QuotaReserved", "False/Misconfigured")
    assert "'plenty' is not a quantity" in message(workload, "QuotaReserved")


async def submit_padded(tenant, name, padding):
    spec = job_body()
    spec["template"]["spec"]["containers"][0]["args"] = [padding]
    await tenant.create("Job", name, {"labels": {keys.QUEUE_NAME: "main"}}, spec=spec)


async def test_a_job_near_etcds_limit_runs(tenant):
    await submit_padded(tenant, "a", "x" * 1_500_000)
    await eventually(tenant.running, {"a"})


async def test_a_job_whose_workload_etcd_will_not_take_gets_a_warning_and_no_quota(tenant):
    await submit_padded(tenant, "a", "<" * 300_000)  # one byte each in a Job, but six in the JSON of a Workload

    async def warned():
        return any(type == "Warning" for _, type, _ in await tenant.events())

    await eventually(warned)
    await tenant.submit("b", 4)
    await eventually(tenant.running, {"b"})


async def test_a_cohort_cycle_stops_only_its_own_queues_until_it_is_broken(tenant):
    x, y = f"{tenant.name}-x", f"{tenant.name}-y"
    await tenant.create("Cohort", x, spec={"parentName": y})
    await tenant.create("Cohort", y, spec={"parentName": x})
    await tenant.patch("ClusterQueue", tenant.name, {"spec": {"cohortName": x}})
    await tenant.reaches("ClusterQueue", tenant.name, "Active", "False/Unknown")
    await tenant.submit("a")
    workload = await tenant.reaches("Job", "a", "QuotaReserved", "False/Suspended")
    assert f"cycle through Cohort {x}" in message(workload, "QuotaReserved")
    await tenant.patch("Cohort", y, {"spec": {"parentName": None}})
    await eventually(tenant.running, {"a"})


async def test_a_queue_under_a_thousand_cohorts_is_told_the_limit(tenant):
    names = [f"{tenant.name}-{level}" for level in range(1001)]
    await asyncio.gather(*(tenant.create("Cohort", names[n], spec={"parentName": names[n + 1]}) for n in range(1000)))
    await tenant.patch("ClusterQueue", tenant.name, {"spec": {"cohortName": names[0]}})
    queue = await tenant.reaches("ClusterQueue", tenant.name, "Active", "False/Unknown")
    assert "more than 32 cohorts below" in message(queue, "Active")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"\xff\xfe junk", 400),
        (b'{"request": {"uid": "1", "object": ' + b'{"a":' * 100_000 + b"1" + b"}" * 100_002, 400),
        (b"x" * 9_000_000, 413),
        (b'{"request": {"uid": "1", "object": {"metadata": 7, "spec": []}}}', 200),
        (b'{"request": {"uid": "1", "object": {"spec": {"parallelism": "many"}}}}', 200),
    ],
    ids=["empty", "not-json", "deep", "large", "no-metadata", "wrong-type"],
)
async def test_junk_sent_to_the_webhook_port_is_refused(controller, body, status):
    url = f"https://127.0.0.1:{controller.webhook_port}/mutate-batch-v1-job"
    async with aiohttp.ClientSession() as http, http.post(url, data=aiohttp.BytesPayload(body), ssl=False) as answer:
        assert answer.status == status
        assert status != 200 or not (await answer.json())["response"]["allowed"]


@pytest.mark.parametrize("tls", [False, True])
async def test_bytes_that_are_not_http_only_close_their_connection(controller, tls):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    reader, writer = await asyncio.open_connection("127.0.0.1", controller.webhook_port, ssl=context if tls else None)
    writer.write(bytes(range(256)) * 4)
    assert b"200 OK" not in await reader.read()
    writer.close()
