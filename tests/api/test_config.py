import re
from operator import attrgetter
from pathlib import Path

import pytest

from pykueue.api.config import Configuration, ConfigurationError, load_configuration, loading
from pykueue.api.selectors import matches

HEADER = "apiVersion: config.kueue.x-k8s.io/{}\nkind: Configuration\n"
CLEAN = HEADER.format("v1") + "waitForPodsReady:\n  timeout: 5m\n"
FINAL, INITIAL = "LessThanOrEqualToFinalShare", "LessThanInitialShare"
SPARK = "integrations: {frameworks: [sparkoperator.k8s.io/sparkapplication]}"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))


@pytest.fixture(autouse=True)
def namespace_file(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "POD_NAMESPACE_FILE", tmp_path / "namespace")
    return tmp_path / "namespace"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "config.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_configuration(tmp_path / "config.yaml")

    return read


@pytest.fixture
def load(read):
    return lambda body, version="v1beta2": read(HEADER.format(version) + body)


def test_no_file_and_a_bare_file_mean_the_defaults(load):
    assert load_configuration(None) == load("") == load("", "v1") == Configuration()


def test_what_follows_the_namespace(load, namespace_file):
    namespace_file.write_text("in-pod\n")
    for config, own in ((load_configuration(None), "in-pod"), (load("namespace: mine"), "mine")):
        assert config.namespace == config.leader_election.resource_namespace == own
        names = ("kube-system", own, "kueue-system")
        selected = [matches(config.managed_jobs_namespace_selector, {"kubernetes.io/metadata.name": n}) for n in names]
        assert selected == [False, False, True]


@pytest.mark.parametrize(
    ("body", "attribute", "value"),
    [
        ("waitForPodsReady: {timeout: 1h2m3.5s}", "wait_for_pods_ready.timeout", 3723.5),
        ("waitForPodsReady: {timeout: 500ms}", "wait_for_pods_ready.recovery_timeout", 0.5),
        ("waitForPodsReady: {timeout: 0s}", "wait_for_pods_ready.timeout", 1800),
        ("waitForPodsReady: {recoveryTimeout: 0s}", "wait_for_pods_ready.recovery_timeout", 0),
        ("waitForPodsReady:", "wait_for_pods_ready.block_admission", False),
        ("featureGates: {DisableWaitForPodsReady: true}", "wait_for_pods_ready", None),
        ("featureGates: {PartialAdmission: true, PriorityBoost: false}", "wait_for_pods_ready.timeout", 1800),
        (f"fairSharing: {{preemptionStrategies: [{INITIAL}]}}", "fair_sharing.preemption_strategies", (INITIAL,)),
        ("admissionFairSharing: {}", "admission_fair_sharing.usage_sampling_interval", 300),
        ("admissionFairSharing: {resourceWeights: {a: 1e3}}", "admission_fair_sharing.resource_weights", {"a": 1000}),
        (
            "objectRetentionPolicies: {workloads: {afterFinished: 0}}",
            "object_retention_policies.workloads.after_finished",
            0,
        ),
        ("clientConnection: {qps: 50}", "client_connection.burst", 500),
        ("clientConnection: {qps: -1}", "client_connection", None),
        (
            "leaderElection: {leaseDuration: 0s, resourceLock: '', resourceName: ''}",
            "leader_election.lease_duration",
            15,
        ),
        ("leaderElection: {resourceNamespace: locks}", "leader_election.resource_namespace", "locks"),
        ("health: {livenessEndpointName: alive}", "health.liveness_endpoint_name", "/alive"),
        ("health: {healthProbeBindAddress: '[::1]:80'}", "health.health_probe_bind_address", "[::1]:80"),
        ("controller: {cacheSyncTimeout: 2000000000}", "controller.cache_sync_timeout", 2),
        ("namespace: 2026-01-01", "namespace", "2026-01-01"),
        ("webhook: {<<: {port: 1, host: a}, port: 2}", "webhook.port", 2),
        (
            f"{SPARK}\nfeatureGates: {{SparkApplicationIntegration: true}}",
            "integrations.frameworks",
            ("sparkoperator.k8s.io/sparkapplication",),
        ),
    ],
)
def test_settings(load, body, attribute, value):
    assert attrgetter(attribute)(load(body)) == value


def test_transformations_keep_exact_quantities(load):
    [rule] = load(
        "resources: {transformations: [{input: a, outputs: {b: 0.1, c: 2, d: 1Gi}}]}"
    ).resources.transformations
    assert (rule.strategy, rule.outputs) == ("Retain", {"b": "0.1", "c": "2", "d": "1Gi"})


@pytest.mark.parametrize(
    ("old", "current"),
    [
        ("waitForPodsReady: {enable: true}", "waitForPodsReady: {timeout: 5m, blockAdmission: true}"),
        ("waitForPodsReady: {enable: true, timeout: 0s, blockAdmission: false}", "waitForPodsReady: {timeout: 5m}"),
        (
            "waitForPodsReady: {enable: true, timeout: 1m}\nfairSharing: {enable: true}",
            "waitForPodsReady: {timeout: 1m, blockAdmission: true}\n"
            f"fairSharing: {{preemptionStrategies: [{FINAL}, {INITIAL}]}}",
        ),
    ],
)
def test_v1beta1_has_its_own_defaults(load, old, current):
    assert load(old, "v1beta1") == load(current)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "waitForPodsReady: {timeout: 1m}\nfairSharing: {enable: false}",
        "queueVisibility: {updateIntervalSeconds: 5}\nintegrations: {podOptions: {podSelector: {}}}",
    ],
)
def test_v1beta1_switches_nothing_on_unasked(load, body):
    assert load(body, "v1beta1") == Configuration(wait_for_pods_ready=None)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("waitForPodReady: {}", "waitForPodReady: unknown field; did you mean waitForPodsReady?"),
        ("fairSharing: {enable: true}", "fairSharing.enable: unknown field; use one of preemptionStrategies"),
        ("waitForPodsReady: {timeout: 30}", "waitForPodsReady.timeout: 30 is not a duration"),
        ("waitForPodsReady: {timeout: -1s}", "waitForPodsReady.timeout: '-1s' is negative"),
        ("waitForPodsReady: {timeout: 9999999h}", "waitForPodsReady.timeout: '9999999h' is too long"),
        (
            "waitForPodsReady: {requeuingStrategy: {backoffBaseSeconds: -1}}",
            "backoffBaseSeconds: is -1; use at least 0",
        ),
        ("waitForPodsReady: true", "waitForPodsReady: true is not valid here; write a mapping"),
        ("webhook: {port: '443'}", "webhook.port: '443' is not valid here; write a whole number"),
        ("webhook: {port: 65536}", "webhook.port: is 65536; use at most 65535"),
        ("health: {healthProbeBindAddress: 8081}", "healthProbeBindAddress: 8081 is not an address"),
        ("namespace: Mine", "namespace: 'Mine' is not valid here"),
        ("integrations: {frameworks: [batch/jobs]}", "frameworks[0]: 'batch/jobs' is unknown; did you mean batch/job?"),
        ("integrations: {frameworks: [pod, pod]}", "integrations.frameworks: 'pod' is repeated"),
        ("integrations: {frameworks: [null]}", "frameworks[0]: an empty entry is unknown"),
        ("integrations: {externalFrameworks: [MyJob]}", "write Kind.version.group"),
        ("integrations: {externalFrameworks: [Job.v1.batch]}", "Job.v1.batch is already in integrations.frameworks"),
        (SPARK, "set featureGates.SparkApplicationIntegration to true"),
        ("managedJobsNamespaceSelector: {}", "managedJobsNamespaceSelector: matches kube-system"),
        ("managedJobsNamespaceSelector: {matchExpressions: [{key: a}]}", "matchExpressions[0].operator: is missing"),
        ("fairSharing: {}", "fairSharing.preemptionStrategies: is missing or out of order"),
        (f"fairSharing: {{preemptionStrategies: [{INITIAL}, {FINAL}]}}", "is missing or out of order"),
        ("admissionFairSharing: {usageSamplingInterval: 0s}", "usageSamplingInterval: is zero"),
        ("admissionFairSharing: {resourceWeights: {cpu: -1}}", "resourceWeights[cpu]: is -1.0; use at least 0"),
        ("admissionFairSharing: {resourceWeights: {cpu: .nan}}", "resourceWeights[cpu]: nan is not valid here"),
        ("resources: {quotaCheckStrategy: IgnoreUndeclared, excludeResourcePrefixes: [a]}", "cannot be combined"),
        ("resources: {transformations: [{input: a}, {input: a}]}", "resources.transformations: 'a' is repeated"),
        ("resources: {transformations: [{input: a, outputs: {b: 1GB}}]}", "[0].outputs[b]: '1GB' is not a quantity"),
        ("resources: {deviceClassMappings: [{name: a, deviceClassNames: []}]}", "has 0 entries; use at least 1"),
        (
            "resources: {deviceClassMappings: [&a {name: a, deviceClassNames: [c]}, {<<: *a, name: b}]}",
            "c is in both a and b",
        ),
        ("featureGates: {PartialAdmision: true}", "unknown feature gate; did you mean PartialAdmission?"),
        ("leaderElection: {leaseDuration: 10s}", "leaderElection.renewDeadline: lets two lead at once"),
        ("leaderElection: {retryPeriod: 10s}", "leaderElection.retryPeriod: leaves no time to retry"),
        ("metrics: {customLabels: [{name: a, sourceKind: Workload}]}", "customLabels[0].trackedValues"),
        ("multiKueue: {incrementalDispatcherConfig: {}}", "is for another dispatcher"),
        (
            "tls: {minVersion: VersionTLS13, cipherSuites: [TLS_AES_128_GCM_SHA256]}",
            "tls.cipherSuites: cannot be chosen",
        ),
        ("visibilityServer: {bindAddress: localhost}", "write an IP address"),
    ],
)
def test_wrong_settings(load, body, message):
    with pytest.raises(ConfigurationError, match=r"config\.yaml: .*" + re.escape(message)):
        load(body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("visibilityServer: {}", "visibilityServer: is not in v1beta1"),
        ("metrics: {customLabels: [{name: a, sourceKind: Cohort}]}", "customLabels[0].sourceKind: is not in v1beta1"),
        ("waitForPodsReady: {enable: please}", "waitForPodsReady.enable: 'please' is not valid here"),
        ("waitForPodsReady: {timeout: soon}", "waitForPodsReady.timeout: 'soon' is not a duration"),
    ],
)
def test_wrong_v1beta1_settings(load, body, message):
    with pytest.raises(ConfigurationError, match=re.escape(message)) as error:
        load(body, "v1beta1")
    assert "\n" not in str(error.value)


def test_faults_are_reported_together(load):
    with pytest.raises(ConfigurationError) as error:
        load("namespace: 5\nwebhook: {prot: 1}")
    assert [line.split(": ")[1] for line in str(error.value).splitlines()] == ["namespace", "webhook.prot"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"# ours\n---\n---\n{CLEAN}fairSharing:\n#  preemptionStrategies: []\n---\n",
        '{"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration", "waitForPodsReady": {"timeout": "300s"}}',
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no YAML mapping"),
        ("- a", "holds no YAML mapping"),
        ("kind: Configuration", "apiVersion: is missing"),
        (CLEAN.replace("Configuration", "ConfigMap"), "kind: is 'ConfigMap'; use Configuration"),
        (f"{CLEAN}---\n{CLEAN}", "holds 2 YAML documents"),
        (f"{CLEAN}  timeout: 1m", "line 5, column 3: 'timeout' is already set on line 4"),
        (f"{CLEAN}\tblockAdmission: true", "replace the invisible '\\t'"),
        (CLEAN.replace("apiVersion: ", "apiVersion:\xa0"), "replace the invisible '\\xa0' on line 1"),
        ("# é".encode("latin-1"), "save it as UTF-8"),
        ('a: "\\UFFFFFFFF"', "printable characters only"),
        ("a: !!binary aGk=", "is not supported"),
        ("a: !!int many", "line 1, column 4: this is not a valid number"),
        ("[a]: b", "use a plain name"),
        ("a: " + "9" * 5000, "within 2048 characters"),
        ("#" * 200_000, "within 128 KiB"),
        ("[" * 100_000, "within 32 levels"),
        ("a: &a [*a]", "within 32 levels"),
        (BOMB, "over 20000 values"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_files_that_cannot_be_read(read, content, message):
    with pytest.raises(ConfigurationError, match=r"config\.yaml: .*" + re.escape(message)):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(ConfigurationError, match=r"absent\.yaml: No such file"):
        load_configuration(tmp_path / "absent.yaml")


def test_the_documented_example_loads(read):
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert read(page.split("```yaml\n")[1].split("```")[0]).wait_for_pods_ready.timeout == 600
