"""What a Workload keeps of an eviction once it runs again."""

import msgspec
import pytest

from pykueue.api import keys
from pykueue.api.workload import Workload
from pykueue.queueing.messages import last_eviction, read_preemption
from tests.faults.calm import CalmCluster
from tests.faults.loop import EPOCH


@pytest.fixture
def cluster():
    cluster = CalmCluster()
    cluster.queue("main", 1, preemption={"withinClusterQueue": "LowerPriority"})
    cluster.start()
    yield cluster
    cluster.close()


def workload_of(cluster, job):
    (name,) = (key for key in cluster.server.objects["workloads"] if f"/job-{job}-" in key)
    return name


def test_a_job_that_timed_out_gets_its_whole_time_again_at_each_activation(cluster):
    cluster.job("slow", "main", labels={keys.MAX_EXEC_TIME_SECONDS: "60"})
    cluster.settle(70)
    name = workload_of(cluster, "slow")
    for _ in range(2):
        assert cluster.get("workloads", name)["spec"]["active"] is False
        cluster.patch("workloads", name, {"spec": {"active": True}})
        cluster.settle(55)
        assert not cluster.get("jobs", "slow")["spec"]["suspend"]
        cluster.settle(15)


def test_the_last_preemption_keeps_its_time_and_its_preemptor(cluster):
    cluster.job("victim", "main")
    for name in ("first", "second"):
        cluster.settle(100)
        began = EPOCH + cluster.loop.now
        cluster.workload(name, "main", priority=10)
        cluster.settle(20)
        cluster.delete("workloads", name)
        cluster.settle()
        last = last_eviction(msgspec.convert(cluster.get("workloads", workload_of(cluster, "victim")), Workload))
        assert not cluster.get("jobs", "victim")["spec"]["suspend"]
        assert (last.reason, read_preemption(last.message).name) == ("Preempted", f"workload/{name}")
        assert abs(last.time.timestamp() - began) < 3
