from datetime import UTC, datetime, timedelta

from pykueue.api.conditions import Condition, find, is_true, put, without

THEN = datetime(2026, 1, 1, tzinfo=UTC)
NOW = THEN + timedelta(minutes=1)
READY, DONE = BOTH = Condition("Ready", "True", "Up", "", THEN, 1), Condition("Done", "False", "Busy", "", THEN, 1)


def test_reading():
    assert (find(BOTH, "Done"), find(BOTH, "Other")) == (DONE, None)
    assert [is_true(BOTH, type) for type in ("Ready", "Done", "Other")] == [True, False, False]


def test_no_change_returns_the_same_tuple():
    assert put(BOTH, "Ready", True, "Up", "", now=NOW, generation=2) is BOTH
    assert without(BOTH, "Other") is BOTH


def test_a_new_reason_keeps_the_time_and_the_position():
    expected = Condition("Ready", "True", "Again", "", THEN, 2)
    assert put(BOTH, "Ready", True, "Again", "", now=NOW, generation=2) == (expected, DONE)


def test_a_flip_moves_the_time_in_whole_seconds():
    flipped = put(BOTH, "Ready", False, "Up", "", now=NOW.replace(microsecond=7), generation=2)
    assert flipped[0] == Condition("Ready", "False", "Up", "", NOW, 2)


def test_adding_and_removing():
    assert put((READY,), "Done", False, "Busy", "", now=THEN, generation=1) == BOTH
    assert without(BOTH, "Ready") == (DONE,)


def test_a_long_message_is_cut_between_characters_and_then_stands():
    once = put((), "Ready", True, "Up", "€" * 20_000, now=NOW, generation=1)
    assert once[0].message == "€" * (32768 // 3)
    assert put(once, "Ready", True, "Up", "€" * 20_000, now=NOW, generation=1) is once
