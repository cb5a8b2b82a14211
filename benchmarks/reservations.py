"""What 1,000 Reservations add to the cost of a release, in the steady state of `scheduler.py`.

Each is an hour long and takes up to 15% of a full ClusterQueue, for one of ten owners or for maintenance. One starts
every half hour, so a job's time limit spans 5 to 55 of them. The two schedulers take turns, in CPU time.
The mode `rebuild` times an edit of the tree instead.

    python benchmarks/reservations.py [MODE...]
"""

import argparse
import gc
import json
import random
import time

import msgspec
from scheduler import Cluster

from pykueue.api.clock import as_text
from pykueue.api.reservations import ReservationSpec

QUOTA = {"cpu": 1000, "memory": "4000Gi"}
MODES = {
    "best-effort": {},
    "preempting": {"preemption": {"withinClusterQueue": "LowerPriority"}},
    "strict": {"queueingStrategy": "StrictFIFO"},
    "backfill": {},
}


def reservation(rng, start, seconds, most):
    owner = rng.randrange(11)
    spec = {"from": {"clusterQueue": "q0"}, "start": as_text(start), "end": as_text(start + seconds)}
    spec["resources"] = {"cpu": rng.randint(1, most)}
    spec["for"] = {"localQueue": {"namespace": "class", "name": f"c{owner}"}} if owner else None
    return msgspec.convert(spec, ReservationSpec)


def filled(mode, reservations, first_start, backlog):
    class Reserving(Cluster):
        def set_up(self):
            self.add_queue("q0", QUOTA, **MODES[mode])
            self.set_policy("q0", backfill={} if mode == "backfill" else None)

    cluster, rng = Reserving(), random.Random(0)
    for number in range(reservations):
        cluster.scheduler.set_reservation(f"r{number}", reservation(rng, first_start + 1800 * number, 3600, 150))
    cluster.fill(backlog)
    cluster.settle()
    return cluster


def measure(mode, first_start, backlog, turns):
    clusters = [filled(mode, count, first_start, backlog) for count in (0, 1000)]
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)  # as in the controller
    seconds = [[cluster.turn_over() for cluster in clusters] for _ in range(turns + turns // 5)][-turns:]
    none, many = (round(sum(each) * 1e6 / turns) for each in zip(*seconds, strict=True))
    return {"mode": mode, "first_start": first_start, "us_with_none": none, "us": many, "ratio": round(many / none, 2)}


def rebuild(apart, hours, most):
    """The CPU time that an edit of the tree takes, with 1,000 Reservations that start so many seconds `apart`."""
    cluster, rng = filled("strict", 0, 0, 200), random.Random(0)
    for number in range(1000):
        spec = reservation(rng, 600 + apart * number, 3600 * hours, most)
        cluster.scheduler.set_reservation(f"r{number}", spec, created=-rng.random())
    started = time.process_time()
    cluster.scheduler.rebuild()
    built = time.process_time()
    cluster.scheduler.settle(cluster.now)
    ms = {"rebuild_ms": built - started, "first_cycles_ms": time.process_time() - built}
    return {"apart": apart, "hours": hours, "most_cpu": most} | {key: round(each * 1000) for key, each in ms.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="*", default=[*MODES, "rebuild"])
    parser.add_argument("--backlog", type=int, default=2000)
    parser.add_argument("--turns", type=int, default=400)
    args = parser.parse_args()
    for mode in args.modes:
        if mode == "rebuild":
            for case in ((1800, 1, 150), (60, 24, 150), (60, 24, 3)):  # apart; then all overlap, large and small
                print(json.dumps(rebuild(*case)), flush=True)
            continue
        for first_start in (200_000, 600):  # beyond every time limit, and during the run
            print(json.dumps(measure(mode, first_start, args.backlog, args.turns)), flush=True)


if __name__ == "__main__":
    main()
