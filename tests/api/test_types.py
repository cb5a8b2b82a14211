from datetime import UTC, datetime

import msgspec
import pytest

from pykueue.api.core import LimitRange, PodTemplate
from pykueue.api.crds import KINDS
from pykueue.api.queues import ClusterQueueStatus, ResourceUsage
from pykueue.api.workload import AdmissionCheckState, PodSet, PodSetAssignment, Workload, WorkloadSpec


@pytest.mark.parametrize("kind", KINDS)
def test_a_bare_object_has_all_its_defaults(kind):
    assert msgspec.json.decode(b'{"unknown": 1}', type=kind) == kind()


@pytest.mark.parametrize(
    ("value", "wire"),
    [
        (PodSet(template={}), {"name": "main", "template": {}, "count": 1}),
        (PodSetAssignment(count=0), {"name": "main", "count": 0}),
        (WorkloadSpec(), {}),
        (WorkloadSpec(priority=0, active=False), {"priority": 0, "active": False}),
        (ClusterQueueStatus(pending_workloads=0), {"pendingWorkloads": 0}),
        (ResourceUsage("cpu", total=0), {"name": "cpu", "total": 0}),
        (
            AdmissionCheckState("budget", "Pending", datetime(2026, 1, 1, tzinfo=UTC)),
            {"name": "budget", "state": "Pending", "lastTransitionTime": "2026-01-01T00:00:00Z", "message": ""},
        ),
    ],
)
def test_keys_required_fields_and_zeros_are_encoded(value, wire):
    assert msgspec.to_builtins(value) == wire


def test_decoding_leaves_limits_to_the_api_server():
    assert msgspec.convert({"spec": {"podSets": [{"count": -1}]}}, Workload).spec.pod_sets[0].count == -1


def test_a_null_in_a_pod_template_is_an_absent_field():
    term = {"matchExpressions": [{"key": "gpu", "operator": "Exists", "values": None}]}
    template = PodTemplate.of(
        {
            "metadata": {"creationTimestamp": None, "labels": None},
            "spec": {
                "containers": None,
                "initContainers": [{"resources": {"requests": {"cpu": 0.5}, "limits": None}}],
                "affinity": {
                    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
                },
            },
        }
    )
    assert (template.metadata.labels, template.spec.containers) == ({}, ())
    assert template.spec.init_containers[0].resources.requests == {"cpu": 0.5}


def test_a_limit_range_may_have_null_for_limits():
    assert msgspec.convert({"spec": {"limits": None}}, LimitRange).spec.limits == ()
    limit_range = msgspec.convert({"spec": {"limits": [{"type": "Pod", "max": {"cpu": "2"}}]}}, LimitRange)
    assert limit_range.spec.limits[0].max == {"cpu": "2"}
