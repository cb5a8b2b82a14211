import pytest

from pykueue.api.devices import DeviceClass, ResourceClaimTemplate, ResourceSlice
from pykueue.api.workload import Workload
from tests.support.one_queue import one_queue

CONFIGURATION = {"resources": {"deviceClassMappings": [{"name": "x.io/gpu", "deviceClassNames": ["gpu.x.io"]}]}}
LARGE = "device.capacity['gpu.x.io'].memory.isGreaterThan(quantity('40Gi'))"


@pytest.mark.cluster
async def test_a_workload_stands_aside_until_its_template_class_and_devices_exist():
    async with one_queue(CONFIGURATION) as cluster:

        async def refused_for(words):
            await cluster.once(Workload, "w", lambda w: any(words in each.message for each in w.status.conditions))
            assert (await cluster.condition(Workload, "w", "Requeued", "Inadmissible")).status == "False"

        await cluster.open("x.io/gpu", 5, queueingStrategy="StrictFIFO")
        await cluster.submit("w", 2, resourceClaims=[{"name": "c", "resourceClaimTemplateName": "t"}])
        await refused_for("ResourceClaimTemplate t (resource.k8s.io/v1) does not exist")
        await cluster.submit("x-behind", requests={"x.io/gpu": 1})
        await cluster.condition(Workload, "x-behind", "Admitted", "Admitted")

        exactly = {"deviceClassName": "gpu.x.io", "count": 2, "selectors": [{"cel": {"expression": LARGE}}]}
        claim = {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
        await cluster.create(ResourceClaimTemplate, "t", spec={"spec": claim})
        await refused_for("DeviceClass gpu.x.io does not exist")
        await cluster.create(DeviceClass, "gpu.x.io", spec={})
        await refused_for("it needs 2 devices")

        devices = [{"name": f"d{n}", "capacity": {"memory": {"value": "80Gi"}}} for n in range(2)]
        pool = {"name": "node", "generation": 1, "resourceSliceCount": 1}
        published = {"driver": "gpu.x.io", "nodeName": "node", "pool": pool, "devices": devices}
        await cluster.create(ResourceSlice, "node", spec=published)
        admitted = await cluster.once(Workload, "w", lambda w: w.status.admission)
        assert admitted.status.admission.pod_set_assignments[0].resource_usage == {"x.io/gpu": "4"}
