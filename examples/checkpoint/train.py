"""Fits a line by gradient descent. On SIGTERM it saves a checkpoint, from which its next start goes on."""

import argparse
import json
import random
import signal
import sys
import threading
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkpoint", type=Path)
parser.add_argument("--epochs", type=int, default=30)
args = parser.parse_args()

preempted = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: preempted.set())

noise = random.Random(0)
points = [(x / 50, 3 * x / 50 + 2 + noise.gauss(0, 0.05)) for x in range(-50, 51)]
epoch, slope, offset = 0, 0.0, 0.0
if resumed := args.checkpoint.exists():
    epoch, slope, offset = json.loads(args.checkpoint.read_text())
    print(f"resuming after epoch {epoch}", flush=True)

while epoch < args.epochs:
    if preempted.is_set():
        draft = args.checkpoint.with_suffix(".draft")  # so that SIGKILL cannot leave half a checkpoint
        draft.write_text(json.dumps([epoch, slope, offset]))
        draft.replace(args.checkpoint)
        print(f"preempted: saved a checkpoint after epoch {epoch}", flush=True)
        sys.exit(128 + signal.SIGTERM)
    errors = [(x, slope * x + offset - y) for x, y in points]
    slope -= 0.5 * sum(x * error for x, error in errors) / len(points)
    offset -= 0.5 * sum(error for _, error in errors) / len(points)
    epoch += 1
    print(f"epoch {epoch}: loss {sum(error**2 for _, error in errors) / len(points):.4f}", flush=True)
    preempted.wait(0.02 if resumed else 1)  # at first, slowly enough for another job to arrive

args.checkpoint.unlink(missing_ok=True)
print(f"done: y = {slope:.1f}x + {offset:.1f}")
