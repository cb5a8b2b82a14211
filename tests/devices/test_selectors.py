import subprocess
import sys

import msgspec
import pytest

from pykueue.api.devices import Device
from pykueue.queueing.devices.cost import SelectorError, cost_of
from pykueue.queueing.devices.inventory import BUDGET
from pykueue.queueing.devices.selectors import Selector, as_variable

ATTRIBUTES = {
    "model": {"string": "A100"},
    "index": {"int": 0},
    "ecc": {"bool": False},
    "firmware": {"version": "1.10.2-rc.2+build"},
    "pci.io/root": {"string": "r1"},
}
GPU = as_variable("gpu.io", msgspec.convert({"attributes": ATTRIBUTES, "capacity": {"mem": {"value": "40Gi"}}}, Device))
OWN, MEMORY = "device.attributes['gpu.io']", "device.capacity['gpu.io'].mem"


@pytest.mark.parametrize(
    "expression",
    [
        "device.driver == 'gpu.io'",
        f"{OWN}.model == 'A100' && {OWN}.index < 1 && !{OWN}.ecc",
        'device.attributes["pci.io"].root in ["r1", "r2"]',
        "device.attributes[device.driver].model.lowerAscii().matches('^a[0-9]+$')",
        "!has(device.attributes['other.io'].model) && !('other.io' in device.attributes)",
        "device.capacity['other.io'].size() == 0",
        f"{OWN}.?missing.orValue('x') == 'x'",
        f"cel.bind(gpu, {OWN}, gpu.model.startsWith('A') && gpu.index == 0)",
        f"['H', 'A'].exists(letter, {OWN}.model.contains(letter))",
        f"{OWN}.missing == 1 || true",
        "\"device.attributes['a']\".size() == 22 // it's map(",
        f"{MEMORY} == quantity('40960Mi') && {MEMORY}.compareTo(quantity('40Gi')) == 0",
        f"{MEMORY}.isGreaterThan(quantity('40G')) && {MEMORY}.isLessThan(quantity('1Ti'))",
        "quantity('1').add(quantity('500m')).add(1).sub(2).sub(quantity('1')).asApproximateFloat() == -0.5",
        "quantity('2k').asInteger() == 2000 && !quantity('1m').isInteger() && sign(quantity('-3')) == -1",
        "isQuantity('1Gi') && !isQuantity('1GB') && isSemver('1.0.0') && !isSemver('v1') && isSemver('v1', true)",
        f"{OWN}.firmware.isGreaterThan(semver('1.9.0')) && {OWN}.firmware.isLessThan(semver('1.10.2'))",
        f"{OWN}.firmware.isLessThan(semver('1.10.2-rc.10')) && {OWN}.firmware == semver('1.10.2-rc.2')",
        f"cel.bind(v, {OWN}.firmware, [v.major(), v.minor(), v.patch()] == [1, 10, 2])",
        "semver('v01.2', true) == semver('1.2.0') && semver('1.0.0-1').isLessThan(semver('1.0.0-a'))",
    ],
)
def test_holds_and_its_negation_does_not(expression):
    assert Selector(expression).matches(GPU)
    assert not Selector(f"!({expression}\n)").matches(GPU)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("device.driver ==", "^Syntax error"),
        ("url('x') == 1", "^undeclared reference to 'url'$"),
        (f"{OWN}.missing == 1", "missing"),
        ("device.driver", "neither true nor false"),
        ("quantity('many') == quantity('1')", "not a quantity"),
        (f"{MEMORY}.isLessThan(semver('1.0.0'))", "expected a quantity"),
        ("b'quantity 1/0'.isLessThan(quantity('1'))", "expected a quantity"),
        ("[1].map(x, [x, x]) == []", r"map\(\) is not supported"),
        ("'a'.replace // why\n ('', 'b') == ''", r"replace\(\) is not supported"),
        ("cel.bind((a), 1, a == a)", "plain name"),
        ("(" * 300 + "true" + ")" * 300, "recursion limit"),
        ("true" + " " * 20_000, "longer than"),
        ("{0}.all(a, {0}.all(b, true))".format(list(range(200))), "budget exceeded"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_evaluated_says_why(expression, reason):
    with pytest.raises(SelectorError, match=reason):
        Selector(expression).matches(GPU)


def test_values_that_multiply_are_beyond_the_budget_and_ordinary_selectors_far_within_it():
    growing = "v8.size() > 0"
    for level in range(8, 0, -1):
        growing = f"cel.bind(v{level}, {' + '.join([f'v{level - 1}'] * 10)}, {growing})"
    assert cost_of(f"cel.bind(v0, 'text', {growing})") > BUDGET
    assert cost_of(f"{MEMORY}.compareTo(quantity('40Gi')) >= 0") * 100_000 < BUDGET
    assert cost_of(f"['H', 'A'].exists(letter, {OWN}.model.contains(letter))") * 5_000 < BUDGET


def test_without_the_cel_runtime_no_selector_passes():
    program = """if True:
        import sys
        sys.modules["cel_expr_python"] = None
        from pykueue.queueing.devices.inventory import Inventory
        print(Inventory().shortfall(("true",), 0))
    """
    assert "install pykueue with its extra `cel`" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_the_controller_starts_without_the_cel_runtime():
    program = "import sys, pykueue.controller.process; sys.exit('cel_expr_python' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
