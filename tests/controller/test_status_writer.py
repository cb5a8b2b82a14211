"""Which requests carry a Workload's status, on the in-memory server with its field ownership."""

import pytest
from msgspec.structs import replace

from pykueue.api.conditions import Condition
from pykueue.api.workload import Admission, PodSetAssignment, ReclaimablePods
from pykueue.controller.workloads import write_status
from pykueue.kube import Conflict
from tests.jobs.builders import NOON

ADMISSION = Admission("a", (PodSetAssignment("main", count=1),))
RESERVED = Condition("QuotaReserved", "True", "QuotaReserved", "", NOON)
FOREIGN = {"type": "Audited", "status": "True", "reason": "Yes", "message": "", "lastTransitionTime": NOON.isoformat()}


@pytest.fixture
def write(calm, monkeypatch):
    """Writes the status with these fields changed, checks the result, and returns the kind of each request."""

    async def note(request):
        sent.append(request.params["fieldManager"] if "apply" in request.content_type else "merge")
        return await send(request)

    def write(**fields):
        calm.settle()
        sent.clear()
        seen = calm.caches.workloads.get("team/w")
        with monkeypatch.context() as patch:
            patch.setattr(calm.network, "send", note)
            written = calm.run(write_status(calm.caches.workloads, seen, replace(seen.status, **fields)))
        wanted = replace(seen.status, **fields)
        assert set(written.status.conditions) == set(wanted.conditions)
        assert replace(written.status, conditions=()) == replace(wanted, conditions=())
        return sent

    sent, send = [], calm.network.send
    calm.workload("w", "a")
    calm.watch()
    return write


def test_an_admission_is_set_and_cleared_by_one_apply_as_kueue(write):
    assert write(admission=ADMISSION, conditions=(RESERVED,)) == ["kueue-admission"]
    assert write(admission=None) == ["kueue-admission"]


def test_an_unchanged_or_reordered_status_is_not_written(calm, write):
    write(conditions=(RESERVED, replace(RESERVED, type="Admitted")))
    seen, version = calm.caches.workloads.get("team/w"), calm.server.version
    calm.run(write_status(calm.caches.workloads, seen, replace(seen.status, conditions=seen.status.conditions[::-1])))
    assert (write(), calm.server.version) == ([], version)


def test_reclaimable_pods_go_by_merge_patch(write):
    assert write(reclaimable_pods=(ReclaimablePods("main", 1),)) == ["merge"]


def test_a_field_that_another_manager_owns_is_removed_by_merge_patch(calm, write):
    calm.patch("workloads", "w", {"status": {"clusterName": "worker"}}, "status")
    assert write(cluster_name="") == ["kueue-admission", "merge"]


def test_another_manager_s_condition_is_kept(calm, write):
    calm.patch("workloads", "w", {"status": {"conditions": [FOREIGN]}}, "status")
    calm.settle()
    assert write(conditions=(*calm.caches.workloads.get("team/w").status.conditions, RESERVED)) == ["kueue-admission"]


def test_a_status_decided_on_an_old_version_is_refused(calm, write):
    seen = calm.caches.workloads.get("team/w")
    calm.patch("workloads", "w", {"spec": {"active": False}})
    with pytest.raises(Conflict):
        calm.run(write_status(calm.caches.workloads, seen, replace(seen.status, admission=ADMISSION)))
    assert not calm.admitted()
