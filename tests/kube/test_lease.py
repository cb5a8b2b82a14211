import asyncio
import time

import pytest

from pykueue.api.resources import LEASE
from pykueue.kube import Fenced, Leadership
from pykueue.kube.client import MAX_IN_FLIGHT
from tests.kube.helpers import CONFIG_MAPS, config_map, until

pytestmark = pytest.mark.cluster


@pytest.fixture
def contender(namespace):
    def contender(client, identity, duration=2, renew_deadline=1.5):
        times = {"duration": duration, "renew_deadline": renew_deadline, "retry_period": 0.1}
        return Leadership(client, namespace, "lock", identity, **times)

    return contender


async def test_one_of_two_leads_and_a_release_hands_over_without_waiting(admin, spawn, contender, namespace):
    contenders = {spawn(each.acquire()): each for each in (contender(admin, name, 3600, 60) for name in "ab")}
    [won], [waiting] = await asyncio.wait(contenders, return_when=asyncio.FIRST_COMPLETED)
    leader, follower = contenders[won], contenders[waiting]
    await follower.release()  # not its to give away
    await asyncio.sleep(0.3)
    assert (leader.leads(), follower.leads()) == (True, False)
    await leader.release()
    await asyncio.wait_for(waiting, 30)
    assert (leader.leads(), follower.leads()) == (False, True)
    spec = (await admin.get(LEASE, f"{namespace}/lock"))["spec"]
    assert (spec["leaseTransitions"], spec["leaseDurationSeconds"]) == (1, 3600)


async def test_a_leader_that_is_cut_off_stops_before_the_next_starts(admin, client, proxy, spawn, contender):
    first, second = contender(client, "first"), contender(admin, "second")
    await first.acquire()
    holding, taking = spawn(first.hold()), spawn(second.acquire())
    proxy.go_silent("PUT")  # one silent connection is survived
    await asyncio.sleep(2.5)
    assert (first.leads(), second.leads()) == (True, False)
    proxy.go_silent("PUT", times=100)
    await holding
    assert not second.leads()
    await taking
    assert (first.leads(), second.leads()) == (False, True)


async def test_a_leader_that_was_frozen_starts_no_write(client, proxy, contender, namespace):
    leader = contender(client, "a", renew_deadline=1)
    client = client.fenced(leader.leads)
    await leader.acquire()
    time.sleep(1)  # noqa: ASYNC251 (as under SIGSTOP, no task gets to notice)
    with pytest.raises(Fenced):
        await client.create(CONFIG_MAPS, config_map(namespace, "a"))
    await leader.hold()
    assert not proxy.requests("PUT")


@pytest.mark.parametrize("deleted", [False, True])
async def test_anothers_lease_lasts_its_own_duration_by_our_clock(admin, spawn, contender, namespace, deleted):
    spec = {"holderIdentity": "go", "leaseDurationSeconds": 1, "renewTime": "2001-01-01T00:00:00.000000Z"}
    await admin.create(LEASE, {"metadata": {"namespace": namespace, "name": "lock"}, "spec": spec})
    ours = contender(admin, "ours", 3600, 60)
    started = time.monotonic()
    taking = spawn(ours.acquire())
    if deleted:
        await until(lambda: ours._holder == "go")
        await admin.delete(LEASE, f"{namespace}/lock")
    await asyncio.wait_for(taking, 30)
    assert time.monotonic() - started >= 1


async def test_leadership_ends_when_another_holder_is_seen(admin, contender, namespace):
    leader = contender(admin, "a", 3600, 600)
    await leader.acquire()
    await admin.patch(LEASE, f"{namespace}/lock", {"spec": {"holderIdentity": "usurper"}})
    await asyncio.wait_for(leader.hold(), 30)
    assert not leader.leads()


async def test_a_lease_does_not_queue_behind_other_requests(client, proxy, spawn, contender, namespace):
    proxy.go_silent("PATCH", times=MAX_IN_FLIGHT)
    for _ in range(MAX_IN_FLIGHT + 10):
        spawn(client.patch(CONFIG_MAPS, f"{namespace}/a", {}))
    await until(lambda: len(proxy.seen) == MAX_IN_FLIGHT)
    await asyncio.wait_for(contender(client, "a").acquire(), 20)
    assert len(proxy.requests("PATCH")) == MAX_IN_FLIGHT
