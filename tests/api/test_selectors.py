import pytest

from pykueue.api.core import LabelSelector, SelectorRequirement, Taint, Toleration
from pykueue.api.selectors import matches, requirement_matches, tolerates

LABELS = {"team": "red", "cores": "16"}


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, False),
        (LabelSelector(), True),
        (LabelSelector({"team": "red"}), True),
        (LabelSelector({"zone": ""}), False),
        (LabelSelector({"team": "red"}, (SelectorRequirement("zone", "Exists"),)), False),
    ],
)
def test_selectors(selector, expected):
    assert matches(selector, LABELS) is expected


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("team In blue red", True),
        ("zone In red", False),
        ("team NotIn red", False),
        ("zone NotIn red", True),
        ("team Exists", True),
        ("team DoesNotExist", False),
        ("zone DoesNotExist", True),
        ("cores Gt 9", True),
        ("cores Gt 16", False),
        ("cores Lt 100", True),
        ("cores Lt 1_00", False),
        ("cores Gt 1 2", False),
        ("team Gt 1", False),
        ("zone Lt 1", False),
        ("team Near red", False),
    ],
)
def test_requirements(requirement, expected):
    key, operator, *values = requirement.split()
    assert requirement_matches(SelectorRequirement(key, operator, tuple(values)), LABELS) is expected


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        (Toleration(operator="Exists"), True),
        (Toleration("spot", "Exists"), True),
        (Toleration("spot", value="yes"), True),
        (Toleration("spot", "Equal", "yes", "NoSchedule"), True),
        (Toleration("spot"), False),
        (Toleration("gpu", "Exists"), False),
        (Toleration("spot", "Exists", effect="NoExecute"), False),
        (Toleration("spot", "Near", "yes"), False),
    ],
)
def test_tolerations(toleration, expected):
    assert tolerates([toleration], Taint(key="spot", value="yes", effect="NoSchedule")) is expected


@pytest.mark.parametrize(
    ("operator", "value", "expected"),
    [("Gt", "900", True), ("Gt", "950", False), ("Lt", "1000", True), ("Lt", "900", False), ("Gt", "high", False)],
)
def test_a_numeric_toleration_compares_the_taints_value_with_its_own(operator, value, expected):
    toleration = Toleration(key="sla", operator=operator, value=value)
    assert tolerates([toleration], Taint(key="sla", value="950", effect="NoSchedule")) is expected
