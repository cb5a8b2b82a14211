"""The controller's scheduler on a virtual clock, with no cluster.

setup = Setup("queues.yaml")
jobs = read_jobs("jobs.csv")
results = [simulate(each, jobs) for each in (setup, setup.changed("backfill.yaml"))]
print([result.overall.mean_wait_seconds for result in results])
"""

from pykueue.api.config import ConfigurationError
from pykueue.simulator.jobs import Job, Trace
from pykueue.simulator.outcomes import Figures, Outcome, Run
from pykueue.simulator.report.page import html_report
from pykueue.simulator.setup import Setup
from pykueue.simulator.simulation import Result, simulate
from pykueue.simulator.traces.generator import generate_jobs
from pykueue.simulator.traces.history import past_jobs
from pykueue.simulator.traces.reading import read_jobs

__all__ = [
    "ConfigurationError",
    "Figures",
    "Job",
    "Outcome",
    "Result",
    "Run",
    "Setup",
    "Trace",
    "generate_jobs",
    "html_report",
    "past_jobs",
    "read_jobs",
    "simulate",
]
