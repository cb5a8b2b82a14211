import pytest

from pykueue.api.config import ConfigurationError
from pykueue.api.config.loading import configuration_of

CAPACITY_ON = {"KueueDRAIntegrationConsumableCapacity": True}


def source(kind, name="memory", driver="gpu.io", expression="true"):
    return {kind: {"name": name, "driver": driver, "deviceSelector": {"cel": {"expression": expression}}}}


def load(*sources_by_mapping, gates=CAPACITY_ON):
    mappings = [
        {"name": f"x.io/r{n}", "deviceClassNames": ["gpu"], "sources": each}
        for n, each in enumerate(sources_by_mapping)
    ]
    header = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
    return configuration_of({**header, "featureGates": gates, "resources": {"deviceClassMappings": mappings}}, "file")


def test_a_class_can_be_charged_by_two_counters_or_by_a_capacity():
    assert len(load([source("counter")], [source("counter", "cores")], gates={}).resources.device_class_mappings) == 2
    (mapping,) = load([source("capacity", "gpu.io/memory_2")]).resources.device_class_mappings
    assert mapping.sources[0].measured.name == "gpu.io/memory_2"


def test_a_capacity_needs_its_gate():
    with pytest.raises(ConfigurationError, match="switch KueueDRAIntegrationConsumableCapacity on"):
        load([source("capacity")], gates={})


@pytest.mark.parametrize(
    ("mappings", "problem"),
    [
        ([[{}]], r"sources\[0\]: is empty"),
        ([[source("counter") | source("capacity")]], "both a counter and a capacity"),
        ([[source("counter"), source("capacity")]], "both a counter and a capacity"),
        ([[source("counter", "Memory")]], r"counter\.name: .* is not valid"),
        ([[source("capacity", "gpu-memory")]], r"capacity\.name: .* is not valid"),
        ([[source("counter", driver="d" * 60 + ".com")]], "driver: is too long"),
        ([[source("counter", expression=" ")]], "expression: is empty"),
        ([[source("counter")], [source("counter")]], "gpu is in both"),
        ([[source("counter")], []], "gpu is in both"),
    ],
)
def test_a_wrong_source_is_refused_by_name(mappings, problem):
    with pytest.raises(ConfigurationError, match=problem):
        load(*mappings)
