import random
from fractions import Fraction

import pytest

from pykueue.api.quantity import MAX_AMOUNT, QuantityError, format_amount, format_decimal, parse, to_amount

NANO = Fraction(1, 10**9)


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        (3, 3),
        (0.1, Fraction(1, 10)),
        (1e21, 10**21),
        ("100m", Fraction(1, 10)),
        ("+.5", Fraction(1, 2)),
        ("-5.", -5),
        ("1.5Gi", 3 * 2**29),
        ("2k", 2000),
        ("1E", 10**18),
        ("1E3", 1000),
        ("1Ei", 2**60),
        ("12e-3", Fraction(12, 1000)),
        ("9007199254740993", 2**53 + 1),
        ("0.1n", NANO),
        ("-0.1n", -NANO),
        ("1e-999999999", NANO),
        ("1e999999999", 10**100),
        ("-1e999999999", -(10**100)),
        ("0e999999999", 0),
        (10**200, 10**100),
    ],
)
def test_parse(quantity, value):
    assert parse(quantity) == value


@pytest.mark.parametrize(
    "quantity",
    [
        "",
        ".",
        "Gi",
        "1K",
        "1gi",
        "1 Gi",
        " 1",
        "1\n",
        "1_000",
        "1/2",
        "1e1.5",
        "1e3m",
        "\u0661",
        "9" * 129,
        float("inf"),
    ],
)
def test_what_is_not_a_quantity(quantity):
    with pytest.raises(QuantityError, match="quantity"):
        parse(quantity)


@pytest.mark.parametrize(
    ("resource", "quantity", "amount"),
    [
        ("cpu", "1.5", 1500),
        ("cpu", "1u", 1),
        ("cpu", "1E", MAX_AMOUNT),
        ("memory", "1001m", 2),
        ("memory", "-1", 0),
        ("memory", "8Ei", MAX_AMOUNT),
    ],
)
def test_amounts_round_up_and_saturate(resource, quantity, amount):
    assert to_amount(resource, parse(quantity)) == amount


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 0, "0"),
        ("cpu", 1500, "1500m"),
        ("cpu", 2000, "2"),
        ("cpu", 2_000_000, "2k"),
        ("memory", 0, "0"),
        ("memory", 1536 * 2**20, "1536Mi"),
        ("memory", 10**9, "1G"),
        ("memory", 1_024_000, "1000Ki"),
        ("ephemeral-storage", 2**30, "1Gi"),
        ("hugepages-2Mi", 2**21, "2Mi"),
        ("example.com/gpu", 1024, "1024"),
        ("example.com/gpu-memory", 50 * 2**30, "50Gi"),
        ("example.com/gpu-memory", 10**18, "1E"),
        ("example.com/gpu-memory", 0, "0"),
        ("example.com/gpu", MAX_AMOUNT, str(MAX_AMOUNT)),
    ],
)
def test_amounts_are_written_canonically(resource, amount, text):
    assert format_amount(resource, amount) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (Fraction(2, 3), "666666666n"), (Fraction(-3, 2), "-1500m"), (NANO / 2, "0"), (10**21, "1000E")],
)
def test_decimals_are_truncated(value, text):
    assert format_decimal(Fraction(value)) == text


def test_an_amount_reads_back_as_itself():
    rng = random.Random(1)
    for _ in range(2000):
        resource = rng.choice(["cpu", "memory", "pods"])
        amount = min(rng.randrange(5000) * rng.choice([1000, 1024]) ** rng.randrange(7), MAX_AMOUNT)
        assert to_amount(resource, parse(format_amount(resource, amount))) == amount
