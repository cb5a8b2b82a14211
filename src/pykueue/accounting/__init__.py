"""Who used what: the runs of Workloads, the totals that they add up to, and reports on both. No I/O happens here.

The `Tracker` turns changes of Workloads into `Run`s. The controller appends those to UsageRecords, and later adds the
oldest records to a UsageTotal for each day and month. A total names the last record in it, so adding twice is harmless,
and a `Ledger` of the records and totals counts each second once whenever it was read.
"""

from pykueue.accounting.ledger import Charge, Ledger
from pykueue.accounting.runs import Run, Step

__all__ = ["Charge", "Ledger", "Run", "Step"]
