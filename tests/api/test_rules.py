"""Our evaluation of the CRDs' rules, against the CEL runtime."""

import random
import re
import subprocess
import sys

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional

from pykueue.api.crds import custom_resource_definitions
from pykueue.api.rules import holds


def rules_in(schema):
    yield from ((each["rule"], schema) for each in schema.get("x-kubernetes-validations", ()))
    for inner in (*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")):
        if inner:
            yield from rules_in(inner)


def sample(schema, rule, choose):
    """A value of the schema's shape, made of the fields and texts that the rule names."""
    match schema.get("type"):
        case "object" if "properties" in schema:
            named = {name: each for name, each in schema["properties"].items() if re.search(rf"\b{name}\b", rule)}
            kept = [name for name in named if name in schema.get("required", ()) or choose.random() < 0.7]
            return {name: sample(named[name], rule, choose) for name in kept}
        case "object":
            return choose.choice([{}, {"key": "value"}])
        case "array":
            return [sample(schema["items"], rule, choose) for _ in range(choose.randint(schema.get("minItems", 0), 2))]
        case "integer":
            return choose.randrange(3)
        case "boolean":
            return choose.random() < 0.5
        case "string" if schema.get("format") == "date-time":
            return choose.choice(["2027-03-01T01:00:00Z", "2027-03-01T01:30:00+01:00", "2027-03-01T02:00:00+01:00"])
    return choose.choice([*re.findall("'([^']*)'", rule), "one", "other"])


def test_every_rule_agrees_with_the_cel_runtime():
    environment = cel.NewEnv(variables={"self": cel.Type.DYN}, extensions=[ext_optional.ExtOptional()])
    schemas = (crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in custom_resource_definitions())
    rules = {rule: inner for schema in schemas for rule, inner in rules_in(schema) if "oldSelf" not in rule}
    assert len(rules) > 20
    for rule, schema in rules.items():
        program, choose, outcomes = environment.compile(rule), random.Random(rule), set()
        for count in range(5000):
            value = sample(schema, rule, choose)
            outcomes.add(expected := program.eval(data={"self": value}).value() is True)
            assert holds(rule, value) == expected, (rule, value)
            if count > 50 and len(outcomes) == 2:
                break
        assert outcomes == {True, False}, rule


def test_the_simulator_needs_no_cel_runtime():
    program = "import sys; sys.modules['cel_expr_python'] = None; import pykueue.simulator, pykueue.api.openapi"
    subprocess.run([sys.executable, "-c", program], check=True)
