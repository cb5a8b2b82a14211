import pytest

from tests.provisioning.objects import CHECK, CRD, CRDS
from tests.support.cluster import Tenant, eventually, job_body

POD, TEMPLATE = job_body()["template"], "ppt-w-a-1-main"
CONSUMED = "autoscaling.x-k8s.io/consume-provisioning-request"


@pytest.mark.cluster
async def test_two_checks_from_a_missing_crd_through_a_crash_to_admission_and_clean_up(client, controller):
    tenant = Tenant(client)

    async def report(name, type):
        await eventually(lambda: tenant.is_gone("ProvisioningRequest", name), False)
        condition = {"type": type, "status": "True", "reason": "R", "message": ""}
        status = {"conditions": [{**condition, "lastTransitionTime": "2025-01-01T00:00:00Z"}]}
        await tenant.patch("ProvisioningRequest", name, {"status": status})

    async def checks():
        return (await tenant.get("Workload", "w")).get("status", {}).get("admissionChecks", [])

    async def name_is_taken():
        return any(f"PodTemplate {TEMPLATE} belongs to something else" in each["message"] for each in await checks())

    async def template_owners():
        template = await tenant.get("PodTemplate", TEMPLATE) or {"metadata": {}}
        return [owner["name"] for owner in template["metadata"].get("ownerReferences", [])]

    async def consumed():
        return [update["annotations"][CONSUMED] for each in await checks() for update in each.get("podSetUpdates", [])]

    for name in "ab":
        await tenant.create("AdmissionCheck", name, spec=CHECK)
    await tenant.reaches("AdmissionCheck", "a", "Active", "False/BadParametersRef")
    await tenant.create("ProvisioningRequestConfig", "config", spec={"provisioningClassName": "queued"})
    await tenant.reaches("AdmissionCheck", "a", "Active", "False/ProvisioningRequestNotServed")
    await client.create(CRDS, CRD)
    await tenant.set_up(admissionChecksStrategy={"admissionChecks": [{"name": "a"}, {"name": "b"}]})

    await tenant.create("PodTemplate", TEMPLATE, template=POD)
    await tenant.create("Workload", "w", spec={"queueName": "main", "podSets": [{"name": "main", "template": POD}]})
    await eventually(name_is_taken)
    await tenant.delete("PodTemplate", TEMPLATE)
    await report("w-b-1", "Provisioned")
    await eventually(template_owners, ["w-a-1"])

    controller.kill()
    await tenant.patch("PodTemplate", TEMPLATE, {"metadata": {"ownerReferences": None}})
    await report("w-a-1", "Provisioned")
    controller.start()
    await tenant.reaches("Workload", "w", "Admitted", "True/Admitted")
    assert await template_owners() == ["w-a-1"]
    assert await consumed() == ["w-a-1", "w-b-1"]

    await report("w-b-1", "CapacityRevoked")
    await tenant.reaches("Workload", "w", "Evicted", "True/DeactivatedDueToAdmissionCheck")
    await eventually(lambda: tenant.list("ProvisioningRequest"), [])
    await eventually(consumed, [])
