"""Usage at the size of a large site, and against a real log. Each prints one JSON line.

python benchmarks/usage.py year [--runs 1000000] [--users 1000] [--keep FILE]
python benchmarks/usage.py trace KTH-SP2.swf.gz

`year` passes a year of runs through the controller's records and totals, puts those into an API server, and times
`pykueue usage` from the start of its process. `pykueue list clusterqueues` is the yardstick. `--keep` saves the
objects, which take minutes to make, for the next time. `trace` compares each user's hours in a log with those of the
simulator, and with what the totals make of the simulator's runs.
"""

import argparse
import asyncio
import gzip
import json
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec
from replay import setup_of

from pykueue.accounting import Ledger, Run, Step, records, totals
from pykueue.accounting.periods import DAY
from pykueue.accounting.reports import Report
from pykueue.api.usage import UsageQuery, UsageRecord, UsageTotal
from pykueue.kube import connect
from pykueue.local import ControllerProcess, ControlPlane
from pykueue.simulator import read_jobs, simulate

GPU = "nvidia.com/gpu"
QUESTIONS = {
    "by_user": f"--by user --resource {GPU} --since 365d",
    "by_month_and_namespace": "--by month,namespace",
    "by_day": f"--by day --resource {GPU}",
}


def recorded(runs):
    """The records and totals that a controller would have after these runs, which are in the order of their ends."""
    kept, found, runs = [], {}, iter(runs)
    while batch := list(islice(runs, records.RUNS_PER_RECORD)):
        kept.append(records.appended(kept[-1] if kept else None, batch, now := batch[-1].end))
        if old := records.to_retire(kept, 0, float("inf")):
            found |= {each.metadata.name: each for each in totals.with_records(found.get, old, (), now)}
            del kept[: len(old)]
    return kept, list(found.values())


def a_year(count, users, hours):
    """Every user is as busy as any other, and uses every flavor, which makes the totals as large as they get."""
    rng, now = random.Random(1), int(time.time())
    for number in range(count):
        end, user, gpus = now - 360 * DAY * (count - number) // count, rng.randrange(users), rng.choice((1, 1, 2, 4, 8))
        seconds = min(int(rng.lognormvariate(7.5, 1.5)) + 1, 4 * DAY)
        held = {rng.choice(("a100", "h100", "t4")): {"cpu": 8.0 * gpus, "memory": 64.0 * gpus, GPU: float(gpus)}}
        team = f"team-{user % 50}"
        names = {"user": f"user-{user}@example.org", "local_queue": "main", "cluster_queue": team}
        run = Run(f"{rng.getrandbits(128):032x}", team, f"job-{number}", (Step(end - seconds, held),), **names)
        hours[run.user] += gpus * seconds / 3600
        yield run.ended(end, "Evicted" if rng.random() < 0.05 else "Succeeded")


def year(args):
    if args.keep and args.keep.exists():
        saved = tuple[list[UsageRecord], list[UsageTotal], dict[str, float]]
        kept, sums, hours = msgspec.json.decode(args.keep.read_bytes(), type=saved)
    else:
        kept, sums = recorded(a_year(args.runs, args.users, hours := Counter()))
        if args.keep:
            args.keep.write_bytes(msgspec.json.encode((kept, sums, hours)))
    sizes = [len(each.spec.data) for each in (*kept, *sums)]
    line = {"objects": len(sizes), "mib": round(sum(sizes) / 2**20, 1), "largest_kib": max(sizes) >> 10}

    async def store(plane):
        async with connect(plane.admin_kubeconfig) as client:
            for each in (*kept, *sums):
                await client.create(each.resource, each)

    def timed(plane, words):
        command, samples = [sys.executable, "-m", "pykueue", *words.split(), "-o", "json"], []
        for _ in range(3):
            began = time.perf_counter()
            output = subprocess.check_output([*command, "--kubeconfig", plane.admin_kubeconfig])
            samples.append(time.perf_counter() - began)
        return round(statistics.median(samples), 2), output

    with ControlPlane() as plane, ControllerProcess(plane) as controller:
        controller.stop()  # it has installed the CRDs
        asyncio.run(store(plane))
        line["yardstick_s"] = timed(plane, "list clusterqueues")[0]
        for name, words in QUESTIONS.items():
            line[f"{name}_s"], output = timed(plane, f"usage {words}")
            if name == "by_user":
                line["largest_error_hours"] = largest_error(hours, {r["user"]: r["hours"] for r in json.loads(output)})
    print(json.dumps(line))


def trace(args):
    """Time limits are lifted, since the simulator would stop the jobs that the log shows to have overrun theirs."""
    hours = Counter()
    with gzip.open(args.log, "rt", errors="replace") if args.log.suffix == ".gz" else args.log.open() as log:
        for fields in filter(None, (line.partition(";")[0].split() for line in log)):
            seconds, given, requested = int(fields[3]), int(fields[4]), int(fields[7])
            hours[fields[11]] += max(seconds, 0) * max(requested if requested > 0 else given, 0) / 3600
    jobs = [replace(job, time_limit=None) for job in read_jobs(args.log, keep_unlimited=True)]
    result = simulate(setup_of("BestEffortFIFO", args.cpus), jobs)
    runs = [
        Run(
            each.job.name, "", "", (Step(int(run.start), {"any": {"cpu": float(run.pods)}}),), user=each.job.user
        ).ended(run.end, "Succeeded")
        for each in result.outcomes
        for run in each.runs
    ]
    ledger = Ledger(*recorded(sorted(runs, key=lambda run: run.end)))
    reported = {row.user: row.hours for row in Report(UsageQuery(by=("user",)), ledger, result.end).rows({})}
    simulated = {user: figures.hours["cpu"] for user, figures in result.users.items()}
    line = {"jobs": len(jobs), "users": len(simulated), "hours": round(hours.total())}
    errors = {"simulator": largest_error(hours, simulated), "usage": largest_error(hours, reported)}
    print(json.dumps(line | {"largest_error_hours": errors}))


def largest_error(expected, found):
    return round(max(abs(expected.get(user, 0) - found.get(user, 0)) for user in {*expected, *found}), 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    (large := commands.add_parser("year")).set_defaults(command=year)
    large.add_argument("--runs", type=int, default=10**6)
    large.add_argument("--users", type=int, default=1000)
    large.add_argument("--keep", type=Path)
    (real := commands.add_parser("trace")).set_defaults(command=trace)
    real.add_argument("log", type=Path)
    real.add_argument("--cpus", type=int, default=100, help="the size of the machine")
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
