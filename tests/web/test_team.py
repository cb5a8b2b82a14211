"""`pykueue dashboard --shared` with the chart's account, a real API server and controller, a provider and Chromium."""

import asyncio
import signal
import sys
from contextlib import asynccontextmanager

import pytest
import yaml
from playwright.async_api import expect

from pykueue.api import keys
from pykueue.api.resources import CLUSTER_ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from pykueue.deploy import dashboard
from pykueue.deploy.objects import key_of, resource_of
from pykueue.deploy.rbac import roles
from pykueue.deploy.values import values_of
from pykueue.kube import connect
from pykueue.web.shared.server import serving_shared
from pykueue.web.shared.settings import Settings
from tests.explain.helpers import apis_are_available
from tests.support.cluster import Tenant, eventually
from tests.support.confined import kubeconfig_of
from tests.web.conftest import in_module
from tests.web.provider import CLIENT_ID, CLIENT_SECRET, sign_in_as
from tests.web.stage import ask, card, shows, sign_in

pytestmark = [pytest.mark.cluster, pytest.mark.asyncio(loop_scope="module")]

ADA = "oidc:ada@example.com"


@in_module
async def admin(browser, plane, controller):
    async with connect(plane.admin_kubeconfig) as client:
        await eventually(lambda: apis_are_available(client))
        yield client


@in_module
async def account(plane, admin):
    """The kubeconfig of the dashboard's ServiceAccount. Its Deployment is applied too, and runs nowhere."""
    for obj in values_of({"image": "i", "dashboard": {"enabled": True}}, "values").manifests("kueue-system"):
        if obj["metadata"]["name"] == dashboard.NAME and obj["kind"] != "Service":
            await admin.apply(resource_of(obj), key_of(obj), obj, manager="test")
    return await kubeconfig_of(plane, admin, "kueue-system", dashboard.NAME)


@in_module
async def teams(plane, admin):
    """Two namespaces of one ClusterQueue, with the user role for the provider's group, and for a ServiceAccount."""
    parts = [each for each in roles() if "rbac.kueue.x-k8s.io/batch-user" in each["metadata"]["labels"]]
    await admin.create(
        CLUSTER_ROLE, {"metadata": {"name": "user"}, "rules": [r for each in parts for r in each["rules"]]}
    )
    lab, rival = await Tenant(admin).set_up(preemption={"withinClusterQueue": "LowerPriority"}), Tenant(admin)
    await rival.create("Namespace", rival.name)
    await rival.create("LocalQueue", "main", spec={"clusterQueue": lab.name})
    for name, value in (("pressing", 10), ("urgent", 20)):
        await rival.create("WorkloadPriorityClass", name, value=value)
    await admin.create(SERVICE_ACCOUNT, {"metadata": {"name": "bot", "namespace": rival.name}})
    subjects = {"kind": "Group", "name": "oidc:lab"}, {"kind": "ServiceAccount", "name": "bot", "namespace": rival.name}
    for team, subject in zip((lab, rival), subjects, strict=True):
        binding = {"roleRef": {"kind": "ClusterRole", "name": "user"}, "subjects": [subject]}
        await admin.create(ROLE_BINDING, {"metadata": {"name": "user", "namespace": team.name}, **binding})
    await lab.submit("routine", 4)
    await lab.reaches("Job", "routine", "Admitted", "True/Admitted")
    await rival.submit("secret-plan", 4, labels={keys.PRIORITY_CLASS: "pressing"})
    await rival.reaches("Job", "secret-plan", "Admitted", "True/Admitted")
    kubeconfig = yaml.safe_load((await kubeconfig_of(plane, admin, rival.name, "bot")).read_text())
    return lab, rival, kubeconfig["users"][0]["user"]["token"]


@asynccontextmanager
async def command(*flags):
    """Yields the address. In the end the process must stop at SIGTERM, with no token or traceback in its log."""
    words = (sys.executable, "-m", "pykueue", "dashboard", "--shared", *map(str, flags))
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(*words, env={"PYKUEUE_OIDC_CLIENT_SECRET": CLIENT_SECRET}, **pipes)
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        process.send_signal(signal.SIGTERM)
        log = (await process.communicate())[1].decode()
        print(log)
    assert process.returncode == 0
    assert "eyJ" not in log and "Traceback" not in log and "WARNING" not in log


async def act(page, button, outcome):
    await page.locator("main").get_by_role("button", name=button).first.click()
    await page.get_by_role("dialog").get_by_role("button", name=button).click()
    await shows(page.locator(".outcome"), outcome)


async def test_two_people_see_and_change_only_their_own(browser, provider, account, teams):
    lab, rival, token = teams
    oidc = ("--oidc-issuer-url", provider.url, "--oidc-client-id", CLIENT_ID, "--oidc-ca-file", provider.ca_file)
    async with (
        command("--kubeconfig", account, *oidc) as address,
        await browser.new_context(ignore_https_errors=True) as context,
    ):
        assert (await ask(address, "workloads"))[0] == 401
        (theirs,) = (await ask(address, "workloads", token))[1]["rows"]
        assert theirs["title"] == "secret-plan"

        page, answers = await context.new_page(), []
        await page.goto(f"{address}#/workloads")
        await sign_in_as(page, "ada")
        await shows(page.get_by_role("banner"), ADA)
        await page.get_by_role("link", name="routine").click()
        await shows(card(page, "Why it waits"), "It made way for a job of another namespace", "in another namespace")
        await shows(card(page, "History"), "It made way for a job of another namespace")
        own = page.url.partition("#/")[2]
        for route in (
            "workloads",
            "overview",
            "activity",
            f"localqueues/{lab.name}/main/line",
            own,
            f"{own}/explanation",
            f"{own}/history",
        ):
            answers.append(await page.evaluate("(url) => fetch(url).then((answer) => answer.text())", f"api/{route}"))
        assert rival.name not in str(answers) and "secret-plan" not in str(answers)

        await act(page, "Hold", "routine is held")
        await lab.reaches("Job", "routine", "QuotaReserved", "False/Deactivated")
        await act(page, "Resume", "routine is resumed")
        await lab.reaches("Job", "routine", "QuotaReserved", "False/WaitingForQuota")
        await act(page, "Resubmit", "Submitted routine-")
        await shows(card(page, "Details"), f"Submitted by{ADA}")
        await page.get_by_role("link", name="Usage", exact=True).click()
        await shows(card(page, "Usage over time"), "Only the namespaces that you may see")
        await expect(page.locator("main")).not_to_contain_text(rival.name)
        await page.get_by_role("navigation").get_by_text("My jobs").click()
        await shows(card(page, "Waiting"), "start unknown")  # which the dashboard's account was told
        await card(page, "Waiting").get_by_label("Actions and details of routine-").click()
        await act(page, "Cancel job", "Cancelled job.batch/routine-")
        assert [job["metadata"]["name"] for job in await lab.list("Job")] == ["routine"]
        await page.goto(f"{address}#/{own}")
        await act(page, "Apply", "Done: Give it the priority class")

        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_label("Kubernetes token")).to_be_visible()
        await sign_in(page, f"{address}#/workloads", token)
        await expect(page.locator("tbody .row-link")).to_have_text(["secret-plan"])
        await page.goto(f"{address}#/{own}")
        await shows(page.locator("main"), "You may not see Workloads")
        uid = (await lab.workload("routine"))["metadata"]["uid"]
        assert (await ask(address, f"{own}/actions", token, {"action": "cancel", "uid": uid}))[0] == 403


async def test_the_dashboards_own_rights_never_stand_in_for_a_viewers(plane, admin, teams, later):
    _, rival, token = teams
    async with serving_shared(admin, Settings()) as address:
        (row,) = (await ask(address, "workloads", token))[1]["rows"]
        await admin.delete(ROLE_BINDING, f"{rival.name}/user")

        async def outcome(route):
            status, answer = await ask(address, route, token)
            return status, answer.get("total")

        await eventually(lambda: outcome(f"workloads/{row['key']}/yaml"), (403, None))
        status, _ = await ask(
            address, f"workloads/{row['key']}/actions", token, {"action": "cancel", "uid": row["uid"]}
        )
        assert (status, await rival.is_gone("Job", "secret-plan")) == (403, False)
        later(21)
        assert await outcome("workloads") == (200, 0)
