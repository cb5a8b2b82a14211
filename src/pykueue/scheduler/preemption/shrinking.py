"""Sparing elastic victims: each loses only the pods that the preemptor needs, unless its minimum is still too much."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from pykueue.scheduler.journal import Journal, trial
from pykueue.scheduler.preemption.search import Search, Victim, take_out
from pykueue.scheduler.records import Reserved


def _can_shrink(victim: Victim) -> bool:
    workload = victim.workload
    is_elastic = workload.elastic is not None and workload.elastic.least < workload.elastic.pods
    return is_elastic and victim.queue.policy.preemption.shrink_elastic_jobs and not workload.evicted


def shrink_instead(search: Search, journal: Journal, victims: list[Victim], *, borrowing: bool = True) -> list[Victim]:
    """The victims, with each that can be shrunk in place of evicted. All of them are taken out in `journal`."""
    if not any(victim.workload.elastic for victim in victims):
        return victims
    has_room = partial(search.has_room, borrowing=borrowing)
    chosen = {victim.workload.key: victim for victim in victims}
    for whole in filter(_can_shrink, reversed(victims)):
        peers = (whole._replace(workload=each) for each in _peers(search, whole) if each.key not in chosen)
        cuts: list[Victim] = []
        with trial() as attempt:
            take_out(attempt, [whole], 1)
            for victim in filter(_can_shrink, (whole, *peers)):
                cuts.append(_cut(victim, 0))
                take_out(attempt, cuts[-1:])
                if has_room():
                    break
            else:
                continue
        take_out(journal, [whole], 1)
        take_out(journal, cuts)
        chosen |= {cut.workload.key: cut for cut in cuts}
    for key, cut in reversed(list(chosen.items())):
        if cut.keeps is not None:
            whole = cut._replace(workload=cut.queue.running[key])
            take_out(journal, [cut], 1)
            chosen[key] = _gentlest(whole, has_room)
            take_out(journal, [chosen[key]])
    return [victim for victim in chosen.values() if victim.keeps is None or any(victim.workload.usage.values())]


def _peers(search: Search, victim: Victim) -> list[Reserved]:
    """The candidates of the victim's ClusterQueue that have no higher priority, in the order of victims."""
    found = [each for each in search.candidates(victim.queue) if each.priority <= victim.workload.priority]
    return [each for _, each in sorted(search.ranked(found, victim.queue))]


def _cut(victim: Victim, pods: int) -> Victim:
    """The victim cut to so many pods, or to its minimum. The record then has only the usage that it loses."""
    workload = victim.workload
    assert workload.elastic is not None
    keeps = max(pods, workload.elastic.least)
    kept = workload.shrunk(keeps).usage
    lost = {pair: amount - kept[pair] for pair, amount in workload.usage.items()}
    return victim._replace(workload=replace(workload, usage=lost), keeps=keeps)


def _gentlest(victim: Victim, has_room: Callable[[], bool]) -> Victim:
    """The smallest cut that makes room."""

    def lacks_room(pods: int) -> bool:
        with trial() as journal:
            take_out(journal, [_cut(victim, pods)])
            return not has_room()

    elastic = victim.workload.elastic
    assert elastic is not None
    sizes = range(elastic.least + 1, elastic.pods + 1)
    return _cut(victim, elastic.least + bisect_left(sizes, True, key=lacks_room))
