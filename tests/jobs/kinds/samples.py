"""A job of each described kind, and the means to look at one and to take it through a start and a stop."""

from copy import deepcopy
from functools import cache
from pathlib import Path

import yaml

from pykueue.api.core import Toleration
from pykueue.api.meta import Untyped
from pykueue.jobs import Additions, described_kinds
from pykueue.jobs.registry import kind_named

EXAMPLE = Path(__file__).parents[3] / "examples" / "custom-kind"


def pod(container="main", cpu="1", **spec):
    return {
        "spec": {"containers": [{"name": container, "image": "i:1", "resources": {"requests": {"cpu": cpu}}}], **spec}
    }


def placed_pod():
    template = pod(nodeSelector={"zone": "z"}, tolerations=[{"key": "own", "operator": "Exists"}], novel=[1])
    template["spec"]["containers"][0]["env"] = [{"name": "A", "value": "1"}]
    return {"metadata": {"labels": {"team": "x"}}, **template}


def ray(**more):
    group = {"groupName": "Small", "replicas": 2, "template": pod()}
    return {"headGroupSpec": {"template": placed_pod()}, "workerGroupSpecs": [group], **more}


def roles(*names):
    return {
        name: {"replicas": 2, "template": pod()} if name == "Worker" else {"template": placed_pod()} for name in names
    }


def runtime_job(name, step, template, **more):
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": step} if step else {}
    return {"name": name, "template": {"metadata": {"labels": labels}, "spec": {"template": template}}, **more}


def runtime(*jobs, **policy):
    return {"spec": {"mlPolicy": policy or None, "template": {"spec": {"replicatedJobs": list(jobs)}}}}


def wrapped(api_version, kind, spec):
    return {"template": {"apiVersion": api_version, "kind": kind, "metadata": {"name": "inner"}, "spec": spec}}


RUNTIME = runtime(runtime_job("fetch", "", placed_pod()), runtime_job("node", "trainer", pod("node")), numNodes=2)
RELATED = {("ClusterTrainingRuntime", "torch"): RUNTIME}
_REPLICATED_JOBS = [
    {"name": "lead", "template": {"spec": {"template": placed_pod()}}},
    {"name": "work", "replicas": 2, "template": {"spec": {"parallelism": 5, "completions": 3, "template": pod()}}},
]
_NAMES = {
    "JobSet": "jobset.x-k8s.io",
    "TrainJob": "trainer.kubeflow.org",
    "AppWrapper": "workload.codeflare.dev",
    "SparkApplication": "sparkoperator.k8s.io",
} | dict.fromkeys(("RayCluster", "RayJob", "RayService"), "ray.io")
SPECS = {
    "Simulation": yaml.safe_load((EXAMPLE / "simulation.yaml").read_text())["spec"],
    "JobSet": {"replicatedJobs": _REPLICATED_JOBS},
    "PyTorchJob": {"pytorchReplicaSpecs": roles("Worker", "Master")},
    "TFJob": {"tfReplicaSpecs": roles("Evaluator", "Worker", "PS", "Master", "Chief")},
    "XGBoostJob": {"xgbReplicaSpecs": roles("Master", "Worker")},
    "PaddleJob": {"paddleReplicaSpecs": roles("Worker")},
    "JAXJob": {"jaxReplicaSpecs": roles("Worker")},
    "MPIJob": {"mpiReplicaSpecs": roles("Launcher", "Worker"), "runLauncherAsWorker": True},
    "TrainJob": {
        "runtimeRef": {"name": "torch"},
        "trainer": {"numNodes": 3, "env": [{"name": "B"}], "resourcesPerNode": {"limits": {"memory": "1Gi"}}},
        "runtimePatches": [
            {
                "manager": "someone",
                "trainingRuntimeSpec": runtime(runtime_job("fetch", "", {"spec": {"containers": [{"name": "main"}]}}))[
                    "spec"
                ],
            }
        ],
    },
    "RayCluster": ray(gcsFaultToleranceOptions={}),
    "RayJob": {"shutdownAfterJobFinishes": True, "rayClusterSpec": ray(), "submitterPodTemplate": pod()},
    "RayService": {"rayClusterConfig": ray()},
    "AppWrapper": {
        "components": [
            wrapped("batch/v1", "Job", {"parallelism": 3, "template": pod()}),
            wrapped("v1", "ConfigMap", None),
            wrapped("example.com/v1", "Novel", {"pods": [placed_pod()]})
            | {"podSets": [{"path": "template.spec.pods[0]", "replicas": 2}]},
        ]
    },
    "SparkApplication": {
        "mode": "cluster",
        "volumes": [{"name": "used"}, {"name": "unused"}],
        "driver": {
            "coreRequest": "1",
            "memory": "512m",
            "nodeSelector": {"zone": "z"},
            "volumeMounts": [{"name": "used"}],
        },
        "executor": {"instances": 2, "template": {"metadata": {"labels": {"a": "b"}}}, "sidecars": [{"name": "logs"}]},
    },
}


@cache
def kind_of(kind):
    if kind == "Simulation":
        return described_kinds(EXAMPLE / "job-kind.yaml")[0]
    return kind_named(f"{_NAMES.get(kind, 'kubeflow.org')}/{kind.lower()}")


def view(kind, body, related=RELATED):
    def look_up(resource, key):
        found = related.get((resource.kind, key))
        return None if found is None else Untyped.of(found)

    return kind_of(kind).view(Untyped.of(body), look_up)


def job(kind, *, status=None, annotations=None, related=RELATED, **spec):
    """The sample of that kind, with these fields of its spec replaced."""
    metadata = {"name": "a", "namespace": "ns", "uid": "u", "generation": 1, "annotations": annotations or {}}
    return view(kind, deepcopy({"metadata": metadata, "spec": SPECS[kind] | spec, "status": status}), related)


def child_of(kind, name="a", uid="u", **body):
    owner = {"apiVersion": "v1", "kind": kind, "name": name, "uid": uid, "controller": True}
    return {"metadata": {"name": "child", "ownerReferences": [owner]}, **body}


def condition(name, status="True", message=""):
    return {"conditions": [{"type": name, "status": status, "message": message}]}


def admission(pod_sets):
    extra = {"annotations": {"workload": "w"}, "node_selector": {"pool": "a"}, "gates": ["topology"]}
    return [
        Additions(each.count, {"podset": each.name}, tolerations=[Toleration("f", "Exists")], **extra)
        for each in pod_sets
    ]


def created(kind, new, related=RELATED):
    body = new.draft()
    new.suspend(body)
    return view(kind, body, related)


def settled(kind, current, step, related=RELATED):
    """The job once `step` has no more edits for it."""
    for _ in range(4):
        if not (edits := step(current)):
            return current
        current = view(kind, edits[-1].body, related)
    raise AssertionError("the edits never end")


def started(kind, waiting, related=RELATED):
    return settled(kind, waiting, lambda each: each.start(admission(waiting.pod_sets())), related)
