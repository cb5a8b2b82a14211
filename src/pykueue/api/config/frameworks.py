"""The names that `integrations.frameworks` accepts: Kueue's, and those of installed Python adapters."""

from importlib.metadata import entry_points
from typing import Annotated, Any

from pykueue.api.config.decoding import suggestion
from pykueue.api.config.values import Read, describe

ENTRY_POINT_GROUP = "pykueue.job_kinds"

BUILT_IN = (
    "batch/job",
    "pod",
    "deployment",
    "statefulset",
    "jobset.x-k8s.io/jobset",
    "leaderworkerset.x-k8s.io/leaderworkerset",
    "kubeflow.org/jaxjob",
    "kubeflow.org/mpijob",
    "kubeflow.org/paddlejob",
    "kubeflow.org/pytorchjob",
    "kubeflow.org/tfjob",
    "kubeflow.org/xgboostjob",
    "trainer.kubeflow.org/trainjob",
    "ray.io/raycluster",
    "ray.io/rayjob",
    "ray.io/rayservice",
    "sparkoperator.k8s.io/sparkapplication",
    "workload.codeflare.dev/appwrapper",
)


def _framework(value: Any) -> Any:
    if value not in BUILT_IN:  # first, since looking for entry points reads every installed package
        known = (*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names))
        if value not in known:
            raise ValueError(f"{describe(value)} is unknown; {suggestion(str(value), known)}")
    return value


Framework = Annotated[str, Read(_framework)]
