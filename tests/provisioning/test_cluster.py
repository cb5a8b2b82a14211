import pytest

from pykueue.api.autoscaling import POD_TEMPLATE, ProvisioningRequest
from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig
from pykueue.api.meta import Resource, Untyped
from pykueue.api.workload import Workload
from tests.support.one_queue import one_queue

CRDS = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", False)
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
CRD = {
    "metadata": {
        "name": "provisioningrequests.autoscaling.x-k8s.io",
    },
    "spec": {
        "group": "autoscaling.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "ProvisioningRequest", "plural": "provisioningrequests"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANYTHING}],
    },
}
CHECK = {
    "controllerName": "kueue.x-k8s.io/provisioning-request",
    "parameters": {"apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": "config"},
}


@pytest.mark.cluster
async def test_two_checks_from_a_missing_crd_through_a_crash_to_admission_and_clean_up():
    async with one_queue() as cluster:
        client, template = cluster.client, "default/ppt-w-a-1-main"

        async def report(name, type):
            await cluster.once(ProvisioningRequest, name, bool)
            condition = {"type": type, "status": "True", "reason": "R", "message": ""}
            status = {"conditions": [{**condition, "lastTransitionTime": "2025-01-01T00:00:00Z"}]}
            await client.patch(ProvisioningRequest.resource, f"default/{name}", {"status": status})

        async def is_handed_over():
            owner = Untyped.of(await client.get(POD_TEMPLATE, template)).metadata.controller
            return owner and owner.uid == (await cluster.get(ProvisioningRequest, "w-a-1")).metadata.uid

        async def no_requests():
            return not await client.list(ProvisioningRequest.resource)

        for name in "ab":
            await cluster.create(AdmissionCheck, name, spec=CHECK)
        await cluster.open("cpu", 4, admissionChecksStrategy={"admissionChecks": [{"name": "a"}, {"name": "b"}]})
        await cluster.submit("w", 2, {"cpu": 1})
        await cluster.condition(AdmissionCheck, "a", "Active", "BadParametersRef")
        await cluster.create(ProvisioningRequestConfig, "config", spec={"provisioningClassName": "queued"})
        await cluster.condition(AdmissionCheck, "a", "Active", "ProvisioningRequestNotServed")

        foreign = {"metadata": {"name": "ppt-w-a-1-main", "namespace": "default"}}
        await client.create(
            POD_TEMPLATE, {**foreign, "template": {"spec": {"containers": [{"name": "c", "image": "i"}]}}}
        )
        await client.create(CRDS, CRD)
        await cluster.once(Workload, "w", lambda w: "belongs to something else" in w.status.admission_checks[0].message)
        await client.delete(POD_TEMPLATE, template)
        await report("w-b-1", "Provisioned")
        await cluster.until(is_handed_over)

        cluster.controller.kill()
        await client.patch(POD_TEMPLATE, template, {"metadata": {"ownerReferences": None}})
        await report("w-a-1", "Provisioned")
        cluster.controller.start()
        await cluster.condition(Workload, "w", "Admitted", "Admitted")
        assert await is_handed_over()
        checks = (await cluster.get(Workload, "w")).status.admission_checks
        consumed = "autoscaling.x-k8s.io/consume-provisioning-request"
        assert [check.pod_set_updates[0].annotations[consumed] for check in checks] == ["w-a-1", "w-b-1"]

        await report("w-b-1", "CapacityRevoked")
        await cluster.condition(Workload, "w", "Evicted", "DeactivatedDueToAdmissionCheck")
        await cluster.until(no_requests)
        await cluster.once(Workload, "w", lambda w: not any(each.pod_set_updates for each in w.status.admission_checks))
