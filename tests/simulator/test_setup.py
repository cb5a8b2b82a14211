import re
from pathlib import Path

import pytest
import yaml

from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.simulator import ConfigurationError, Setup, simulate
from tests.simulator.setups import job, manifest, one_queue, queue

EXAMPLES = Path(__file__).parents[2] / "examples"
FLAVOR = {"name": "any", "resources": [{"name": "cpu", "nominalQuota": 1}]}
LAB = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "lab", "labels": {"team": "a"}}}
GROUP = {"coveredResources": ["cpu"], "flavors": [FLAVOR]}


def cluster_queue(**spec):
    return queue(**spec)[1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (cluster_queue(queueingStrategy="StrictFifo"), "spec.queueingStrategy: 'StrictFifo' is unknown; did you mean"),
        (cluster_queue(cohort="all"), "spec.cohort: unknown field; did you mean cohortName?"),
        (cluster_queue(cohortName="All"), "spec.cohortName: 'All' is not valid"),
        (cluster_queue(cpus=0.5), "nominalQuota: 0.5 is not valid here; write a whole number or a quantity"),
        (cluster_queue(cpus="4 cores"), "nominalQuota: '4 cores' is not valid here"),
        (cluster_queue(cpus=-1), "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota"),
        (cluster_queue(resourceGroups=GROUP), "spec.resourceGroups: a mapping is not valid here; write a list"),
        (cluster_queue(resourceGroups=[None]), "spec.resourceGroups[0]: an empty entry is not valid here"),
        (cluster_queue(resourceGroups=[{"flavors": [FLAVOR]}]), "[0].coveredResources: is missing"),
        (cluster_queue(resourceGroups=[GROUP | {"flavors": []}]), "flavors: has a length of 0; use at least 1"),
        (cluster_queue(resourceGroups=[GROUP | {"flavors": [FLAVOR] * 2}]), "flavors: 'any' is repeated"),
        (cluster_queue(resourceGroups=[GROUP, GROUP]), "list each resource once"),
        (cluster_queue(preemption={"borrowWithinCohort": {"policy": "LowerPriority"}}), "needs reclaimWithinCohort"),
        (manifest("WorkloadPriorityClass", "high", value=2**31), "value: is 2147483648; use at most 2147483647"),
        (manifest("LocalQueuePolicy", "main", {"maxRunning": 0}), "spec.maxRunning: is 0; use at least 1"),
        (manifest("LocalQueuePolicy", "main", {"maxResources": {"cpu": "x"}}), "spec.maxResources[cpu]: 'x'"),
        (manifest("ClusterQueuePolicy", "main", {"backfill": True}), "spec.backfill: true is not valid here"),
        (manifest("ClusterQeuePolicy", "main"), "kind: is unknown; did you mean ClusterQueuePolicy?"),
        (manifest("ClusterQueuePolicy", "main", apiVersion="kueue.x-k8s.io/v1"), "wrong group; use pykueue.dev"),
        (manifest("ClusterQueuePolicy", "main", apiVersion="pykueue.dev/v2"), "use pykueue.dev/v1beta1"),
        (manifest("ClusterQueue", "main", apiVersion="kueue.x-k8s.io/v2"), "apiVersion"),
        (manifest("LocalQueue", "<b>"), "LocalQueue '<b>': metadata.name: is missing or not valid"),
        (manifest("Configuration", "x", apiVersion="config.kueue.x-k8s.io/v1"), "metadata: unknown field"),
    ],
)
def test_what_a_cluster_would_refuse(given, message):
    with pytest.raises(ConfigurationError, match=re.escape(message)):
        one_queue(given)


def test_an_error_names_the_file_and_the_line(tmp_path):
    (path := tmp_path / "queues.yaml").write_text(yaml.safe_dump_all(queue(stopPolicy="Off")))
    line = path.read_text().splitlines().index("kind: ClusterQueue")
    with pytest.raises(ConfigurationError, match=rf"queues\.yaml: line {line}: ClusterQueue main: spec\.stopPolicy"):
        Setup(path)


def test_every_version_and_a_dump_give_the_same_objects():
    old = cluster_queue(cohort="all") | {"apiVersion": "kueue.x-k8s.io/v1beta1"}
    dumped = cluster_queue(cohortName="all") | {"apiVersion": "kueue.x-k8s.io/v1beta2", "status": {"new": 1}}
    dumped["metadata"] |= {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z", "managedFields": [{}]}
    expected = one_queue(cohortName="all").objects(ClusterQueue)
    assert one_queue(old).objects(ClusterQueue) == expected
    assert one_queue({"apiVersion": "v1", "kind": "List", "items": [dumped]}).objects(ClusterQueue) == expected


def test_a_change_replaces_objects_in_a_copy():
    before = Setup(*queue(), namespace="team")
    after = before.changed(*queue(queueingStrategy="StrictFIFO"))
    strategies = [each.objects(ClusterQueue)["main"].spec.queueing_strategy for each in (before, after)]
    assert strategies == ["BestEffortFIFO", "StrictFIFO"]
    assert list(after.objects(LocalQueue)) == ["team/main"]


def test_the_configuration_can_be_in_the_controllers_config_map():
    text = "apiVersion: config.kueue.x-k8s.io/v1\nkind: Configuration\nadmissionFairSharing: {usageHalfLifeTime: 1h}"
    config_map = manifest("ConfigMap", "any", apiVersion="v1", data={"controller_manager_config.yaml": text})
    assert one_queue(config_map).config.admission_fair_sharing.usage_half_life_time == 3600


def test_only_the_last_configuration_counts():
    header = {"apiVersion": "config.kueue.x-k8s.io/v1", "kind": "Configuration"}
    assert one_queue(header | {"unknown": 1}, header | {"namespace": "ours"}).config.namespace == "ours"


def test_a_folder_of_manifests_may_hold_other_kinds():
    setup = Setup(EXAMPLES)
    assert {"team-a", "by-priority", "training"} <= setup.objects(ClusterQueue).keys()
    assert re.search(r"play no part: .*\d+ Job", list(setup.notes())[-1])


def test_without_queues_there_is_nothing_to_simulate():
    with pytest.raises(ConfigurationError, match="has no LocalQueue or ClusterQueue"):
        Setup(*queue()[:1])


@pytest.mark.parametrize(
    ("selector", "namespace"),
    [
        ({}, "lab"),
        ({"matchLabels": {"team": "a"}}, "lab"),
        ({"matchLabels": {"team": "b"}}, "main"),
        ({"matchLabels": {"kubernetes.io/metadata.name": "other"}}, "other"),
        ({"matchExpressions": [{"key": "team", "operator": "In", "values": ["b", "c"]}]}, "main"),
        ({"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}, "main"),
    ],
)
def test_missing_local_queues_and_namespaces_are_assumed(selector, namespace):
    result = simulate(Setup(*queue(namespaceSelector=selector)[:2], LAB), [job("a", 0, 1, 1)])
    assert [(each.local_queue, each.state) for each in result.outcomes] == [(f"{namespace}/main", "Finished")]
    assert result.notes[0].startswith("There are no LocalQueues")


def test_a_namespace_that_is_given_keeps_its_labels():
    objects = queue(namespaceSelector={"matchLabels": {"team": "b"}})
    assumed, given = (simulate(Setup(*objects, *more, namespace="lab"), [job("a", 0, 1, 1)]) for more in ([], [LAB]))
    assert (assumed.overall.finished, given.overall.stuck) == (1, 1)
    assert assumed.notes[0].startswith("These Namespaces are missing")


def test_without_nodes_quota_is_the_only_limit():
    topology = manifest("Topology", "racks", {"levels": [{"nodeLabel": "rack"}]})
    flavor = manifest("ResourceFlavor", "any", {"nodeLabels": {"pool": "a"}, "topologyName": "racks"})
    result = simulate(one_queue(topology, flavor), [job("a", 0, 9, 3), job("b", 0, 9, 3, required_topology="rack")])
    assert [each.runs[0].start for each in result.outcomes] == [0, 9]
    assert result.notes[0].startswith("There are no Nodes")


def test_a_memory_quota_in_bytes_is_mentioned():
    flavor = {"name": "any", "resources": [{"name": "memory", "nominalQuota": 512}]}
    setup = one_queue(resourceGroups=[{"coveredResources": ["memory"], "flavors": [flavor]}])
    assert "memory quota of under 1Mi" in next(setup.notes())
