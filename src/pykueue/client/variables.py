"""The variables that tell a job's process where it stands: ours, torchrun's and Slurm's. Pure."""

import math
from collections.abc import Collection

from pykueue.api import arrays, keys, peers, quantity
from pykueue.api.meta import Json
from pykueue.api.resources import JOB, JOB_NAME_LABELS

GPU = "nvidia.com/gpu"

_NAME = "$(PYKUEUE_JOB_NAME)"
_RANK = "annotations['batch.kubernetes.io/job-completion-index']"


def variables_of(job: Json) -> list[Json]:
    """The `env` entries that follow from a Job's size and annotations. A later one may refer to an earlier."""
    annotations = job["metadata"].get("annotations") or {}
    has_peers, is_script = keys.PEERS in annotations, keys.SLURM_TASKS in annotations
    # Python holds back what it prints to a pipe, so a log would stay empty, and lose its end to SIGTERM.
    unbuffered = [{"name": "PYTHONUNBUFFERED", "value": "1"}] if is_script or keys.CODE in annotations else []
    if not (has_peers or is_script):
        return unbuffered
    fields = {"PYKUEUE_JOB_NAME": f"labels['{JOB_NAME_LABELS[JOB.group]}']"}
    if has_peers:
        fields["NODE_RANK"] = _RANK
    values = _of_peers(job) if has_peers else {}
    if is_script:
        values |= _of_slurm(job, has_peers)
    return [
        *unbuffered,
        *(_from_field(name, path) for name, path in fields.items()),
        *({"name": name, "value": value} for name, value in values.items()),
    ]


def set_slurm_ids(job: Json, number: int, indexes: str, *, keep: Collection[str]) -> None:
    """Give a Job that runs a batch script its id and, as the template of an array of `indexes`, those of a point.

    Scripts and libraries compute with ids, so they are numbers. The variables in `keep` are the user's own.
    """
    if keys.SLURM_TASKS not in ((job.get("metadata") or {}).get("annotations") or {}):
        return
    container = job["spec"]["template"]["spec"]["containers"][0]
    env, index = {each["name"]: each for each in container.get("env", ())}, f"$({arrays.INDEX_VARIABLE})"
    values: dict[str, object] = {"JOB_ID": number, "JOBID": number}
    if indexes or "SLURM_ARRAY_TASK_ID" in env:  # a repeat of an array or of a point keeps its range
        values = {"JOB_ID": f"{number}{index}", "JOBID": f"{number}{index}", "ARRAY_JOB_ID": number}
    if points := arrays.parse_indexes(indexes):
        of_task = {"ID": index, "COUNT": len(points), "MIN": points[0], "MAX": points[-1]}
        values |= {f"ARRAY_TASK_{name}": value for name, value in of_task.items()}
    ids = {f"SLURM_{name}": str(value) for name, value in values.items()}
    env |= {name: {"name": name, "value": value} for name, value in ids.items() if name not in keep}
    container["env"] = list(env.values())


def _from_field(name: str, path: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.{path}"}}}


def _of_peers(job: Json) -> dict[str, str]:
    pods, first = str(job["spec"]["parallelism"]), f"{_NAME}-0.{peers.PREFIX}{_NAME}"
    return {
        **dict.fromkeys(peers.PORT_VARIABLES, peers.PORT),
        # torch.distributed reads these when each pod runs one process. torchrun replaces them for its own processes.
        "MASTER_ADDR": first,
        "WORLD_SIZE": pods,
        "RANK": "$(NODE_RANK)",
        "NNODES": pods,
        # torchrun takes the default of each flag from the variable PET_ and the flag's name.
        "PET_MASTER_ADDR": first,
        "PET_NNODES": pods,
        "PET_NODE_RANK": "$(NODE_RANK)",
        "PET_NPROC_PER_NODE": str(_requested(job, GPU) or 1),
    }


def _of_slurm(job: Json, has_peers: bool) -> dict[str, str]:
    metadata, pods = job["metadata"], job["spec"]["parallelism"]
    tasks = int(text) if (text := metadata["annotations"][keys.SLURM_TASKS]).isdecimal() and int(text) else 1
    cpus, memory, gpus = (_requested(job, resource) for resource in ("cpu", "memory", GPU))
    rank = "$(NODE_RANK)" if has_peers else "0"
    values = {
        "JOB_PARTITION": (metadata.get("labels") or {}).get(keys.QUEUE_NAME),
        "JOB_NUM_NODES": pods,
        "NNODES": pods,
        "JOB_NODELIST": f"{_NAME}-[0-{pods - 1}].{peers.PREFIX}{_NAME}" if has_peers else "localhost",
        "NTASKS": pods * tasks,
        "NTASKS_PER_NODE": tasks,
        "NODEID": rank,
        "PROCID": rank,
        "LOCALID": "0",
        "CPUS_PER_TASK": max(1, cpus // tasks),
        "CPUS_ON_NODE": cpus or 1,
        "MEM_PER_NODE": memory // 2**20,
        "GPUS_ON_NODE": gpus,
        "GPUS_PER_NODE": gpus,
        "GPUS": gpus * pods,
        "SUBMIT_DIR": job["spec"]["template"]["spec"]["containers"][0].get("workingDir", "."),
    }
    return {f"SLURM_{name}": str(value) for name, value in values.items() if value}


def _requested(job: Json, resource: str) -> int:
    requests = job["spec"]["template"]["spec"]["containers"][0].get("resources", {}).get("requests", {})
    return math.ceil(quantity.parse(requests.get(resource, "0")))
