import pytest

from pykueue.deploy.rbac import rights, roles
from pykueue.deploy.templating import render
from pykueue.deploy.values import values_of

USER, ADMIN = "rbac.kueue.x-k8s.io/batch-user", "rbac.kueue.x-k8s.io/batch-admin"
VIEW, OWNER = "rbac.authorization.k8s.io/aggregate-to-view", "rbac.authorization.k8s.io/aggregate-to-admin"


def granted(objects, **values):
    found = render(objects, values_of(values, "values").dot("kueue-system"))
    rules = [rule for obj in found if obj["kind"] == "ClusterRole" for rule in obj.get("rules", ())]
    return {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule.get("resources", ())}


def granted_to(label):
    return granted([role for role in roles() if label in role["metadata"]["labels"]])


@pytest.mark.parametrize(
    ("verb", "resource", "labels"),
    [
        ("create", "jobs", {ADMIN, USER}),
        ("list", "rayjobs", {ADMIN, USER, OWNER, VIEW}),
        ("list", "workloads", {ADMIN, USER, OWNER, VIEW}),
        ("patch", "workloads", {ADMIN}),
        ("get", "pods/log", {ADMIN, USER}),
        ("get", "pods/attach", {ADMIN, USER}),
        ("create", "pods/exec", {ADMIN, USER}),
        ("get", "pods/portforward", {ADMIN, USER}),
        ("list", "pods", {ADMIN, USER}),
        ("patch", "pods", set()),
        ("patch", "workloads/status", set()),
        ("list", "usagerecords", {ADMIN}),
        ("patch", "usagerecords", set()),
        ("delete", "usagerecords", set()),
        ("create", "localqueues", {ADMIN}),
        ("list", "clusterqueues", {ADMIN, OWNER}),
        ("list", "localqueuepolicies", {ADMIN, USER, OWNER, VIEW}),
        ("delete", "localqueuepolicies", {ADMIN}),
        ("get", "localqueues/pendingworkloads", {ADMIN, USER, OWNER, VIEW}),
        ("get", "clusterqueues/pendingworkloads", {ADMIN, OWNER}),
        ("get", "jobs/explanation", {ADMIN, USER, OWNER, VIEW}),
    ],
)
def test_who_may(verb, resource, labels):
    assert {label for label in (ADMIN, USER, OWNER, VIEW) if (verb, resource) in granted_to(label)} == labels


def test_the_controller_changes_only_enabled_kinds():
    changes = {("patch", "jobs"), ("patch", "rayjobs"), ("update", "pods/finalizers")}
    assert changes & granted(rights()) == {("patch", "jobs")}
    config = {"integrations": {"frameworks": ["ray.io/rayjob", "deployment"]}}
    assert changes & granted(rights(), config=config) == {("patch", "rayjobs"), ("update", "pods/finalizers")}


def test_the_controller_has_no_wildcard_and_no_secret_beyond_its_namespace():
    assert not {word for pair in granted(rights()) for word in pair} & {
        "*",
        "secrets",
        "bind",
        "escalate",
        "impersonate",
    }
