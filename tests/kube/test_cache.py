"""How the cache orders racing news. `a1@5` is the object named a, in its first incarnation, at version 5."""

import random

import pytest

from pykueue.api.meta import ObjectMeta, Untyped
from pykueue.kube.cache import Cache
from pykueue.kube.decoding import Unreadable


def item(text):
    uid, version = text.removesuffix("?").split("@")
    metadata = ObjectMeta(name=uid[0], uid=uid, resource_version=version)
    return Unreadable(metadata, "broken") if text.endswith("?") else Untyped(metadata, {})


def show(item):
    return f"{item.metadata.uid}@{item.metadata.resource_version}" if item else ""


def merge(cache, version, *texts):
    return cache.merge_list({text[0]: cache.listed(item(text)) for text in texts}, int(version))


def play(cache, script):
    steps = {
        "watch": lambda text: cache.watched(item(text)),
        "deleted": lambda text: cache.watched_deletion(item(text).metadata),
        "bookmark": lambda version: cache.advance(int(version)),
        "answer": lambda text: cache.answered(item(text)),
        "gone": lambda text: cache.answered_gone(item(text).metadata),
        "ask": cache.list_started,
        "list": lambda *words: list(merge(cache, *words)),
    }
    changes = []
    cache.subscribe(lambda old, new: changes.append(f"{show(old)}>{show(new)}"))
    for step in script.split(";"):
        verb, *words = step.split()
        steps[verb](*words)
    return " ".join(changes)


def leftovers(cache):
    return [
        *cache._tombstones,
        *cache._unconfirmed,
        *cache._listed,
        *cache._answered_keys,
        *(cache._answered_during_list or ()),
    ]


CASES = {
    "the echo of a write": ("answer a1@5; watch a1@5", ">a1@5"),
    "an answer after its echo": ("watch a1@5; answer a1@5", ">a1@5"),
    "a late event": ("answer a1@7; watch a1@5; watch a1@7", ">a1@7"),
    "versions are numbers": ("watch a1@9; watch a1@10", ">a1@9 a1@9>a1@10"),
    "a deletion at the same version": ("answer a1@5; deleted a1@5", ">a1@5 a1@5>"),
    "events repeated after a deletion": ("watch a1@5; deleted a1@6; watch a1@5; deleted a1@6", ">a1@5 a1@5>"),
    "an answer after the deletion": ("watch a1@5; deleted a1@6; answer a1@5", ">a1@5 a1@5>"),
    "older events after a 404": ("watch a1@5; gone a1@5; watch a1@6; deleted a1@7", ">a1@5 a1@5>"),
    "a 404 about a predecessor": ("watch a2@8; gone a1@5", ">a2@8"),
    "a new UID": ("watch a1@5; answer a2@8; deleted a1@6; watch a2@8", ">a1@5 a1@5> >a2@8"),
    "two lives ahead of the watch": (
        "answer a1@5; gone a1@5; answer a2@7; gone a2@7; watch a1@5; deleted a1@6; watch a2@7; deleted a2@8",
        ">a1@5 a1@5> >a2@7 a2@7>",
    ),
    "a list reports changes only": (
        "list 3 a1@1 b1@2 c1@3; list 9 a1@1 b1@7 d1@8",
        ">a1@1 >b1@2 >c1@3 c1@3> b1@2>b1@7 >d1@8",
    ),
    "a write during a list": ("watch a1@5; ask; answer a1@8; list 6 a1@5", ">a1@5 a1@5>a1@8"),
    "a creation during a list": ("ask; answer a1@8; list 6", ">a1@8"),
    "a deletion during a list": ("watch a1@5; ask; gone a1@5; list 7 a1@6; deleted a1@8", ">a1@5 a1@5>"),
    "a write that the list saw overwritten": ("ask; answer a1@5; list 7 a1@6", ">a1@5 a1@5>a1@6"),
    "a write that the list saw deleted": ("ask; answer a1@5; list 7", ">a1@5 a1@5>"),
    "a list ends a tombstone": ("watch a1@5; gone a1@5; ask; list 7", ">a1@5 a1@5>"),
    "a restore": (
        "watch a1@90; watch b1@91; ask; list 10 a1@4; watch a1@11",
        ">a1@90 >b1@91 b1@91> a1@90>a1@4 a1@4>a1@11",
    ),
    "a restore brings back the dead": ("watch a1@90; gone a1@90; ask; list 10 a1@4", ">a1@90 a1@90> >a1@4"),
    "the last good version stays": ("watch a1@5; watch a1@6?; list 7 a1@6?; watch a1@8", ">a1@5 a1@5>a1@8"),
    "but not for a successor": ("watch a1@5; list 9 a2@8?", ">a1@5 a1@5>"),
}


@pytest.mark.parametrize("selective", [False, True])
@pytest.mark.parametrize(("script", "changes"), CASES.values(), ids=CASES)
def test_ordering(script, changes, selective):
    cache = Cache("Thing", selective=selective)
    assert play(cache, script) == changes
    assert set(leftovers(cache)) <= set(cache.objects)


def test_an_answer_outside_the_selector_is_dropped_once_the_watch_passes_it():
    cache = Cache("Thing", selective=True)
    assert play(cache, "answer a1@5; answer b1@6; watch b1@6; bookmark 9") == ">a1@5 >b1@6 a1@5>"
    assert not leftovers(cache)


def test_an_old_answer_in_the_middle_of_a_merge_shows_the_listed_state_at_once():
    cache = Cache("Thing")
    play(cache, "list 2 a1@1 b1@2; ask")
    steps = merge(cache, 9, "a1@7", "b1@8")
    next(steps)
    assert play(cache, "answer b1@5") == "b1@2>b1@8"
    assert list(steps) == []


def test_indexes_are_current_when_handlers_run_and_a_failing_handler_stops_nothing(caplog):
    cache = Cache("Thing")
    play(cache, "watch a1@1")
    parity = cache.index(lambda thing: [str(int(thing.metadata.resource_version) % 2)] * 2)
    odd = []
    cache.subscribe(lambda old, new: 1 / 0)
    cache.subscribe(lambda old, new: odd.append([show(thing) for thing in parity["1"]]))
    play(cache, "watch b1@3; watch a1@5; watch a1@6; deleted b1@7; deleted a1@8")
    assert odd == [["a1@1", "b1@3"], ["a1@5", "b1@3"], ["b1@3"], [], []]
    assert not parity._members
    assert "a handler failed on Thing b" in caplog.text


class Race:
    """A history of changes, of which the cache hears in every order that the network allows."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.cache = Cache("Thing")
        self.truth, self.events, self.answers, self.snapshot = {}, [], {}, None
        self.version = 0

    def change(self):
        name = self.rng.choice("ab")
        self.version += 1
        uid = self.truth[name].metadata.uid if name in self.truth else f"{name}{self.version}"
        new = item(f"{uid}@{self.version}")
        deleted = name in self.truth and self.rng.random() < 0.4
        self.events.append((deleted, new))
        self.truth[name] = new
        if deleted:
            del self.truth[name]
        if self.rng.random() < 0.6:
            self.answers.setdefault(name, (deleted, new))

    def answer(self):
        if self.answers:
            deleted, new = self.answers.pop(self.rng.choice(list(self.answers)))
            self.cache.answered_gone(new.metadata) if deleted else self.cache.answered(new)
            cached = self.cache.objects.get(new.metadata.key)
            assert deleted or cached == new or self.cache.has_passed(new.metadata)

    def watch(self):
        if self.events and not self.snapshot:
            deleted, new = self.events[0] if self.rng.random() < 0.2 else self.events.pop(0)
            self.cache.watched_deletion(new.metadata) if deleted else self.cache.watched(new)

    def list(self):
        if self.snapshot:
            list(self.cache.merge_list(*self.snapshot))
            self.snapshot = None
        else:
            self.cache.list_started()
            self.snapshot, self.events = (
                ({key: self.cache.listed(each) for key, each in self.truth.items()}, self.version),
                [],
            )


def test_any_race_ends_in_the_truth_and_leaves_nothing_behind():
    for seed in range(2000):
        race = Race(seed)
        for step in race.rng.choices([race.change, race.answer, race.watch, race.list], [4, 3, 3, 1], k=30):
            step()
        if race.snapshot:
            race.list()
        while race.events or race.answers:
            race.rng.choice([race.watch, race.answer])()
        assert (race.cache.objects, leftovers(race.cache)) == (race.truth, []), f"seed {seed}"
