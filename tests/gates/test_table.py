"""The table of gates, how it is read, and the remarks on settings that have no effect."""

import dataclasses
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

import pykueue
from pykueue.api.config import Configuration, ConfigurationError, load_with_remarks
from pykueue.api.config.gates import GATES, RETIRED, features_of, parse_flag
from pykueue.api.config.loading import configuration_of
from pykueue.api.config.remarks import remarks_on
from pykueue.api.features import Features
from pykueue.cli import main
from tests.gates.configs import HEADER, document, moved
from tools.contract.surface import settings as keys_of

SOURCES = {path: path.read_text() for path in Path(pykueue.__file__).parent.rglob("*.py")}
INCREMENTAL = "dispatcherName: kueue.x-k8s.io/multikueue-dispatcher-incremental"
FAIR_ADMISSION = "admissionFairSharing: {usageHalfLifeTime: 1h}"


def remarks(text, version="v1beta2"):
    given = {**HEADER, "apiVersion": f"config.kueue.x-k8s.io/{version}", **yaml.safe_load(text)}
    return [f"{each.level}: {each}" for each in remarks_on(given, configuration_of(given, "config"))]


def install(tmp_path, given):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(given))
    return CliRunner().invoke(main, ["install", "--dry-run=client", "--image", "x", "--config", str(path)])


def test_few_gates_cannot_be_moved():
    refused = []
    for name in GATES:
        try:
            moved(name)
        except ConfigurationError as error:
            assert f"featureGates[{name}]: pykueue cannot switch this" in str(error)
            refused.append(name)
    assert len(GATES) == 80
    assert refused == [name for name, gate in GATES.items() if gate.refused]
    assert len(refused) == 2


@pytest.mark.parametrize("name", [name for name, gate in GATES.items() if not gate.refused])
def test_a_moved_gate_changes_a_feature_or_gets_one_remark(name):
    config = moved(name)
    said = [each.path for each in remarks_on(document(name), config)]
    assert (config.features != Features(), said) in ((True, []), (False, [f"featureGates[{name}]"]))


def test_every_switch_has_one_gate_and_is_read_somewhere():
    switches = [gate.switch for gate in GATES.values() if gate.switch]
    assert sorted(switches) == sorted(field.name for field in dataclasses.fields(Features))
    assert features_of({}) == Features()
    read = set(re.findall(r"\b(?:_?features|on)\.(\w+)", "\n".join(SOURCES.values())))
    assert [gate.name for gate in GATES.values() if gate.switch and not gate.refused and gate.switch not in read] == []


def test_only_the_configuration_and_the_installation_read_gates_by_name():
    assert {path.parent.name for path, text in SOURCES.items() if ".feature_gates" in text} == {"config", "deploy"}


def test_the_settings_that_gates_govern_exist():
    known = {path for path, _ in keys_of("", Configuration)}
    assert {f".{gate.setting}" for gate in GATES.values() if gate.setting} <= known


def test_a_gate_takes_those_that_need_it_along():
    features = moved("TopologyAwareScheduling").features
    assert not (features.node_replacement or features.replacement_fails_fast or features.slice_layers)


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ({"partialadmission": True}, "did you mean PartialAdmission?"),
        ({"LendingLimits": True}, "did you mean LendingLimit?"),
        ({"Zzz": True}, "unknown feature gate; remove it"),
        ({"SchedulerLibraryIntegration": True}, "cannot switch this on, as it runs kube-scheduler's plugins"),
        ({"TopologyAwareScheduling": False, "TASProfileMixed": True}, "Mixed]: needs TopologyAwareScheduling"),
        (
            {"TopologyAwareScheduling": False, "TASReplaceNodeDueToNotReadyOverFixedTime": True},
            "needs TASFailedNodeReplacement, which is off",
        ),
    ],
)
def test_refused_gates(gates, message):
    with pytest.raises(ConfigurationError, match=re.escape(message)):
        configuration_of({**HEADER, "featureGates": gates}, "config")


@pytest.mark.parametrize(
    ("gate", "settings", "read"),
    [
        ("AdmissionFairSharing", FAIR_ADMISSION, lambda config: config.admission_fair_sharing),
        ("DisableWaitForPodsReady", "waitForPodsReady: {timeout: 1m}", lambda config: config.wait_for_pods_ready),
        ("TLSOptions", "tls: {minVersion: VersionTLS13}", lambda config: config.tls.min_version == "VersionTLS13"),
        (
            "QuotaCheckStrategy",
            "resources: {quotaCheckStrategy: IgnoreUndeclared}",
            lambda config: config.resources.quota_check_strategy == "IgnoreUndeclared",
        ),
        (
            "KueueDRAIntegration",
            "resources: {deviceClassMappings: [{name: a, deviceClassNames: [b]}]}",
            lambda config: config.resources.device_class_mappings,
        ),
        (
            "LocalQueueMetrics",
            "metrics: {localQueueMetrics: {enable: true}}",
            lambda config: config.metrics.local_queue_metrics.enable,
        ),
        (
            "MultiKueueAdaptersForCustomJobs",
            "multiKueue: {externalFrameworks: [{name: A.v1.b.io}]}",
            lambda config: config.multi_kueue.external_frameworks,
        ),
        (
            "MultiKueueIncrementalDispatcherConfig",
            f"multiKueue: {{{INCREMENTAL}, incrementalDispatcherConfig: {{stepSize: 9}}}}",
            lambda config: config.multi_kueue.incremental_dispatcher_config,
        ),
    ],
)
def test_a_gate_switches_its_settings_off_with_a_warning(gate, settings, read):
    config = moved(gate, settings=settings)
    assert read(moved(settings=settings))
    assert not read(config)
    [remark] = remarks_on(document(gate, settings=settings), config)
    assert (remark.level, gate in remark.text) == ("warning", True)


def test_counters_need_their_gate():
    counter = "{name: m, driver: d.io, deviceSelector: {cel: {expression: 'true'}}}"
    mappings = (
        f"resources: {{deviceClassMappings: [{{name: a, deviceClassNames: [b], sources: [counter: {counter}]}}]}}"
    )
    with pytest.raises(ConfigurationError, match=r"sources: has a counter"):
        moved("KueueDRAIntegrationPartitionableDevices", settings=mappings)


@pytest.mark.parametrize(
    ("text", "version", "expected"),
    [
        ("featureGates: {PartialAdmission: true, TASCacheTopologyTree: true}", "v1", None),
        ("featureGates: {TASCacheTopologyTree: false}", "v1", "note: .*picks between Kueue's implementations"),
        ("featureGates: {FinishOrphanedWorkloads: false}", "v1", "note: .*switches off a fix"),
        ("featureGates: {LendingLimit: true}", "v1", "warning: .*retired it; remove it"),
        ("featureGates: {DynamicResourceAllocation: true}", "v1", "warning: .*it is now KueueDRAIntegration"),
        ("integrations: {frameworks: [batch/job, kubeflow.org/mxjob]}", "v1", "warning: .*mxjob is not queued"),
        ("integrations: {podOptions: {podSelector: {matchLabels: {a: b}}}}", "v1beta1", "warning: .*podOptions"),
        ("waitForPodsReady: {timeout: 1m}", "v1beta1", "note: waitForPodsReady: .*needs enable: true"),
        ("metrics: {customLabels: [{name: a}]}", "v1", "warning: .*CustomMetricLabels is off"),
        ("metrics: {localQueueMetrics: {localQueueSelector: {matchLabels: {a: b}}}}", "v1", "warning: .*enable is not"),
        ("controller: {groupKindConcurrency: {Job.batch: 5}}", "v1", "note: controller.groupKindConcurrency"),
        ("pprofBindAddress: ':6060'", "v1", "warning: pprofBindAddress"),
        ("pprofBindAddress: '0'", "v1", None),
        ("tls: {curvePreferences: [23]}", "v1", "warning: tls.curvePreferences"),
        ("multiKueue: {gcInterval: 1h}", "v1", "note: multiKueue.gcInterval"),
        ("clientConnection: {qps: -1, burst: 5}", "v1", "note: clientConnection.burst"),
    ],
)
def test_remarks(text, version, expected):
    assert [bool(re.match(expected, each)) for each in remarks(text, version)] == ([True] if expected else [])


def test_what_is_retired_is_left_out():
    config = moved(settings="integrations: {frameworks: [kubeflow.org/mxjob, pod]}")
    assert config.integrations.frameworks == ("pod",)
    assert features_of(dict.fromkeys(RETIRED, False)) == Features()


def test_the_flag_adds_to_the_file(tmp_path):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(document("PriorityBoost")))
    config, said = load_with_remarks(path, parse_flag("ShortWorkloadNames=true, LendingLimit=0,"))
    assert config.features.priority_boost and config.features.short_names
    assert [each.path for each in said] == ["featureGates[LendingLimit]"]
    with pytest.raises(ConfigurationError, match="--feature-gates: PriorityBoost: contradicts"):
        load_with_remarks(path, {"PriorityBoost": False})


@pytest.mark.parametrize(
    ("flag", "message"),
    [("PriorityBoost", "write Name=true"), ("PriorityBoost=yes", "write Name=true"), ("PriorityBost=1", "you mean")],
)
def test_a_wrong_flag_stops_the_controller(flag, message):
    result = CliRunner().invoke(main, ["controller", "--feature-gates", flag])
    assert result.exit_code and "--feature-gates" in result.stderr and message in result.stderr


def test_an_installation_follows_the_gates_and_prints_the_remarks(tmp_path):
    def facts(*names):
        result = install(tmp_path, document(*names))
        objects = list(yaml.load_all(result.stdout, yaml.CSafeLoader))
        return any(each["kind"] == "APIService" for each in objects), "TASCacheTopologyTree" in result.stderr

    assert facts() == (True, False)
    assert facts("VisibilityOnDemand", "TASCacheTopologyTree") == (False, True)
