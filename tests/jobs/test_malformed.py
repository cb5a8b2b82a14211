"""Kubernetes' own kinds, with malformed data. `kinds/test_every_kind.py` does the same for the described ones."""

import random

import pytest

from pykueue.api import keys
from pykueue.jobs import JobError, compose, rules
from pykueue.jobs.batch import BATCH_JOB, BatchJob
from pykueue.jobs.pods import KINDS
from tests.jobs.builders import job, metadata, pod_spec, view
from tests.jobs.malformed import mutated

STATUS = {"active": 1, "succeeded": 1, "replicas": 2, "conditions": [{"type": "Complete", "status": "False"}]}


def body_of(kind):
    spec = pod_spec(tolerations=[{"key": "a"}], schedulingGates=[{"name": "a"}], priorityClassName="low")
    template = {"metadata": {"annotations": {keys.POD_SUSPENDING_PARENT: kind.name}}, "spec": spec}
    sizes = {"parallelism": 2, "completions": 4, "replicas": 2, "suspend": True}
    parent = sizes | {"template": template, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template}}
    return {"metadata": metadata(), "spec": spec if kind.bare_pods else parent, "status": STATUS}


def read_all(kind, body):
    new, old = view(kind.view, body), view(kind.view, body_of(kind))
    rules.violations(new, old, has_default_queue=False, kind=kind)
    _ = new.exempt, new.suspended, new.active, new.pods_ready, new.outcome, new.on_hold, new.reclaimable_pods()
    new.suspend(new.draft())
    new.templates_in(new.draft())
    new.stop(old.pod_sets())
    assert isinstance(compose.pod_priority_class(new, new.pod_sets()), str)


@pytest.mark.parametrize("kind", [BATCH_JOB, *KINDS], ids=lambda kind: kind.resource.kind)
def test_only_job_errors_are_raised(kind):
    rng, paths = random.Random(kind.name), []
    for _ in range(500):
        try:
            read_all(kind, mutated(rng, body_of(kind)))
        except JobError as error:
            paths.append(error.violation.path)
    assert 30 < len(paths) < 470
    assert all(path.startswith(("spec", "status")) for path in paths)


def test_a_bug_in_an_adapter_is_not_blamed_on_the_job():
    class Faulty(BatchJob):
        def pod_sets(self):
            return self.misspelled

    with pytest.raises(AttributeError):
        rules.violations(view(Faulty, job().body), None, has_default_queue=False)
