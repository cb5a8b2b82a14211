"""What must hold in every world, checked by an oracle after every decision."""

from collections import Counter

import pytest

from tests.scheduler.worlds import ChangingWorld, CrowdedWorld, World

STEPS = 25
MOST_EVICTIONS_IN_A_STEP = 6


def play(seed, after_deciding=lambda world: None, kind=World):
    """Yields the world each time that it has settled, and whether that followed a wake-up."""
    world = kind(seed)
    decide = world.cluster.decide

    def checked():
        decisions = decide()
        after_deciding(world)
        return decisions

    world.cluster.decide = checked
    for _ in range(STEPS):
        woken = world.step()
        world.cluster.settle(lambda victims: [world.random.choice(sorted(victims))])
        yield world, woken


def assert_within_limits(world):
    assert world.within_limits(world.usage())


def assert_usage_is_the_sum_of_charges(world):
    booked, tallied = Counter(), Counter()
    for name in world.specs:
        queue = world.cluster.scheduler.cluster_queue(name)
        for (flavor, resource), account in queue.accounts.items():
            unit = 1000 if resource == "cpu" else 1
            booked[name, flavor, resource] = account.used / unit
            tallied[name, flavor, resource] = queue.counts.reserved_usage[flavor, resource] / unit
        for cohort in list(queue.path())[1:]:
            for pair, account in cohort.accounts.items():
                parts = [child.account(pair) for child in cohort.children]
                assert account.used == sum(max(0, part.used - part.guaranteed) for part in parts)
    assert booked == tallied == world.usage()


@pytest.mark.parametrize("seed", range(80))
def test_no_limit_is_exceeded_even_while_victims_still_run(seed):
    for world, _ in play(seed, assert_within_limits):
        assert set(world.cluster.grants) == {record.key for record in world.cluster.charged()}


@pytest.mark.parametrize("seed", range(100, 160))
def test_usage_equals_the_sum_of_charges(seed):
    for world, _ in play(seed, assert_usage_is_the_sum_of_charges):
        waiting = len(world.cluster.submitted) - len(world.cluster.grants)
        assert sum(world.cluster.scheduler.counts(name).pending for name in world.specs) == waiting


@pytest.mark.parametrize("seed", range(180, 280))
def test_after_a_wake_up_nothing_waits_that_fits_in_unheld_quota(seed):
    for world, woken in play(seed):
        waiting = {name: record for name, record in world.cluster.submitted.items() if name not in world.cluster.grants}
        # Once every victim has left, only the head of a StrictFIFO queue still holds quota back.
        holders = [
            spec
            for record in waiting.values()
            if (spec := world.specs[record.cluster_queue])["queueingStrategy"] == "StrictFIFO"
            and spec["preemption"]["reclaimWithinCohort"] != "Any"
        ]
        if woken and not holders:
            best_effort = [
                n for n, r in waiting.items() if world.specs[r.cluster_queue]["queueingStrategy"] != "StrictFIFO"
            ]
            assert [name for name in best_effort if world.fits(name)] == []


@pytest.mark.parametrize("first", range(500, 530, 10))
def test_in_a_crowded_world_nothing_waits_that_fits(first):
    checked = 0
    for seed in range(first, first + 10):
        for world, woken in play(seed, kind=CrowdedWorld):
            waiting = world.cluster.submitted.keys() - world.cluster.grants.keys()
            assert not woken or [name for name in waiting if world.fits(name)] == []
            checked += woken and bool(waiting)
    assert checked > 0.75 * 10 * STEPS


@pytest.mark.parametrize("first", range(600, 660, 10))
def test_with_several_pod_sets_and_edits_in_flight_the_accounts_stay_true(first):
    seen = Counter()

    def check_then_edit(world):
        assert_usage_is_the_sum_of_charges(world)
        assert world.was_over or world.within_limits(world.usage())  # only an edit can put usage past a limit
        seen.update(steps=1, within=not world.was_over, several=any(len(g) > 1 for g in world.cluster.grants.values()))
        if world.random.random() < (0.3 if world.cluster.leaving else 0.04):
            world.edit()
            seen.update(edits=1, beside_victims=bool(world.cluster.leaving))
        world.was_over = not world.within_limits(world.usage())

    for seed in range(first, first + 10):
        for world, _ in play(seed, check_then_edit, ChangingWorld):
            assert world.cluster.leaving == {}
    assert min(seen["within"], seen["several"]) > seen["steps"] / 2, seen
    assert seen["edits"] >= 10 and seen["beside_victims"], seen


@pytest.mark.parametrize("seed", range(300, 400))
def test_evictions_stop(seed):
    before = Counter()
    for world, _ in play(seed):
        assert max((world.cluster.evictions - before).values(), default=0) <= MOST_EVICTIONS_IN_A_STEP
        assert world.cluster.decide() == []
        before = world.cluster.evictions.copy()
