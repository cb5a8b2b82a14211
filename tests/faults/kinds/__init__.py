"""The kinds of simulated job. A new one is a subclass of `SimulatedJob` in a file of its own, listed here."""

from tests.faults.kinds.batch import BatchJob
from tests.faults.kinds.elastic import ElasticJob
from tests.faults.kinds.group import PodGroup


def kinds_on_offer(seed):
    """Even seeds have plain Jobs only, so a further kind leaves their runs as they are."""
    if seed % 2 == 0:
        return [BatchJob]
    return {1: [PodGroup], 3: [ElasticJob], 5: [BatchJob, PodGroup, ElasticJob]}[seed % 6]
