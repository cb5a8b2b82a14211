"""A `topologyAssignment` as a plain list of domains, and back.

Node names are long and much alike, so the stored form writes what a run of them shares only once. That is what lets
tens of thousands of nodes fit in one Workload.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, repeat
from posixpath import commonprefix

import msgspec

from pykueue.api.topology import IndividualValues, LevelValues, PodCounts, TopologyAssignment, TopologySlice

HOSTNAME = "kubernetes.io/hostname"
MAX_SLICES = 1000
MAX_SLICE_DOMAINS = 100_000

Path = tuple[str, ...]
"""A domain's label values, from the widest level down."""
Domains = tuple[tuple[Path, int], ...]
"""Each domain with its number of pods, in the order of the pods' ranks."""


def decode(assignment: TopologyAssignment) -> Domains:
    return tuple(domain for part in assignment.slices for domain in _domains_of(part))


def encode(levels: tuple[str, ...], domains: Domains) -> TopologyAssignment:
    slices = _slices([domains])
    if levels == (HOSTNAME,) and len(domains) > 2:
        slices = min(_slices(_runs_by_prefix(domains)), slices, key=lambda each: len(msgspec.json.encode(each)))
    return TopologyAssignment(levels, slices)


def _domains_of(part: TopologySlice) -> Iterator[tuple[Path, int]]:
    counts = part.pod_counts
    if not any(values.individual for values in part.values_per_level):
        # One domain, however often it is said: nothing bounds `domainCount` here.
        path = tuple(values.universal or "" for values in part.values_per_level)
        return iter([(path, sum(counts.individual) or (counts.universal or 0) * part.domain_count)])
    paths = zip(*map(_column, part.values_per_level), strict=False)
    return zip(paths, counts.individual or repeat(counts.universal or 0), strict=False)


def _column(values: LevelValues) -> Iterator[str]:
    if (each := values.individual) is None:
        return repeat(values.universal or "")
    return (each.prefix + root + each.suffix for root in each.roots)


def _runs_by_prefix(domains: Domains) -> list[Domains]:
    """The domains split into runs of one node pool: the longest dashed prefix that a name shares."""
    prefixes = [[name[: at + 1] for at, letter in enumerate(name[:-1]) if letter == "-"] for (name,), _ in domains]
    seen = Counter(prefix for each in prefixes for prefix in each)
    shared = [["", *(prefix for prefix in each if seen[prefix] > 1)] for each in prefixes]
    for dashes in range(max(map(len, shared)) - 1, 0, -1):
        pools = [each[min(dashes, len(each) - 1)] for each in shared]
        runs = [tuple(domains[i] for i in run) for _, run in groupby(range(len(domains)), pools.__getitem__)]
        if len(runs) + len(domains) // MAX_SLICE_DOMAINS <= MAX_SLICES:
            return runs
    return [domains]


def _slices(runs: list[Domains]) -> tuple[TopologySlice, ...]:
    step = MAX_SLICE_DOMAINS
    return tuple(_slice(run[start : start + step]) for run in runs for start in range(0, len(run), step))


def _slice(domains: Domains) -> TopologySlice:
    paths, counts = zip(*domains, strict=True)
    pod_counts = PodCounts(universal=counts[0]) if len(set(counts)) == 1 else PodCounts(individual=counts)
    return TopologySlice(len(domains), tuple(map(_level_values, zip(*paths, strict=True))), pod_counts)


def _level_values(values: Sequence[str]) -> LevelValues:
    if len(set(values)) == 1:
        return LevelValues(universal=values[0])
    suffix = commonprefix([value[::-1] for value in values])[::-1]
    stems = [value.removesuffix(suffix) for value in values]
    prefix = commonprefix(stems)
    return LevelValues(individual=IndividualValues(tuple(stem[len(prefix) :] for stem in stems), prefix, suffix))
