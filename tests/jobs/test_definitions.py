import pytest

from pykueue.jobs.definitions import why_inactive
from tests.jobs.kinds.samples import kind_of

OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def having(*leaves, **inner):
    return {"type": "object", "properties": dict.fromkeys(leaves, OPEN) | inner}


def items(schema):
    return {"type": "array", "items": schema}


@pytest.mark.parametrize(
    ("name", "spec", "lacks", "can_suspend"),
    [
        ("TrainJob", OPEN, None, None),
        ("TrainJob", having("suspend", "runtimePatches"), None, None),
        ("TrainJob", having("suspend", "podTemplateOverrides"), "spec.runtimePatches", True),
        ("TrainJob", having(), "spec.suspend and spec.runtimePatches", False),
        ("RayService", having(rayClusterConfig=having("suspend")), "spec.suspend", True),
        ("SparkApplication", having("mode"), "spec.suspend", False),
        ("PyTorchJob", OPEN | having(runPolicy=having("backoffLimit")), "spec.runPolicy.suspend", False),
        ("PyTorchJob", {"type": "object", "additionalProperties": having("suspend")}, None, None),
        ("AppWrapper", having("suspend", components=items(having("podSetInfos"))), None, None),
        ("AppWrapper", having("suspend", components=items(having())), "spec.components[*].podSetInfos", True),
        ("Simulation", having("suspend"), "spec.paused", False),
    ],
)
def test_a_field_that_the_crd_would_drop_makes_the_kind_inactive(name, spec, lacks, can_suspend):
    kind = kind_of(name)
    schemas = {"v0": having(), kind.resource.version: having(spec=spec)}
    versions = [{"name": version, "schema": {"openAPIV3Schema": schema}} for version, schema in schemas.items()]
    found = why_inactive(kind, {"spec": {"versions": versions}})
    assert (found and (found.problem.partition(" lacks ")[2], found.can_suspend)) == (lacks and (lacks, can_suspend))
