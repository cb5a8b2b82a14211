"""The dashboard in Chromium, against a real API server and controller."""

import asyncio
import re
import signal
import sys
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import pytest
import pytest_asyncio
import yaml
from playwright.async_api import expect

from pykueue.api import keys
from pykueue.api.meta import Resource
from pykueue.api.resources import NODE
from pykueue.kube import Overrides, connect
from pykueue.web.server import serving
from tests.support.browser import strict_page
from tests.support.cluster import RESOURCES, Tenant, job_body
from tests.support.proxy import Proxy
from tests.web.stage import card, shows

pytestmark = [pytest.mark.cluster, pytest.mark.asyncio(loop_scope="module")]
shared = pytest_asyncio.fixture(scope="module", loop_scope="module")

MARKUP = """<img src=x onerror="alert(1)"></p><script>alert(2)</script>&amp;"""
RBAC = "rbac.authorization.k8s.io"
ROLE, BINDING = (Resource(RBAC, "v1", kind, f"{kind.lower()}s", namespaced=True) for kind in ("Role", "RoleBinding"))


@shared
async def admin(browser, plane):
    """Without a browser, no control plane is started."""
    async with connect(plane.admin_kubeconfig) as client:
        yield client


@shared
async def address(admin):
    async with serving(admin) as address:
        yield address


@shared
async def teams(admin, controller):
    """Two queues of 4 cpu in one cohort. The first runs a job of 6 cpu, and has one of 3 waiting."""
    borrower = await Tenant(admin).set_up(cohortName="lab", preemption={"withinClusterQueue": "LowerPriority"})
    lender = Tenant(admin)
    await lender.create("Namespace", lender.name)
    await lender.create("ClusterQueue", lender.name, spec=(await borrower.get("ClusterQueue", borrower.name))["spec"])
    await lender.create("Cohort", "lab", spec={"parentName": "company"})
    await lender.reaches("ClusterQueue", lender.name, "Active", "True/Ready")
    await borrower.submit("big", 6)
    await borrower.reaches("Job", "big", "Admitted", "True/Admitted")
    await borrower.submit("patient", 3)
    return borrower, lender


async def workload_page(address, tenant, job):
    return f"{address}#/workloads/{tenant.name}/{(await tenant.workload(job))['metadata']['name']}"


async def test_a_cluster_without_the_crds_and_then_without_queues(page, address, request):
    """It comes first, before any test has started the controller."""
    await page.goto(address)
    await shows(page.locator("main"), "This is not installed in the cluster", "Install pykueue")
    request.getfixturevalue("controller")
    await shows(page.locator("main"), "No ClusterQueues yet", "Nothing is waiting")
    for section, text in (
        ("Workloads", "No workloads yet"),
        ("Flavors", "No ResourceFlavors"),
        ("Workers", "No worker"),
    ):
        await page.get_by_role("navigation").get_by_text(section).click()
        await shows(page.locator("main"), text)


async def test_from_the_tree_to_queues_flavors_and_nodes(page, address, admin, teams):
    borrower, lender = teams
    await admin.create(NODE, {"metadata": {"name": "rack-1"}, "status": {"allocatable": {"memory": "64Gi"}}})
    await page.goto(f"{address}#/overview")
    branch = card(page, "Quota").locator(".branch").filter
    await shows(branch(has_text=lender.name), "0 / 4", "lends 2")
    await shows(branch(has_text="company"), "6 / 8")
    await expect(page).to_have_title("1 waiting · Overview · pykueue")

    await card(page, "Quota").get_by_text("borrows 2").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text(borrower.name)
    await shows(card(page, "Running"), "big")
    await shows(card(page, "Next in line"), "patient")
    await shows(card(page, "Settings"), "BestEffortFIFO", "Lower priorities")
    await page.keyboard.press("y")
    await shows(card(page, "YAML"), "cohortName: lab")
    assert "managedFields" not in yaml.safe_load(await page.locator("pre").inner_text())["metadata"]
    await page.keyboard.press("Escape")

    await card(page, "LocalQueues").get_by_text(f"{borrower.name}/main").click()
    await card(page, "Usage").get_by_role("link").click()
    await shows(card(page, "Nodes"), "rack-1", "Not ready", "64Gi")
    await shows(card(page, "Quota"), lender.name, "lends 2")

    await page.keyboard.press("4")
    await card(page, "Cohorts").locator(".row-link", has_text="lab").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("lab")
    await shows(card(page, "ClusterQueues"), borrower.name, lender.name)


async def test_finding_a_workload_by_keyboard_and_why_it_waits(page, address, teams):
    borrower, _ = teams
    await page.goto(f"{address}#/overview")
    await shows(card(page, "Waiting longest"), "patient")
    await page.keyboard.type(f"/PATI {borrower.name}")
    await expect(page.locator("tbody .row-link")).to_have_text(["patient"])
    await page.keyboard.press("Enter")
    await page.keyboard.press("Enter")
    await shows(card(page, "Why it waits"), "1 of 1", "What would admit it", f"{borrower.name}/big")
    await page.go_back()
    await expect(page.get_by_role("searchbox")).to_have_value(f"PATI {borrower.name}")


async def test_the_page_follows_a_preemption_and_keeps_its_focus(page, address, admin, controller):
    tenant = await Tenant(admin).set_up(preemption={"withinClusterQueue": "LowerPriority"})
    await tenant.create("WorkloadPriorityClass", tenant.name, value=10)
    await tenant.submit("routine", 4)
    await page.goto(f"{address}#/workloads?namespace={tenant.name}")
    row = page.get_by_role("row").filter(has_text="routine")
    await shows(row, "Running")
    await page.keyboard.press("j")

    await tenant.submit("urgent", 4, labels={keys.PRIORITY_CLASS: tenant.name})
    await shows(row, "Waiting", "preempted: in cluster queue")
    await page.keyboard.press("Enter")
    await shows(card(page, "History"), "Submitted", "Started", "made way for job/urgent, which goes first")


async def test_markup_stays_text(page, address, admin, controller):
    tenant = await Tenant(admin).set_up()
    await tenant.submit("odd", annotations={"note": MARKUP})
    metadata = (await tenant.reaches("Job", "odd", "Admitted", "True/Admitted"))["metadata"]
    said = {"status": "False", "reason": "Odd", "message": MARKUP, "lastTransitionTime": "2024-01-01T00:00:00Z"}
    subject = {"kind": "Workload", "namespace": tenant.name, "name": metadata["name"], "uid": metadata["uid"]}
    await tenant.create("Event", "odd", involvedObject=subject, reason="<b>Odd</b>", message=MARKUP)
    labels = {"batch.kubernetes.io/controller-uid": metadata["ownerReferences"][0]["uid"]}
    of_job = {"labels": labels, "annotations": {keys.WORKLOAD: metadata["name"]}}
    await tenant.create("Pod", "odd-1", of_job, spec=job_body()["template"]["spec"])
    await tenant.patch("Pod", "odd-1", {"status": {"conditions": [said | {"type": "PodScheduled"}]}}, "status")
    await tenant.patch("Workload", metadata["name"], {"metadata": {"annotations": {"note": MARKUP}}})
    owner = {"apiVersion": "example.com/v1", "kind": "<i>Odd</i>", "name": MARKUP, "uid": "a,b=c\\"}
    pod_sets = [{"name": "main", "count": 1, "template": job_body(99)["template"]}]
    await tenant.create(
        "Workload", "bare", {"ownerReferences": [owner]}, spec={"queueName": "main", "podSets": pod_sets}
    )

    async def is_text(*places):
        for place in places:
            await shows(place, MARKUP)
        assert await page.locator("main :is(img, script)").count() == 0

    await page.goto(await workload_page(address, tenant, "odd"))
    await is_text(card(page, "History"), card(page, "Pods"))
    await page.keyboard.press("y")
    await is_text(card(page, "YAML"))
    await page.keyboard.press("/")
    await page.get_by_role("searchbox").fill(MARKUP)
    await expect(page.locator("tbody .row-link")).to_have_text([MARKUP])
    await page.locator("tbody .row-link").click()
    await is_text(page.get_by_role("heading", level=1))
    await shows(card(page, "History"), "Submitted", "Exceeds max quota")


async def test_worker_clusters(page, address, admin, controller):
    source = {"kubeConfig": {"location": "no-such-secret"}}
    await admin.create(
        RESOURCES["MultiKueueCluster"], {"metadata": {"name": "west"}, "spec": {"clusterSource": source}}
    )
    await admin.create(RESOURCES["MultiKueueConfig"], {"metadata": {"name": "fleet"}, "spec": {"clusters": ["west"]}})
    await page.goto(f"{address}#/overview")
    await page.get_by_text("Worker west is not connected").click()
    await shows(page.get_by_role("row").filter(has_text="west"), "Not connected", "no-such-secret", "fleet")


async def test_a_user_of_one_namespace_sees_only_that(page, plane, admin, teams):
    borrower, lender = teams
    metadata = {"name": "reader", "namespace": borrower.name}
    rule = {"apiGroups": [keys.GROUP], "resources": ["workloads", "localqueues"], "verbs": ["get", "list", "watch"]}
    await admin.create(ROLE, {"metadata": metadata, "rules": [rule]})
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": "reader"}]}
    await admin.create(BINDING, {"metadata": metadata, **binding})
    reader = Overrides({"namespace": borrower.name}, {}, {"as": "reader"})
    async with connect(plane.admin_kubeconfig, overrides=reader) as client, serving(client) as address:
        await page.goto(address)
        await shows(page.get_by_role("banner"), f"namespace {borrower.name}", "Live")
        await shows(card(page, "Your queues"), f"{borrower.name}/main", "6 cpu")
        await card(page, "Waiting longest").get_by_text("patient").click()
        await shows(card(page, "Why it waits"), "It waits for quota")
        await shows(card(page, "History"), "Submitted", "You may not list events")
        await page.keyboard.press("4")
        await shows(card(page, "ClusterQueues"), "You may not see this")
        await expect(page.locator("main")).not_to_contain_text(lender.name)


async def test_losing_the_api_server_and_then_the_dashboard(page, plane, teams, tmp_path, monkeypatch):
    monkeypatch.setattr("pykueue.kube.client.RETRY_DELAYS", ())
    monkeypatch.setattr("pykueue.kube.watcher.LONGEST_PAUSE", 0.2)
    async with Proxy(plane, tmp_path) as proxy, connect(proxy.kubeconfig) as client, serving(client) as address:
        await page.goto(f"{address}#/overview")
        await shows(card(page, "Waiting longest"), "patient")
        proxy.answer("GET", 503, times=10_000, message="down for repair")
        proxy.cut_watches()
        await shows(page.get_by_role("alert"), "down for repair")
        await shows(card(page, "Quota"), "borrows 2")
        proxy._faults.clear()
        await expect(page.get_by_role("alert")).to_have_count(0)
    await shows(page.get_by_role("alert"), "The dashboard does not answer")
    await shows(card(page, "Quota"), "borrows 2")


async def test_the_theme_follows_the_system_until_it_is_switched(browser, address):
    async with strict_page(browser, color_scheme="dark") as page:
        await page.goto(address)
        await expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
        await page.keyboard.press("t")
        await page.reload()
        await expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")


async def test_the_command_prints_its_address_and_ends_on_ctrl_c(plane, teams):
    borrower, _ = teams
    async with command("--kubeconfig", plane.admin_kubeconfig, "-n", borrower.name) as first:
        address = (await first.stdout.readline()).decode().strip()
        port = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/[0-9a-f]{32}/", address)[1]
        async with aiohttp.request("GET", f"{address}api/status") as answer:
            assert (await answer.json())["namespace"] == borrower.name
        async with command("--kubeconfig", plane.admin_kubeconfig, "--port", port) as second:
            complaint = f"Error: cannot listen on 127.0.0.1:{port}: address already in use; choose another --port\n"
            assert (await second.communicate(), second.returncode) == ((b"", complaint.encode()), 1)
        first.send_signal(signal.SIGINT)
        assert b"Traceback" not in (await first.communicate())[1]
        assert first.returncode == 130


@asynccontextmanager
async def command(*flags):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    words = (sys.executable, "-m", "pykueue", "dashboard", *flags)
    process = await asyncio.create_subprocess_exec(*words, preexec_fn=heed_ctrl_c, **pipes)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
