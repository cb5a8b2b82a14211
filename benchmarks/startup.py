"""How much longer than a bare Python the everyday commands take, from start to exit. Prints one JSON line for each.

python benchmarks/startup.py

`jobs` lists a few Jobs of a real API server. The commands take turns, and each figure is the best of its runs, so that
a busy machine does not count. The exit code is 1 if a command takes more than 0.3 s longer.
"""

import argparse
import asyncio
import compileall
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import pykueue
from pykueue.client import AsyncClient
from pykueue.local import LocalCluster

MOST_EXTRA = 0.3
PYKUEUE = str(Path(sys.executable).with_name("pykueue"))
COMMANDS = {"python": [sys.executable, "-c", "pass"], "--help": [PYKUEUE, "--help"], "jobs": [PYKUEUE, "jobs"]}


def measure(command, kubeconfig):
    """Seconds on the clock, and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, env=os.environ | {"KUBECONFIG": str(kubeconfig)}, check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=10, help="how many run")
    args = parser.parse_args()
    compileall.compile_dir(Path(pykueue.__file__).parent, quiet=1)  # as an installation does
    runs = {name: [] for name in COMMANDS}
    async with LocalCluster() as cluster, AsyncClient(kubeconfig=cluster.kubeconfig) as kueue:
        for _ in range(args.jobs):
            job = await kueue.submit(image="busybox", command=["sleep", "600"], requests={"cpu": "100m"})
        await kueue.wait(job, until="Admitted", timeout=60)
        for _ in range(args.runs):
            for name, command in COMMANDS.items():
                runs[name].append(await asyncio.to_thread(measure, command, cluster.kubeconfig))
    best = {name: [min(each) for each in zip(*times, strict=True)] for name, times in runs.items()}
    for name, (wall, cpu) in best.items():
        extra = {"extra_seconds": round(wall - best["python"][0], 3), "extra_cpu": round(cpu - best["python"][1], 3)}
        print(json.dumps({"command": name, "seconds": round(wall, 3), **extra}))
    return any(wall - best["python"][0] > MOST_EXTRA for wall, _ in best.values())


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
