"""The kinds of simulated job. A new one is a subclass of `SimulatedJob` in a file of its own, listed here."""

from tests.faults.kinds.batch import BatchJob

KINDS = [BatchJob]
