import pytest

from pykueue.api.clock import GO_UNITS, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("1h30m", 5400), ("1.5h", 5400), (".5m", 30), ("2.m", 120), ("250ms", 0.25), ("1d1s", 86401)],
)
def test_terms_are_summed(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "30", "s", "1h30", "-1s", "1 h", "1H", "1w", "1hm", "1e3s", "1s\n"])
def test_other_texts_are_no_duration(text):
    assert parse_duration(text) is None


def test_kubernetes_knows_no_days():
    assert parse_duration("1d", GO_UNITS) is None
