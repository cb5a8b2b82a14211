import msgspec
import pytest

from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Workload, WorkloadSpec
from pykueue.client import resubmitting
from tests.jobs.kinds import samples


@pytest.mark.parametrize("kind", sorted(samples.SPECS.keys() - {"Simulation"}))
def test_a_repeat_of_any_kind_has_nothing_of_the_first_admission(kind):
    waiting = samples.created(kind, samples.job(kind))
    workload = Workload(ObjectMeta(), WorkloadSpec(waiting.pod_sets()))
    running = samples.started(kind, waiting).object
    repeat = resubmitting._as_new(resubmitting._unstarted(samples.kind_of(kind).resource, running, [workload]))
    assert b'"pool"' in msgspec.json.encode(running.body)
    assert b'"pool"' not in msgspec.json.encode(repeat)
    assert (repeat["metadata"]["generateName"], "uid" in repeat["metadata"]) == ("a-", False)
