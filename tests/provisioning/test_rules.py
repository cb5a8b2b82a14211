import hashlib
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from pykueue.api.autoscaling import ProvisioningRequestStatus
from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig, ProvisioningRequestConfigSpec, RetryStrategy
from pykueue.api.conditions import Condition
from pykueue.api.core import RuntimeClass
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.queueing import provisioning
from pykueue.queueing.checks import keep_retry_counts
from pykueue.queueing.draft import Draft
from pykueue.queueing.provisioning import pod_set_updates_for, settings_of, update_from

NOW = datetime(2025, 1, 1, tzinfo=UTC)
FLAVORS = {
    name: msgspec.convert({"spec": {"nodeLabels": {"pool": name}, "tolerations": [{"key": name}]}}, ResourceFlavor)
    for name in "ab"
}


def pod(image="i", side="requests", resource="cpu", **fields):
    return {"spec": {"containers": [{"image": image, "resources": {side: {resource: "1"}}}], **fields}}


def workload(*templates, flavors="aaaa", counts=(1, 2, 4), evictions=0, since=NOW, uid="u", name="w", tier=None):
    names = [f"p{index}" for index in range(len(templates))]
    assignments = [
        {"name": each, "count": count, "flavors": {"cpu": flavor}}
        for each, count, flavor in zip(names, counts, flavors, strict=False)
    ]
    annotations = {"provreq.kueue.x-k8s.io/tier": tier, "other": "x"} if tier else {}
    body = {
        "metadata": {"name": name, "namespace": "n", "uid": uid, "annotations": annotations},
        "spec": {"podSets": [{"name": n, "count": 9, "template": t} for n, t in zip(names, templates, strict=True)]},
        "status": {
            "admission": {"podSetAssignments": assignments},
            "conditions": [Condition("QuotaReserved", "True", "R", "", since)],
            "schedulingStats": {"evictions": [{"reason": "Preempted", "underlyingCause": "", "count": evictions}]},
        },
    }
    return msgspec.convert(msgspec.to_builtins(body), Workload)


def config(**fields):
    return msgspec.convert({"provisioningClassName": "queued", **fields}, ProvisioningRequestConfigSpec)


def request(subject, settings, *conditions, details=None):
    made = provisioning.request_for(subject, "r", settings, provisioning.pod_set_groups(subject, settings, FLAVORS.get))
    listed = tuple(Condition(c.lstrip("!"), str(c[0] != "!"), "R", f"said {c}", NOW) for c in conditions)
    return replace(made, status=ProvisioningRequestStatus(listed, details or {}))


SAME, ALIKE = ({"podSetMergePolicy": f"Identical{what}"} for what in ("PodTemplates", "WorkloadSchedulingRequirements"))
GPU = {"managedResources": ["gpu"]}
APART, TOGETHER = [(["p0"], 1), (["p1"], 2)], [(["p0", "p1"], 3)]
ITEMS = {
    "no merging by default": (workload(pod(), pod()), {}, APART),
    "no pods": (workload(pod(), pod(), counts=(0, 2)), {}, [(["p1"], 2)]),
    "count absent": (workload(pod(), counts=(None,)), {}, [(["p0"], 9)]),
    "managed by limit": (workload(pod(), pod(side="limits", resource="gpu")), GPU, [(["p1"], 2)]),
    "managed in init": (workload(pod(initContainers=pod(resource="gpu")["spec"]["containers"])), GPU, [(["p0"], 1)]),
    "same templates": (workload(pod(), pod("j"), pod()), SAME, [(["p0", "p2"], 5), (["p1"], 2)]),
    "same needs": (workload(pod(), pod("j", side="limits")), ALIKE, TOGETHER),
    "other requests": (workload(pod(), pod(resource="gpu")), ALIKE, APART),
    "other selector": (workload(pod(), pod(nodeSelector={"k": "v"})), ALIKE, APART),
    "other claims": (workload(pod(), pod(resourceClaims=[{"name": "c"}])), ALIKE, APART),
    "other flavors": (workload(pod(), pod(), flavors="ab"), SAME, APART),
}


@pytest.mark.parametrize(("subject", "fields", "expected"), ITEMS.values(), ids=ITEMS)
def test_which_pods_are_asked_for(subject, fields, expected):
    assert [
        (item.pod_sets, item.count) for item in provisioning.pod_set_groups(subject, config(**fields), FLAVORS.get)
    ] == expected


def test_a_container_that_an_operator_adds_gets_an_image():
    (item,) = provisioning.pod_set_groups(workload(pod(image=None)), config(), FLAVORS.get)
    assert item.template["spec"]["containers"][0]["image"] == "unspecified"


def test_a_template_gets_the_requests_and_placement_that_a_real_pod_would():
    fields = {"overhead": {"podFixed": {"cpu": "1"}}, "scheduling": {"nodeSelector": {"box": "yes"}}}
    runtimes = {"boxed": msgspec.convert(fields, RuntimeClass)}
    subject = workload(pod(runtimeClassName="boxed", resources={"limits": {"cpu": "8", "memory": "1Gi"}}))
    (item,) = provisioning.pod_set_groups(subject, config(), FLAVORS.get, runtimes.get)
    spec = item.template["spec"]
    assert spec["resources"]["requests"] == {"cpu": "1", "memory": "1Gi"}
    assert (spec["nodeSelector"], spec["overhead"]) == ({"pool": "a", "box": "yes"}, {"cpu": "1"})


def test_a_template_gets_its_flavor_and_requests_and_keeps_the_rest():
    subject = workload(pod(side="limits", future=1))
    (item,) = provisioning.pod_set_groups(subject, config(), FLAVORS.get)
    assert item.template["spec"] == {
        "containers": [{"image": "i", "resources": {"limits": {"cpu": "1"}, "requests": {"cpu": "1"}}}],
        "nodeSelector": {"pool": "a"},
        "tolerations": [{"key": "a"}],
        "future": 1,
    }
    assert subject == workload(pod(side="limits", future=1))


@pytest.mark.parametrize(
    ("subject", "reason"),
    [(workload(pod(), flavors="z"), "ResourceFlavor z"), (workload(pod(nodeSelector={"pool": "b"})), "pod set p0")],
)
def test_a_template_that_cannot_be_made_says_why(subject, reason):
    with pytest.raises(provisioning.CannotRequest, match=reason):
        provisioning.pod_set_groups(subject, config(), FLAVORS.get)


def test_long_names_are_cut_and_stay_valid():
    assert provisioning.request_name(workload(name="w" * 243), "c", 1) == "w" * 243 + "-c-1"
    digest = hashlib.sha1(b"w" * 250 + b"-c-2").hexdigest()[:5]
    assert provisioning.request_name(workload(name="w" * 250), "c", 2) == f"{'w' * 247}-{digest}"
    assert ".-" not in provisioning.request_name(workload(name="w" * 246 + ".w"), "c", 1)


GOLD = {"parameters": {"tier": "gold"}}


@pytest.mark.parametrize(
    ("subject", "settings", "current"),
    [
        (workload(pod()), config(**GOLD), True),
        (workload(pod()), None, True),
        (workload(pod()), config(provisioningClassName="other", **GOLD), False),
        (workload(pod()), config(parameters={"tier": "tin"}), False),
        (workload(pod(), uid="other"), config(**GOLD), False),
        (workload(pod(), evictions=1), config(**GOLD), False),
        (workload(pod(), since=NOW.replace(second=1)), config(**GOLD), False),
    ],
)
def test_a_request_serves_one_reservation_and_one_config(subject, settings, current):
    assert provisioning.is_current(request(workload(pod()), config(**GOLD)), subject, settings) == current


def test_an_annotation_overrides_a_parameter_without_outdating_the_request():
    subject = workload(pod(), tier="tin")
    made = request(subject, config(**GOLD))
    assert made.spec.parameters == {"tier": "tin"}
    assert provisioning.is_current(made, subject, config(**GOLD))


@pytest.mark.parametrize(
    ("conditions", "attempt", "admitted", "state", "delay", "message"),
    [
        ([], 1, False, "Pending", None, "waits for an autoscaler"),
        (["Accepted", "!Provisioned"], 1, False, "Pending", None, "said !Provisioned"),
        (["Provisioned", "!Failed"], 1, False, "Ready", None, "has its nodes"),
        (["Provisioned", "CapacityRevoked", "Failed"], 1, False, "Retry", 60, "said Failed"),
        (["Failed"], 2, False, "Retry", 120, "failed"),
        (["Failed"], 3, False, "Retry", 200, "failed"),
        (["Failed"], 4, False, "Rejected", None, "no retries are left"),
        (["Provisioned", "BookingExpired", "CapacityRevoked"], 1, True, "Rejected", None, "taken back"),
        (["Provisioned", "BookingExpired"], 1, False, "Retry", 60, "expired"),
        (["BookingExpired"], 4, False, "Rejected", None, "expired"),
        (["BookingExpired"], 1, True, "Ready", None, "as before"),
    ],
)
def test_what_the_autoscaler_s_reply_means(conditions, attempt, admitted, state, delay, message):
    check = AdmissionCheckState("c", "Ready" if admitted else "Pending", NOW, "as before", retry_count=attempt - 1)
    made = request(workload(pod()), config(), *conditions)
    answer = update_from(made, attempt, check, RetryStrategy(backoff_max_seconds=200), admitted=admitted)
    assert (answer.state, answer.requeue_after_seconds) == (state, delay)
    assert message in answer.message


def test_every_pod_set_that_was_asked_for_is_steered_to_the_nodes():
    rules = [{"key": key, "valueFromProvisioningClassDetail": key.upper()} for key in ("zone", "rack")]
    subject = workload(pod(resource="gpu"), pod(), pod(resource="gpu"))
    settings = config(podSetUpdates={"nodeSelector": rules}, **SAME, **GPU)
    made = request(subject, settings, details={"ZONE": "z1"})
    updates = pod_set_updates_for(made, settings, provisioning.pod_set_groups(subject, settings, FLAVORS.get))
    assert [(update.name, update.node_selector) for update in updates] == [
        ("p0", {"zone": "z1"}),
        ("p2", {"zone": "z1"}),
    ]
    assert updates[1].annotations == {
        "autoscaling.x-k8s.io/consume-provisioning-request": "r",
        "autoscaling.x-k8s.io/provisioning-class-name": "queued",
    }


@pytest.mark.parametrize(("state", "ours", "theirs"), [("Ready", 2, None), ("Rejected", 2, None), ("Retry", 3, 3)])
def test_the_count_of_retries_outlasts_an_eviction(state, ours, theirs):
    subject, checks = workload(pod()), [AdmissionCheckState(name, state, NOW, retry_count=2) for name in "ab"]
    draft = Draft(replace(subject, status=replace(subject.status, admission_checks=tuple(checks))), 0)
    draft.evict("Preempted", "")
    keep_retry_counts(draft, lambda name: name == "a")
    assert [check.retry_count for check in draft.workload.status.admission_checks] == [ours, theirs]


REFERENCE = {"apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": "known"}


@pytest.mark.parametrize(
    ("parameters", "reason", "message"),
    [
        (None, "BadParametersRef", "spec.parameters is missing"),
        (REFERENCE | {"kind": "Secret"}, "BadParametersRef", "names a Secret"),
        (REFERENCE | {"apiGroup": "x.io"}, "BadParametersRef", "of x.io"),
        (REFERENCE | {"name": "gone"}, "BadParametersRef", "ProvisioningRequestConfig gone does not exist"),
        (REFERENCE, "ProvisioningRequestNotServed", "install the cluster autoscaler's CRD"),
    ],
)
def test_an_inactive_check_names_what_is_wrong(parameters, reason, message):
    check = msgspec.convert({"spec": {"parameters": parameters}}, AdmissionCheck)
    problem = settings_of(check, {"known": ProvisioningRequestConfig()}.get, served=False)
    assert problem.reason == reason
    assert message in problem.message
