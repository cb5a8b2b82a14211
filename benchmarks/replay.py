"""Replays a log in the Standard Workload Format on one queue, under each policy. Prints one JSON line for each.

python benchmarks/replay.py KTH-SP2.swf.gz --cpus 100

Such logs are in the Parallel Workloads Archive. That of KTH is by Lars Malinowsky, converted by Dror Feitelson.
"""

import argparse
import json
import time

from pykueue.simulator import Setup, read_jobs, simulate

KUEUE = "kueue.x-k8s.io/v1"
SHORTEST = {"backfill": {"order": "ShortestFirst"}}
SMALLEST = SHORTEST | {"order": {"by": "SmallestFirst"}}
POLICIES = {
    "StrictFIFO": ("StrictFIFO", None),
    "BestEffortFIFO": ("BestEffortFIFO", None),
    "backfill": ("BestEffortFIFO", {"backfill": {"order": "Queue"}}),
    "backfill-shortest": ("BestEffortFIFO", SHORTEST),
    "smallest": ("BestEffortFIFO", SMALLEST),
    "smallest-predicted": ("BestEffortFIFO", SMALLEST | {"prediction": {}}),
    "aging": ("BestEffortFIFO", {"aging": {"priorityPerHour": 10}}),
}


def setup_of(policy, cpus, overdue_after=86400):
    strategy, spec = POLICIES[policy]
    flavor = {"name": "any", "resources": [{"name": "cpu", "nominalQuota": cpus}]}
    groups = [{"coveredResources": ["cpu"], "flavors": [flavor]}]
    specs = {
        "ResourceFlavor": {},
        "ClusterQueue": {"namespaceSelector": {}, "queueingStrategy": strategy, "resourceGroups": groups},
        "LocalQueue": {"clusterQueue": "any"},
    }
    objects = [
        {"apiVersion": KUEUE, "kind": kind, "metadata": {"name": "any"}, "spec": spec} for kind, spec in specs.items()
    ]
    if spec:
        spec = spec | {"order": {**spec.get("order", {}), "overdueAfterSeconds": overdue_after}}
        header = {"apiVersion": "pykueue.dev/v1beta1", "kind": "ClusterQueuePolicy", "metadata": {"name": "any"}}
        objects.append(header | {"spec": spec})
    return Setup(*objects, name=policy)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace")
    parser.add_argument("--cpus", type=int, default=100, help="the size of the machine")
    parser.add_argument("--jobs", type=int, help="replay only so many")
    parser.add_argument("--overdue-after", type=int, default=86400, metavar="SECONDS")
    parser.add_argument("--policy", action="append", choices=POLICIES, help="default: each in turn")
    args = parser.parse_args()
    jobs = read_jobs(args.trace).jobs[: args.jobs]
    for policy in args.policy or POLICIES:
        wall, cpu = time.perf_counter(), time.process_time()
        figures = simulate(setup_of(policy, args.cpus, args.overdue_after), jobs).overall
        line = {
            "policy": policy,
            "jobs": figures.jobs,
            "stuck": figures.stuck,
            "mean_wait_seconds": round(figures.mean_wait_seconds),
            "mean_bounded_slowdown": round(figures.mean_bounded_slowdown, 1),
            "max_big_job_wait_seconds": figures.max_big_job_wait_seconds,
            "seconds": round(time.perf_counter() - wall, 1),
            "cpu_seconds": round(time.process_time() - cpu, 1),
        }
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
