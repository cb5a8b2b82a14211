"""What the doctor makes of a survey."""

import base64
import dataclasses
import gzip
import json
import re
from datetime import UTC, datetime

import pytest
import yaml

from pykueue.api.crds import KINDS, custom_resource_definitions
from pykueue.api.meta import ObjectMeta, OwnerReference
from pykueue.deploy.support import policy
from pykueue.install.webhooks import NAMES
from pykueue.jobs.definitions import Inactive
from pykueue.scheduler import NodeInfo
from pykueue.upgrade.doctor.checks import diagnose
from pykueue.upgrade.doctor.findings import check_settings
from pykueue.upgrade.doctor.survey import Survey, deletes_crds

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ACTIVE = "status: {conditions: [{type: Active, status: 'True'}]}"


def load(fields):
    return yaml.safe_load(f"{{{fields}}}")


def named(kind, name, fields="", metadata=""):
    return load(f"kind: {kind}, metadata: {{name: {name}, {metadata}}}, {fields}")


def objects(kind, *each):
    return {"objects": {kind: list(each)}}


def settings(fields, *arguments):
    document = load(f"apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, {fields}")
    return {"settings": check_settings(document, "config", arguments)}


def crds(*versions, stored=("v1beta2",)):
    served = [{"name": name, "served": True} for name in versions]
    ours = custom_resource_definitions()[: len(KINDS)]
    return [crd | {"spec": crd["spec"] | {"versions": served}, "status": {"storedVersions": stored}} for crd in ours]


def deployment(owner, ready=2):
    fields = f"spec: {{replicas: 2}}, status: {{readyReplicas: {ready}}}"
    return named("Deployment", "d", fields, f"namespace: ns, labels: {{app.kubernetes.io/name: {owner}}}")


def lease(renewed):
    return named("Lease", "l", f"spec: {{holderIdentity: a, leaseDurationSeconds: 15, renewTime: '{renewed}'}}")


OURS = Survey(
    policy().releases[0].kubernetes[0],
    crds("v1", "v1beta2"),
    deployments=[deployment("pykueue")],
    hooks=[named(resource.kind, name, "webhooks: [{}]") for resource, name in NAMES.items()],
    lease=lease("2026-01-01T00:00:00.000000Z"),
    writes={"v1beta2": ""},
    **settings(""),
    **objects("ClusterQueue", named("ClusterQueue", "a", ACTIVE)),
)
KUEUES = dataclasses.replace(OURS, crds=crds("v1beta1", "v1beta2"), deployments=[deployment("kueue")])


def said(survey, changes):
    """What the changes add, but for what is in order."""
    before = diagnose(survey, NOW)
    after = diagnose(dataclasses.replace(survey, **changes), NOW)
    return [f"{each.level}: {each.message}" for each in after if each not in before and each.level != "ok"]


def test_a_sound_cluster_gets_no_complaint():
    assert (OURS.is_kueues, {each.level for each in diagnose(OURS, NOW)}) == (False, {"ok"})
    assert (KUEUES.is_kueues, {each.level for each in diagnose(KUEUES, NOW)}) == (True, {"ok", "note"})


@pytest.mark.parametrize(
    ("volume", "has_database", "expected"),
    [
        ("emptyDir", False, "only the last few thousand"),
        ("persistentVolumeClaim", False, "250,000"),
        ("emptyDir", True, ""),
    ],
)
def test_a_history_that_does_not_keep_all_is_noted(volume, has_database, expected):
    ours = deployment("pykueue")
    ours["spec"]["template"] = {"spec": {"volumes": [{"name": "history", volume: {}}]}}
    notes = said(OURS, {"deployments": [ours], "has_database": has_database})
    assert [expected in each for each in notes] == [True] * bool(expected)


def test_quota_beyond_the_nodes_is_a_warning():
    group = "{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, nominalQuota: 9}]}]}"
    queue = named("ClusterQueue", "a", f"spec: {{resourceGroups: [{group}]}}")
    found = {"ClusterQueue": [queue], "ResourceFlavor": [named("ResourceFlavor", "f")]}
    warning = "warning: Flavor f has quota for 9 cpu, but its ready nodes have 8, so admitted jobs may find no node."
    assert warning in said(OURS, {"objects": found, "nodes": [NodeInfo("n", {}, {"cpu": 8000})]})


def test_what_runs_outside_any_queue_is_listed_by_its_owner():
    def pod(name, kind=""):
        owners = (OwnerReference("apps/v1", kind, "o", "u", controller=True),) if kind else ()
        return ObjectMeta(name, "team", owner_references=owners)

    pods = [pod("lone"), pod("a", "ReplicaSet"), pod("b", "ReplicaSet"), pod("agent", "DaemonSet")]
    assert said(OURS, {"unqueued": pods}) == [
        "warning: Namespace team has a LocalQueue, but these run outside any queue: ReplicaSet o (2 pods), Pod lone."
    ]


OWNED = "ownerReferences: [{apiVersion: example.com/v1, kind: Sim, name: s, uid: u, controller: true}]"
RENAMED_HOOKS = named(
    "Hooks", "x-kueue-mutating-webhook-configuration", "webhooks: [{rules: [{apiGroups: [kueue.x-k8s.io]}]}]"
)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"kubernetes": "v1.20.3"}, ["warning: .*not tested on Kubernetes 1.20"]),
        (settings("featureGates: {PartialAdmission: true}"), []),
        (
            settings("featureGates: {SchedulerLibraryIntegration: true}, waitForPodsReady: {timout: 1m}"),
            [
                "problem: .*SchedulerLibraryIntegration.*cannot switch this on",
                "problem: config: waitForPodsReady.timout",
            ],
        ),
        (
            settings("", "--feature-gates", "MultiKuee=false,PartialAdmission=true"),
            ["problem: .*did you mean MultiKueue", "warning: .*PartialAdmission by --feature-gates"],
        ),
        (settings("pprofBindAddress: ':6060'"), ["warning: pprofBindAddress: has no effect"]),
        (settings("", "--feature-gates=MultiKueue=no"), ["problem: --feature-gates: .*write Name=true"]),
        (settings("integrations: {frameworks: [example.com/sim]}"), ["problem: config: integrations.frameworks"]),
        ({"settings": None}, ["warning: Kueue's Configuration was not found"]),
        (objects("Workload", named("Workload", "w", "", OWNED)), ["warning: .*Workload w, .* the Sim"]),
        (
            objects("Workload", named("Workload", "w", "", OWNED))
            | settings("integrations: {frameworks: [batch/job], externalFrameworks: [Sim.v1.example.com]}"),
            [],
        ),
        (
            objects("Workload", *(named("Workload", f"w{n}", "spec: {preemptionGates: [{}]}") for n in range(5))),
            [],
        ),
        (
            {"crds": crds("v1beta1", stored=["v1beta1"])},
            ["warning: .*stored as v1beta1", "warning: .*could not go back"],
        ),
        ({"crds": crds("v1beta2", stored=["v1alpha1", "v1beta2"])}, ["problem: .*stored as v1alpha1"]),
        ({"helm_releases": [("ns", "kueue")]}, ["warning: Uninstalling the Helm release ns/kueue would delete"]),
        ({"hooks": [RENAMED_HOOKS]}, ["warning: .*under another name"]),
    ],
)
def test_what_would_not_carry_over(changes, expected):
    found = said(KUEUES, changes)
    assert len(found) == len(expected) and all(map(re.match, expected, found)), found


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"crds": []}, "problem: Neither pykueue nor Kueue"),
        ({"crds": OURS.crds[1:]}, "problem: These CRDs are missing: AdmissionCheck"),
        ({"deployments": [deployment("pykueue", 1)]}, "warning: 1 of 2 replicas"),
        ({"deployments": [deployment("pykueue", 0)]}, "problem: 0 of 2 replicas"),
        ({"lease": lease("2025-12-31T23:50:00.000000Z")}, "problem: Nobody holds Lease"),
        ({"hooks": OURS.hooks[:1]}, "problem: ValidatingWebhookConfiguration .* is missing or empty"),
        ({"writes": {"v1beta2": "", "v1beta1": "no answer"}}, "problem: A dry run at v1beta1 failed: no answer"),
        ({"api_services": [named("APIService", "s")]}, "problem: APIService s is unavailable"),
        (objects("LocalQueue", named("LocalQueue", "q")), "warning: Not active: LocalQueue q"),
        (
            objects("Cohort", named("Cohort", "c", "", "managedFields: [{apiVersion: kueue.x-k8s.io/v1beta1}]")),
            "problem: Server-side apply fails on Cohort c",
        ),
        ({"inactive_kinds": [Inactive("X is inactive", True)]}, "problem: X is inactive. Its jobs wait"),
        ({"unchecked": [("the Lease", "forbidden")]}, "warning: Could not read the Lease: forbidden"),
    ],
)
def test_what_is_wrong_with_an_installation(changes, expected):
    (found,) = said(OURS, changes)
    assert re.match(expected, found)


def record(release, revision, manifest):
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps({"manifest": manifest}).encode())))
    return {"metadata": {"labels": {"name": release, "version": str(revision)}}, "data": {"release": packed}}


def test_helm_deletes_the_crds_of_its_latest_revision_that_are_not_marked_there():
    crd = "---\nkind: CustomResourceDefinition\nmetadata:\n  name: workloads.kueue.x-k8s.io\n"
    kept = f'{crd}  annotations:\n    "helm.sh/resource-policy": keep\n'
    assert deletes_crds([record("kueue", 9, kept), record("kueue", 10, kept + crd)], "kueue")
    assert not deletes_crds([record("kueue", 9, crd), record("kueue", 10, kept)], "kueue")
    assert not deletes_crds([record("other", 1, crd)], "kueue")
    assert deletes_crds([record("kueue", 1, kept) | {"data": {"release": "AAAA"}}], "kueue")
