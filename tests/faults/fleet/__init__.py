"""MultiKueue under faults: one or two managers and two workers, each with a server and a controller of its own.

`sites` has the clusters, `link` the way from a manager to a worker, `oracle` the invariants and `story` the run.
"""

from tests.faults.fleet.story import FLEET_SEEDS, Fleet

__all__ = ["FLEET_SEEDS", "Fleet"]
