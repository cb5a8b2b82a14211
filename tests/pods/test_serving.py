import pytest

from pykueue.api import keys
from pykueue.api.meta import Untyped
from pykueue.jobs import rules
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.pods import KINDS, with_implied
from pykueue.jobs.pods.leader_worker_set import LeaderWorkerSet
from pykueue.jobs.pods.pod import PLAIN_POD, SERVED_POD
from pykueue.jobs.pods.serving import DEPLOYMENT
from pykueue.jobs.pods.stateful_set import STATEFUL_SET, StatefulSet
from tests.jobs.builders import QUEUED, metadata, pod, pod_spec, view

LWS = "leaderworkerset.sigs.k8s.io/"


def stateful_set(replicas=2, *, cpu="1", side="requests", labels=QUEUED, parent="statefulset", status=None):
    pods = {"containers": [{"name": "main", "resources": {side: {"cpu": cpu}}}]}
    template = {"metadata": {"annotations": {keys.POD_SUSPENDING_PARENT: parent}}, "spec": pods}
    spec = {"replicas": replicas, "template": template}
    return view(StatefulSet, {"metadata": metadata(labels=labels), "spec": spec, "status": status})


def leader_worker_set(*, leader=True, status=None, **spec):
    def related(resource, key):
        return Untyped.of({"metadata": {"labels": {f"{LWS}name": "demo"}}}) if key == "ns/ours" else None

    roles = ["workerTemplate", *["leaderTemplate"] * leader]
    spec["leaderWorkerTemplate"] = {"size": 3} | {role: {"spec": pod_spec()} for role in roles}
    return view(LeaderWorkerSet, {"metadata": metadata(), "spec": spec, "status": status}, related)


def test_a_serving_kind_switches_on_its_own_pods_only():
    assert with_implied([BATCH_JOB]) == [BATCH_JOB]
    assert with_implied([DEPLOYMENT]) == [DEPLOYMENT, SERVED_POD]
    assert [kind for kind in with_implied(KINDS) if kind.bare_pods] == [PLAIN_POD]
    annotations = ({}, {keys.POD_SUSPENDING_PARENT: "deployment"})
    assert [view(SERVED_POD.view, pod(annotations=each).body).exempt for each in annotations] == [True, False]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ({}, {"replicas": 0}, None),
        ({"replicas": 0}, {"replicas": 5}, None),
        ({"replicas": 0, "status": {"replicas": 1}}, {}, "spec.replicas"),
        ({}, {"replicas": 3}, "spec.replicas"),
        ({"parent": "other"}, {"parent": "other", "replicas": 3}, None),
        ({}, {"cpu": "2"}, "spec.template.spec.containers"),
        ({}, {"cpu": "1000m"}, None),
        ({}, {"cpu": "500m"}, None),
        ({}, {"replicas": 1}, None),
        ({"side": "limits"}, {"side": "limits", "cpu": "2"}, "spec.template.spec.containers"),
        ({"side": "limits"}, {}, None),
        ({}, {"labels": {}}, keys.QUEUE_NAME),
        ({}, {"labels": {keys.QUEUE_NAME: "other"}}, None),
        ({}, {"labels": {keys.QUEUE_NAME: "other"}, "status": {"readyReplicas": 1}}, keys.QUEUE_NAME),
    ],
)
def test_edits_of_a_stateful_set(old, new, named):
    found = rules.violations(stateful_set(**new), stateful_set(**old), has_default_queue=False, kind=STATEFUL_SET)
    assert [named in str(each) for each in found] == ([True] if named else [])


@pytest.mark.parametrize(
    ("leader", "owner", "annotations", "place"),
    [
        (True, "ours", {}, (4, "leader")),
        (True, "ours", {f"{LWS}leader-name": "demo-4"}, (4, "worker")),
        (False, "ours", {}, (4, "main")),
        (True, "another", {}, None),
    ],
)
def test_the_place_of_a_leader_worker_sets_pod(leader, owner, annotations, place):
    owners = [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": owner, "uid": "1", "controller": True}]
    member = pod(labels={f"{LWS}group-index": "4"}, annotations=annotations, ownerReferences=owners)
    assert leader_worker_set(leader=leader).group_and_role(member) == place


@pytest.mark.parametrize(("surge", "updated", "groups"), [(0, 0, 2), (1, 0, 3), ("50%", 1, 3), (1, 2, 2)])
def test_a_surge_has_workloads_while_it_lasts(surge, updated, groups):
    strategy = {"rollingUpdateConfiguration": {"maxSurge": surge}}
    parent = leader_worker_set(replicas=2, rolloutStrategy=strategy, status={"replicas": 3, "updatedReplicas": updated})
    assert parent.groups == groups
