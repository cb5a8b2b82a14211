"""The chart and `pykueue install --dry-run`, without a cluster."""

import json
import re

import pytest
import yaml
from click.testing import CliRunner

from pykueue.api import keys, names
from pykueue.api.config import load_configuration
from pykueue.cli import main
from pykueue.jobs.registry import enabled_kinds
from tools.generate import CHART, ROOT, generated

SIMULATION = ROOT / "examples/custom-kind/job-kind.yaml"
HEADER = {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration"}
EVERYTHING = {
    "image": "example.com/pykueue@sha256:abc",
    "imagePullPolicy": "Always",
    "imagePullSecrets": [{"name": "pull"}],
    "config": {
        "integrations": {"frameworks": ["ray.io/rayjob", "statefulset", "trainer.kubeflow.org/trainjob"]},
        "metrics": {"bindAddress": ":1", "enableClusterQueueResources": True},
        "leaderElection": {"leaderElect": False},
        "featureGates": {"FailureRecoveryPolicy": True},
        "health": {"healthProbeBindAddress": "0"},
        "webhook": {"host": "elsewhere", "port": 2},
    },
    "jobKinds": [yaml.safe_load(SIMULATION.read_text())],
    "serveV1beta1": True,
    "featureGates": {"PartialAdmission": False},
    "ports": {"webhook": 10250},
    "hostNetwork": True,
    "podAnnotations": {"example.com/scrape": "true"},
    "podSecurityContext": {"runAsUser": 1000},
    "extraEnv": [{"name": "NO_PROXY", "value": "*"}],
    "logLevel": "debug",
    "replicas": 3,
    "resources": {"limits": {"memory": "2Gi"}},
    "nodeSelector": {"pool": 'a "b": {{ .Release.Namespace }}\n#'},
    "tolerations": [{"operator": "Exists"}],
    "extraVolumes": [{"name": "workers", "secret": {"secretName": "workers"}}],
    "extraVolumeMounts": [{"name": "workers", "mountPath": "/etc/multikueue/kubeconfigs"}],
    "priorityClassName": "123",
    "certManager": {"enabled": True},
    "serviceMonitor": {"enabled": True, "release": "true"},
    "dashboard": {
        "enabled": True,
        "url": "https://queues.example.com",
        "tlsSecretName": "tls",
        "oidc": {"issuerUrl": "https://idp", "clientId": "7", "clientSecretName": "s", "caConfigMapName": "ca"},
    },
}
NO_APIS = {
    "image": "i",
    "aggregatedApis": {"enabled": False},
    "dashboard": {"enabled": True},
    "strategy": {"type": "Recreate"},
    "dnsPolicy": "Default",
    "topologySpreadConstraints": [{"maxSkew": 2, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"}],
}
OWN_ISSUER = {"image": "i", "certManager": {"enabled": True, "issuerRef": {"kind": "ClusterIssuer", "name": "ours"}}}


def parse(text):
    return [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]


def dry_run(*arguments):
    result = CliRunner().invoke(main, ["install", *map(str, arguments), "--dry-run"], catch_exceptions=False)
    return parse(result.stdout) if result.exit_code == 0 else result.stderr


@pytest.fixture
def written(tmp_path):
    def write(values):
        (tmp_path / "values.yaml").write_text(json.dumps(values))
        return tmp_path / "values.yaml"

    return write


def by_name(objects):
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


def comparable(objects):
    """Without the installer's name, and with texts that each spells in its own way parsed."""
    found = by_name(json.loads(json.dumps(objects).replace('managed-by": "Helm"', 'managed-by": "pykueue"')))
    found.pop(("Namespace", "123"), None)
    del found["Deployment", names.CONTROLLER]["spec"]["template"]["metadata"]["annotations"][keys.SETTINGS]
    data = found["ConfigMap", names.SETTINGS]["data"]
    data.update({name: parse(text) for name, text in data.items()})
    return found


def test_generated_files_are_current():
    committed = {path: path.read_text() for path in (*CHART.rglob("*.*"), ROOT / "docs/support.md")}
    assert {path.name for path, _ in committed.items() ^ generated().items()} == set(), "run `make generate`"


@pytest.mark.parametrize("major", [3, 4])
def test_helm_lint_passes(helm, written, major):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, "-f", written(EVERYTHING), major=major)


@pytest.mark.parametrize(
    ("values", "major"),
    [({"image": "i", "serviceMonitor": {"enabled": True}}, 3), (EVERYTHING, 4), (OWN_ISSUER, 4), (NO_APIS, 3)],
    ids=["defaults", "everything", "own issuer", "no APIs"],
)
def test_helm_and_the_command_make_the_same_objects(helm, written, values, major):
    arguments = "-n", "123", "-f", written(values)
    charted = parse(helm("template", "any", CHART, "--kube-version=1.34.0", *arguments, major=major))
    assert comparable(charted) == comparable(dry_run(*arguments))


@pytest.mark.parametrize(
    ("values", "by_helm", "by_us"),
    [
        ({}, "image is not set", "name it with --image"),
        ({"image": "i", "replica": 3}, "replica", "values.yaml: replica: unknown field; did you mean replicas?"),
        ({"image": "i", "replicas": "two"}, "replicas", "values.yaml: replicas: .* write a whole number"),
        ({"image": "i", "certManager": {"enable": True}}, "enable", "certManager.enable: unknown field"),
        ({"image": "i", "ports": {"webhook": 70000}}, "webhook", "ports.webhook: is 70000; use at most 65535"),
        ({"image": "i", "ports": {"webhook": 8443}}, "ports: two are the same", "ports: two are the same"),
        ({"image": "i", "dashboard": {"behindProxy": True}}, "dashboard.url: is", "dashboard.url: is"),
        ({"image": "i", "historyClaim": "runs"}, "historyClaim: needs replicas: 1", "historyClaim: needs replicas: 1"),
        ({"image": "i", "enableKueueViz": True}, "enableKueueViz: .*--print-values", "enableKueueViz: cannot be carr"),
    ],
)
def test_both_refuse_wrong_values(helm, written, values, by_helm, by_us):
    with pytest.raises(RuntimeError, match=by_helm):
        helm("template", "any", CHART, "--kube-version=1.34.0", "-f", written(values))
    assert re.search(by_us, dry_run("-f", written(values)))


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"config": {"fairShare": {}}}, "values.yaml: config: fairShare: unknown field; did you mean fairSharing?"),
        ({"jobKinds": [{"kind": "Job"}]}, "values.yaml: jobKinds: apiVersion: is missing"),
        ({"featureGates": {"PartialAdmision": True}}, "did you mean PartialAdmission?"),
        (NO_APIS | {"config": {"featureGates": {"VisibilityOnDemand": True}}}, "set it in one place"),
        ({"controllerManager": {"replica": 1}}, "controllerManager.replica: is no value of Kueue's chart; did you"),
        ({"controllerManager": {"featureGates": {"A": True}}}, "featureGates: is not a list of gates"),
        ({"controllerManager": {"replicas": "two"}}, "replicas: "),
        ({"managerConfig": {"controllerManagerConfigYaml": "fairShare: {}"}}, "did you mean fairSharing?"),
        (["image"], "values.yaml: is not one YAML mapping"),
    ],
)
def test_the_command_also_checks_what_the_pod_would_read(written, values, said):
    assert said in dry_run("--image=i", "-f", written(values))


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_the_pod_listens_where_its_services_lead_whatever_the_configuration_says(tmp_path, version):
    given = EVERYTHING["config"] | HEADER | {"apiVersion": f"config.kueue.x-k8s.io/{version}"}
    others = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "ours"]}
    given["managedJobsNamespaceSelector"] = {"matchExpressions": [others]}
    (tmp_path / "given").write_text(json.dumps(given))
    found = by_name(dry_run("--image=i", "-n=ours", "--config", tmp_path / "given", "--job-kind", SIMULATION))
    for name, text in found["ConfigMap", names.SETTINGS]["data"].items():
        (tmp_path / name).write_text(text)
    config = load_configuration(tmp_path / names.CONFIG_KEY)
    assert (config.namespace, config.webhook.host, config.leader_election.leader_elect) == ("ours", "", True)
    assert config.metrics.enable_cluster_queue_resources
    [container] = found["Deployment", names.CONTROLLER]["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert ports == {"health": 8081, "webhook": 2, "metrics": 1}
    assert config.visibility_server.bind_port == (2 if version == "v1" else 8082)  # either shares the webhooks' port
    assert {
        "health": int(config.health.health_probe_bind_address.removeprefix(":")),
        "webhook": config.webhook.port,
        "metrics": int(config.metrics.bind_address.removeprefix(":")),
    } == ports
    for service in (config.internal_cert_management.webhook_service_name, "kueue-visibility-server"):
        [port] = found["Service", service]["spec"]["ports"]
        assert (port["port"], port["targetPort"]) == (443, "webhook")
    kinds = enabled_kinds(config.integrations, [tmp_path / names.JOB_KINDS_KEY])
    assert "Simulation" in [kind.resource.kind for kind in kinds]


def test_the_aggregated_apis_can_be_left_out(written):
    found = by_name(dry_run("-f", written(NO_APIS)))
    assert not [name for kind, name in found if kind == "APIService" or "visibility" in name or "auth-reader" in name]
    [container] = found["Deployment", names.CONTROLLER]["spec"]["template"]["spec"]["containers"]
    assert "--feature-gates=VisibilityOnDemand=false" in container["args"]


def test_on_the_hosts_network_replicas_are_replaced_in_place(written):
    spec = by_name(dry_run("-f", written(EVERYTHING)))["Deployment", names.CONTROLLER]["spec"]
    pod = spec["template"]["spec"]
    assert (pod["hostNetwork"], pod["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert spec["strategy"]["rollingUpdate"] == {"maxUnavailable": 1, "maxSurge": 0}
    assert spec["template"]["metadata"]["annotations"]["example.com/scrape"] == "true"


def test_the_service_monitor_reads_no_file_and_its_token_reads_only_metrics(written):
    found = by_name(dry_run("-f", written(EVERYTHING)))
    [endpoint] = found["ServiceMonitor", "pykueue"]["spec"]["endpoints"]
    assert "File" not in str(endpoint)
    secret = found["Secret", endpoint["authorization"]["credentials"]["name"]]
    account = secret["metadata"]["annotations"]["kubernetes.io/service-account.name"]
    bound = [obj["roleRef"]["name"] for obj in found.values() if obj.get("subjects", [{}])[0].get("name") == account]
    assert bound == ["kueue-metrics-reader"]


@pytest.mark.parametrize(("values", "address"), [(NO_APIS, []), (EVERYTHING, ["--address=*"])])
def test_the_dashboard_only_reads_and_never_serves_plain_http_unasked(written, values, address):
    found = by_name(dry_run("-f", written(values)))
    [container] = found["Deployment", "pykueue-dashboard"]["spec"]["template"]["spec"]["containers"]
    assert [each for each in container["args"] if each.startswith("--address")] == address
    flags = {name for option in main.get_command(None, "dashboard").params for name in option.opts}
    assert {each.partition("=")[0] for each in container["args"][1:]} <= flags
    rules = found["ClusterRole", "pykueue-dashboard"]["rules"]
    beyond = {each["resources"][0] for each in rules if not set(each["verbs"]) <= {"list", "watch"}}
    assert beyond == {"jobs/explanation", "tokenreviews", "subjectaccessreviews"}


def test_a_rendered_chart_has_hooks_only_on_request(helm):
    arguments = "template", "any", CHART, "--kube-version=1.34.0", "--set=image=i,uninstallHooks=true"
    jobs = [obj["metadata"]["annotations"]["helm.sh/hook"] for obj in parse(helm(*arguments)) if obj["kind"] == "Job"]
    assert sorted(jobs) == ["post-delete", "pre-delete"]


def test_values_of_kueues_chart_carry_over(written):
    config = HEADER | {"webhook": {"port": 10250, "host": "elsewhere"}, "manageJobsWithoutQueueName": True}
    theirs = {
        "enableCertManager": True,
        "enableKueueViz": False,
        "certManager": {"issuerRef": {"name": "ours"}},
        "controllerManager": {
            "featureGates": [{"name": "PartialAdmission", "enabled": False}],
            "hostNetwork": True,
            "manager": {"image": {"tag": "v0.19.0"}, "logLevel": 4, "podAnnotations": {"a": "b"}},
        },
        "managerConfig": {"controllerManagerConfigYaml": yaml.safe_dump(config) + "# a comment\n" * 500},
        "nodeSelector": None,
    }
    result = CliRunner().invoke(main, ["install", "-f", str(written(theirs)), "--print-values"])
    assert yaml.safe_load(result.stdout) == {
        "certManager": {"enabled": True, "issuerRef": {"name": "ours"}},
        "featureGates": {"PartialAdmission": False},
        "hostNetwork": True,
        "logLevel": "debug",
        "podAnnotations": {"a": "b"},
        "config": config,
        "nodeSelector": None,
    }
    result = CliRunner().invoke(main, ["install", "-f", str(written(theirs)), "--image=i", "--dry-run"])
    assert "containerPort: 10250" in result.stdout
    assert re.findall(r"([\w.]+): (?:is left out|has no effect)", result.stderr) == [
        "controllerManager.manager.image.tag",
        "webhook.host",
    ]
