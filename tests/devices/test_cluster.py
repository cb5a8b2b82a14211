import pytest

from tests.support.cluster import Tenant, condition, eventually, message

CONFIGURATION = {"resources": {"deviceClassMappings": [{"name": "x.io/gpu", "deviceClassNames": ["gpu.x.io"]}]}}
LARGE = "device.capacity['gpu.x.io'].memory.isGreaterThan(quantity('40Gi'))"


def workload(count, **pod):
    template = {"spec": {"containers": [{"name": "c", "image": "busybox"}], **pod}}
    return {"queueName": "main", "podSets": [{"name": "main", "count": count, "template": template}]}


@pytest.mark.cluster
async def test_a_workload_stands_aside_until_its_template_class_and_devices_exist(client, controller):
    tenant = Tenant(client)
    flavor = {"name": tenant.name, "resources": [{"name": "x.io/gpu", "nominalQuota": 4}]}
    groups = [{"coveredResources": ["x.io/gpu"], "flavors": [flavor]}]
    await tenant.set_up(resourceGroups=groups, queueingStrategy="StrictFIFO")

    async def refused_for(words):
        async def says_so():
            return words in message(await tenant.get("Workload", "w"), "QuotaReserved")

        await tenant.reaches("Workload", "w", "Requeued", "False/Inadmissible")
        await eventually(says_so)
        assert condition(await tenant.get("Workload", "w"), "QuotaReserved") == "False/Misconfigured"

    claims = [{"name": "c", "resourceClaimTemplateName": "t"}]
    await tenant.create("Workload", "w", spec=workload(2, resourceClaims=claims))
    await refused_for("ResourceClaimTemplate t (resource.k8s.io/v1) does not exist")
    await tenant.create("Workload", "x-behind", spec=workload(1))
    await tenant.reaches("Workload", "x-behind", "Admitted", "True/Admitted")

    exactly = {"deviceClassName": "gpu.x.io", "count": 2, "selectors": [{"cel": {"expression": LARGE}}]}
    claim = {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
    await tenant.create("ResourceClaimTemplate", "t", spec={"spec": claim})
    await refused_for("DeviceClass gpu.x.io does not exist")
    await tenant.create("DeviceClass", "gpu.x.io", spec={})
    await refused_for("it needs 2 devices")

    devices = [{"name": f"d{n}", "capacity": {"memory": {"value": "80Gi"}}} for n in range(2)]
    pool = {"name": "node", "generation": 1, "resourceSliceCount": 1}
    published = {"driver": "gpu.x.io", "nodeName": "node", "pool": pool, "devices": devices}
    await tenant.create("ResourceSlice", "node", spec=published)
    admitted = await tenant.reaches("Workload", "w", "Admitted", "True/Admitted")
    assert admitted["status"]["admission"]["podSetAssignments"][0]["resourceUsage"] == {"x.io/gpu": "4"}


@pytest.mark.cluster
async def test_a_claim_that_pods_share_is_charged_once(client, controller):
    tenant = Tenant(client)
    flavor = {"name": tenant.name, "resources": [{"name": "x.io/gpu", "nominalQuota": 2}]}
    await tenant.set_up(resourceGroups=[{"coveredResources": ["x.io/gpu"], "flavors": [flavor]}])
    await tenant.create("Workload", "w", spec=workload(3, resourceClaims=[{"name": "c", "resourceClaimName": "s"}]))
    await tenant.reaches("Workload", "w", "Requeued", "False/Inadmissible")
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.x.io", "count": 2}}
    await tenant.create("ResourceClaim", "s", spec={"devices": {"requests": [request]}})
    admitted = await tenant.reaches("Workload", "w", "Admitted", "True/Admitted")
    assert admitted["status"]["admission"]["podSetAssignments"][0]["resourceUsage"] == {"x.io/gpu": "2"}
