"""What the webhooks keep a job's author from choosing or undoing."""

import pytest

from pykueue.api import keys
from pykueue.api.access import Caller
from pykueue.api.config.settings import Configuration, Integrations
from pykueue.api.resources import JOB, POD
from pykueue.controller.caches import Caches
from pykueue.controller.delegated_auth import DelegatedAuth
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.review import Review
from pykueue.controller.webhooks.server import reviewers
from pykueue.install.webhooks import path_of
from pykueue.jobs import JobError
from pykueue.jobs.kinds.ray import RAY_CLUSTER
from pykueue.jobs.registry import enabled_kinds
from tests.faults.calm import NAMESPACE, template
from tests.faults.fields import merged

KINDS = ("batch/job", "pod", "jobset.x-k8s.io/jobset", "ray.io/raycluster", "ray.io/rayjob")
CONFIGURATION = Configuration(integrations=Integrations(KINDS))
USER, OPERATOR = Caller("user"), Caller("operator")
QUEUED = {"labels": {keys.QUEUE_NAME: "q"}}
MARKS = {"labels": {keys.PODSET: "main"}, "annotations": {keys.WORKLOAD: "w"}}
OWNERS = {
    "jobs": ("batch/v1", "Job"),
    "jobsets": ("jobset.x-k8s.io/v1alpha2", "JobSet"),
    "rayjobs": ("ray.io/v1", "RayJob"),
}


class Hooks:
    def __init__(self, calm):
        self.calm, caches = calm, Caches(calm.client, enabled_kinds(CONFIGURATION.integrations))
        calm.queue("q", 4)
        calm.spawn(caches.run())
        self._reviewers = reviewers(caches, Ownership(calm.client, caches, CONFIGURATION))

    def write(self, new, old=None, *, author=USER, resource=JOB):
        """The object as it would be stored, or the text of the refusal."""
        self.calm.settle()
        for verb in ("mutate", "validate")[: 2 if old else 1]:
            answer = self.calm.run(self._reviewers[path_of(verb, resource)](Review(NAMESPACE, new, old, author)))
            if answer.violations:
                return "; ".join(map(str, answer.violations))
            new = answer.changed or new
        return new

    def edit(self, old, patch, **options):
        return self.write(merged(old, patch), old, **options)

    def owner(self, plural, metadata=QUEUED, **spec):
        uid = self.calm.create(plural, "parent", metadata=metadata, spec=spec)["metadata"]["uid"]
        version, kind = OWNERS[plural]
        return {
            "ownerReferences": [{"apiVersion": version, "kind": kind, "name": "parent", "uid": uid, "controller": True}]
        }


@pytest.fixture
def hooks(calm, monkeypatch):
    async def allows(_, caller, access):
        return caller == OPERATOR and access.subresource == "status"

    monkeypatch.setattr(DelegatedAuth, "allows", allows)
    return Hooks(calm)


def job(metadata=QUEUED, *, suspend=False, pod=None):
    spec = {"suspend": suspend, "parallelism": 1, "template": merged(template(1), pod or {})}
    return {"metadata": {"name": "j", "namespace": NAMESPACE, "uid": "j", **metadata}, "spec": spec}


def queued_in(stored):
    return stored["spec"]["suspend"] and stored["metadata"]["labels"][keys.QUEUE_NAME]


@pytest.mark.parametrize("annotations", [{}, {keys.STOPPING: "true"}], ids=["waiting", "half stopped"])
def test_only_the_controller_resumes_a_queued_job(hooks, annotations):
    old = job(QUEUED | {"annotations": annotations}, suspend=True)
    assert queued_in(hooks.edit(old, {"spec": {"suspend": False}})) == "q"


def test_an_edit_that_resumes_a_job_is_judged_as_it_was_made(hooks):
    patch = {"metadata": {"labels": {keys.MAX_EXEC_TIME_SECONDS: "600"}}, "spec": {"suspend": False}}
    assert keys.MAX_EXEC_TIME_SECONDS in hooks.edit(job(suspend=True), patch).partition(":")[0]


def test_other_jobs_keep_their_suspend_field(hooks):
    assert not hooks.edit(job({}, suspend=True), {"spec": {"suspend": False}})["spec"]["suspend"]
    assert not hooks.edit(job(), {"metadata": {"labels": {"a": "b"}}})["spec"]["suspend"]


def test_an_elastic_job_gets_its_gate_back(hooks):
    old = hooks.write(job(QUEUED | {"annotations": {keys.ELASTIC_JOB: "true"}}))
    assert hooks.edit(old, {"spec": {"suspend": False, "template": {"spec": {"schedulingGates": None}}}}) == old


def test_a_running_job_gets_back_the_keys_by_which_its_pods_are_found(hooks):
    old = {"metadata": job()["metadata"], "spec": {"headGroupSpec": {"template": template(1) | {"metadata": MARKS}}}}
    patch = {"spec": {"headGroupSpec": {"template": {"metadata": None}}}}
    assert hooks.edit(old, patch, resource=RAY_CLUSTER.resource) == old


def test_the_time_of_submission_cannot_be_chosen(hooks):
    early = {"annotations": {keys.SUBMITTED_AT: "2001-01-01T00:00:00+00:00"}}
    stored = hooks.write(job(QUEUED | early))
    assert stored["metadata"]["annotations"] == {keys.SUBMITTER: "user"}
    assert hooks.edit(stored, {"metadata": early}) == stored


def test_a_pod_cannot_choose_its_role(hooks):
    metadata = job()["metadata"] | {"annotations": {keys.ROLE_HASH: "copied"}}
    pods = [hooks.write({"metadata": metadata, **template(cpu)}, resource=POD) for cpu in (1, 10)]
    assert len({"copied", *(pod["metadata"]["annotations"][keys.ROLE_HASH] for pod in pods)}) == 3


def test_a_job_whose_owner_does_not_exist_is_refused(hooks):
    owned = hooks.owner("jobs")
    hooks.calm.delete("jobs", "parent")
    with pytest.raises(JobError, match="its owner Job parent does not exist"):
        hooks.write(job(QUEUED | owned))


@pytest.mark.parametrize(
    ("spec", "kept"),
    [({"nodeSelector": {"pool": "a"}}, True), (template(2)["spec"], False), ({"priorityClassName": "high"}, False)],
    ids=["with its flavor's selector", "larger", "of another class"],
)
def test_a_copy_of_a_groups_pod_keeps_its_role_if_that_pays_for_it(hooks, spec, kept):
    hooks.calm.workload("g", "q")
    notes = {keys.POD_GROUP_NAME: "g", keys.POD_GROUP_TOTAL_COUNT: "1", keys.ROLE_HASH: "main"}
    pod = {"metadata": job()["metadata"] | {"annotations": notes}, "spec": template(1)["spec"] | spec}
    assert (hooks.write(pod, resource=POD)["metadata"]["annotations"][keys.ROLE_HASH] == "main") == kept


def test_the_child_of_a_job_is_queued_with_it_whoever_makes_it(hooks):
    assert queued_in(hooks.write(job(hooks.owner("jobs")), author=OPERATOR)) == "q"


def test_the_submitter_of_a_rayjob_that_has_no_workload_is_queued(hooks):
    owner = hooks.owner("rayjobs", clusterSelector={"ray.io/cluster": "c"})
    assert queued_in(hooks.write(job(owner), author=OPERATOR)) == "q"


def test_only_an_operator_makes_or_enlarges_a_child_that_runs_on_its_owners_quota(hooks):
    child = job(hooks.owner("jobsets"), pod={"metadata": MARKS})
    assert hooks.write(child, author=OPERATOR) == child
    assert "only an operator may" in hooks.write(child)
    assert "only an operator may" in hooks.write(child, job({}))
    assert "cannot grow" in hooks.edit(child, {"spec": {"parallelism": 9}})
    assert "must keep its" in hooks.edit(child, {"spec": {"template": {"metadata": None}}})
    stopped = merged(child, {"spec": {"suspend": True}})
    assert "cannot be resumed" in hooks.write(child, stopped)
    assert hooks.write(child, stopped, author=OPERATOR) == child
    assert hooks.edit(child, {"metadata": {"labels": {"a": "b"}}})["metadata"]["labels"] == {"a": "b"}


def test_a_child_that_loses_its_owner_is_queued_itself(hooks):
    assert queued_in(hooks.edit(job(hooks.owner("jobsets")), {"metadata": {"ownerReferences": None}})) == "q"


def test_an_unqueued_owner_is_no_way_past_the_default_queue(hooks):
    hooks.calm.create("localqueues", "default", spec={"clusterQueue": "q"})
    child = job(hooks.owner("jobsets", {}))
    assert queued_in(hooks.write(child)) == "default"
    stored = hooks.write(child, author=OPERATOR)
    assert (stored["spec"], stored["metadata"].get("labels")) == (child["spec"], None)


def of_class(name):
    return job({"labels": QUEUED["labels"] | {keys.PRIORITY_CLASS: name}})


def with_pods(**spec):
    return job(pod={"spec": spec})


@pytest.mark.parametrize(
    ("policy", "new", "refusal"),
    [
        ({}, of_class("any"), ""),
        ({}, with_pods(priorityClassName="system-node-critical"), "is for the cluster's own pods"),
        ({"priorityClasses": ["system-node-critical"]}, with_pods(priorityClassName="system-node-critical"), ""),
        ({"priorityClasses": ["low"]}, of_class("high"), "not allowed in LocalQueue q; name one of low"),
        ({"priorityClasses": ["low"]}, with_pods(priorityClassName="high"), "not allowed in LocalQueue q"),
        ({"priorityClasses": []}, of_class("default"), ""),
        ({"priorityClasses": []}, with_pods(priorityClassName="usual"), ""),
        ({}, with_pods(terminationGracePeriodSeconds=10**6), ""),
        ({"timeLimit": {"maxSeconds": 9}}, with_pods(terminationGracePeriodSeconds=10**6), "allows 3600"),
        ({"timeLimit": {"maxGraceSeconds": 60}}, with_pods(terminationGracePeriodSeconds=61), "allows 60"),
    ],
)
def test_what_a_queue_allows(hooks, policy, new, refusal):
    hooks.calm.create("priorityclasses", "usual", namespace=None, value=1, globalDefault=True)
    hooks.calm.create("localqueuepolicies", "q", spec=policy)
    answer = hooks.write(new)
    assert refusal in answer if refusal else queued_in(answer) == "q"


def test_a_later_edit_is_held_to_the_policy_but_an_earlier_choice_stands(hooks):
    hooks.calm.create("localqueuepolicies", "q", spec={"priorityClasses": ["low"]})
    assert "not allowed" in hooks.write(of_class("high"), of_class("low"))
    assert hooks.edit(of_class("high"), {"metadata": {"labels": {"a": "b"}}})["metadata"]["labels"]["a"] == "b"


def test_a_job_that_was_taken_before_a_policy_can_still_replace_its_pods(hooks):
    def pod(metadata):
        body = template(1)["spec"] | {"priorityClassName": "system-cluster-critical"}
        return hooks.write({"metadata": job()["metadata"] | metadata, "spec": body}, resource=POD)

    assert "is for the cluster's own pods" in pod({})
    assert "schedulingGates" not in pod(hooks.owner("jobs"))["spec"]
    assert pod({"annotations": {keys.POD_SUSPENDING_PARENT: "statefulset"}})["spec"]["schedulingGates"]


def test_a_running_job_stays_on_its_flavor_when_its_manifest_is_applied_again(hooks):
    def cluster(pod, **spec):
        body = {"metadata": {"name": "c", "namespace": NAMESPACE, **QUEUED}}
        return body | {"spec": {"headGroupSpec": {"template": merged(template(1), pod)}, "suspend": False, **spec}}

    placed = {
        "nodeSelector": {"pool": "a"},
        "tolerations": [{"key": "a"}],
        "schedulingGates": [{"name": keys.TOPOLOGY}],
    }
    running = cluster({"metadata": MARKS, "spec": placed})
    assert hooks.write(cluster({}), running, resource=RAY_CLUSTER.resource) == running
    moved = cluster({"spec": {"nodeSelector": {"pool": "b"}}})
    assert "cannot change while the job runs" in hooks.write(moved, running, resource=RAY_CLUSTER.resource)
