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
        "device . attributes[ 'other.io' ].size() == 0 && ['a.io'].all(d, !has(device.capacity[[d][0]].x))",
        f"sets.contains(['A100', 'H100'], [{OWN}.model]) && sets.intersects([1], [1, 2])",
        "sets.equivalent([1, 1], [1])",
        f"[{OWN}.index, 4].max() == 4 && ['b', 'a'].min() == 'a' && [1, 2].sum() == 3 && [1.5, 1.0].sum() == 2.5",
        "[1, 1, 2].isSorted() && !['b', 'a'].isSorted()",
        "[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && ['a'].indexOf('b') == -1",
        f"{OWN}.model.indexOf('0') == 2 && 'aba'.lastIndexOf('a') == 2",
        "'aba'.indexOf('a', 1) == 2 && 'aba'.lastIndexOf('a', 1) == 0",
        "[[3], [1, 1]].flatten().distinct().sort().reverse().slice(0, 1) == [3] && lists.range(3) == [0, 1, 2]",
        "[1, 2].map(x, x * 2) == [2, 4] && [1, 2].sortBy(y, -y) == [2, 1]",
        f"{OWN}.exists(name, value, name == 'model' && value == 'A100') && [5, 6].existsOne(i, n, i == 1)",
        "[5].transformList(i, n, i + n) == [5] && {'a': 1}.transformMap(k, v, v + 1) == {'a': 2}",
        "device.capacity['gpu.io'].transformMap(k, v, v)['mem'].isGreaterThan(quantity('1'))",
        "{'a': 'b'}.transformMapEntry(k, v, {v: k}) == {'b': 'a'}",
        f"{OWN}.model.find('[0-9]+') == '100' && 'abc'.find('x') == '' && 'ab'.find('(a)(b)') == 'ab'",
        "'1 22 3'.findAll('[0-9]+') == ['1', '22', '3'] && '1 22 3'.findAll('[0-9]+', 2) == ['1', '22']",
        "'a-b-c'.replace('-', '') == 'abc' && 'aa'.replace('a', 'b', 1) == 'ba' && ['a', 'b'].join('/') == 'a/b'",
        "'%s %d%% %.1f %x'.format([dyn('a'), dyn(5), dyn(0.25), dyn(255)]) == 'a 5% 0.2 ff'",
        "ip('10.0.0.1').family() == 4 && ip('::1').isLoopback() && ip('::').isUnspecified()",
        "ip('10.0.0.1').isGlobalUnicast() && ip('fe80::1').isLinkLocalUnicast()",
        "ip('ff02::1').isLinkLocalMulticast()",
        "isIP('::1') && !isIP('010.0.0.1') && !isIP('fe80::1%eth0') && !isIP('::ffff:1.2.3.4')",
        "string(ip('2001:DB8::0:1')) == '2001:db8::1' && !ip.isCanonical('2001:DB8::1') && ip('::01') == ip('::1')",
        "cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('10.0.0.0/8').containsIP(ip('::1')) && !isCIDR('10.0.0.0')",
        "cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))",
        "cidr('10.0.0.1/8').masked() == cidr('10.0.0.0/8') && cidr('10.0.0.1/8').ip() == ip('10.0.0.1')",
        "cidr('::1/64').prefixLength() == 64 && string(cidr('10.0.0.1/8')) == '10.0.0.1/8'",
        "isURL('/path') && !isURL('relative') && !isURL('https://a:b:c/')",
        "url('https://a/b c').getScheme() == 'https'",
        "url('https://[::1]:80/').getHost() == '[::1]:80' && url('https://u@[::1]:80/').getHostname() == '::1'",
        "url('https://a:80/').getPort() == '80' && url('https://a/b c').getEscapedPath() == '/b%20c'",
        "url('/?k=a&k=b&e=').getQuery() == {'k': ['a', 'b'], 'e': ['']}",
        f"!format.dns1123Label().validate('a-1').hasValue() && format.dns1123Label().validate({OWN}.model).hasValue()",
        "format.named('date').value().validate('2024-02-30').value().size() == 1 && !format.named('x').hasValue()",
        "format.dns1035LabelPrefix().validate('a-') == optional.none() && format.uuid().validate('1').hasValue()",
        f"{OWN}.index < 0.5 && [1, 2].last().value() == 2",
        "quantity('2').asApproximateFloat() > 1 && 'ab'.charAt(1) == 'b' && strings.quote('a').size() == 3",
    ],
)
def test_holds_and_its_negation_does_not(expression):
    assert Selector(expression).matches(GPU)
    assert not Selector(f"!({expression}\n)").matches(GPU)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("device.driver ==", "^Syntax error"),
        ("nothing('x') == 1", "^undeclared reference to 'nothing'$"),
        ("url('x') == url('/')", "expected an absolute URL"),
        ("ip('x').isLoopback()", "does not appear to be an IP"),
        ("[].max() == 1", "empty"),
        ("'a'.find('(') == ''", "not a regular expression"),
        ("'%d'.format([]) == ''", "more clauses than arguments"),
        ("lists.range(1000000000).size() > 0", "at most 256 elements"),
        (f"{OWN}.missing == 1", "missing"),
        ("device.driver", "neither true nor false"),
        ("quantity('many') == quantity('1')", "not a quantity"),
        (f"{MEMORY}.isLessThan(semver('1.0.0'))", "expected a quantity"),
        ("b'quantity 1/0'.isLessThan(quantity('1'))", "expected a quantity"),
        (f"'{'a' * 40}'.replace // why\n ('', '{'b' * 40}') == ''", "at most 1024 characters"),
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
    assert cost_of("cel.bind(l, [1, 2], l.map(a, l.map(b, l.map(c, l))).flatten(3).distinct() == [])") > BUDGET
    doubling = "[1].all(i, v, [v + v + v].all(j, (w), w + w + w > 0))"
    assert cost_of(doubling) > 9 * cost_of(doubling.replace(" + v", " + 1").replace(" + w", " + 1")) - 1
    assert cost_of(f"{MEMORY}.compareTo(quantity('40Gi')) >= 0") * 100_000 < BUDGET
    assert cost_of(f"['H', 'A'].exists(letter, {OWN}.model.contains(letter))") * 5_000 < BUDGET


def test_without_the_cel_runtime_no_selector_passes():
    program = """if True:
        import sys
        sys.modules["cel_expr_python"] = None
        from pykueue.queueing.devices.inventory import Inventory
        try:
            list(Inventory().search(("true",)))
        except Exception as error:
            print(error)
    """
    assert "install pykueue with its extra `cel`" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_the_controller_starts_without_the_cel_runtime():
    program = "import sys, pykueue.controller.process; sys.exit('cel_expr_python' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
