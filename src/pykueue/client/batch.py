"""The batch Job that options describe, and the changes that they make to an existing one. Pure."""

import copy
import hashlib
import math
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import cast

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.api.resources import JOB
from pykueue.client.manifests import checked_quantity
from pykueue.client.objects import BadArgument
from pykueue.client.options import Amounts, JobOptions
from pykueue.client.variables import variables_of

CODE_FOLDER = "/code"
ARCHIVE = "code.tar.gz"
"""The key in the ConfigMap."""

_ARCHIVE_FOLDER = "/pykueue"
_ARCHIVE_VOLUME = "code-archive"
_UNPACK = "unpack-code"
_OVERCOMMITTED = ("cpu", "memory", "ephemeral-storage")  # Kubernetes wants a limit on every other resource
_MOST_SECONDS = 2**31 - 1
_FOR_ANY_KIND = {
    "name",
    "queue",
    "labels",
    "priority_class",
    "time_limit",
    "array",
    "after",
    "after_any",
    "after_failure",
}


def batch_job(
    image: str,
    command: Sequence[str] = (),
    *,
    name: str = "",
    requests: Amounts | None = None,
    pods: int = 1,
    time_limit: float | None = None,
    priority_class: str = "",
    retries: int = 0,
    env: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    flavor: str = "",
    volumes: Sequence[str] = (),
    secrets: Sequence[str] = (),
    workdir: str = "",
    shm: str = "",
) -> Json:
    """A Job whose `pods` start together and each get `requests`. Without a name, it is named after the image."""
    options = {option: value for option, value in locals().items() if value is not None}
    return with_options(blank_job(image), cast(JobOptions, options))


def blank_job(image: str) -> Json:
    """A Job of one pod that runs the image's own command, once."""
    # A drain, or our own replacement of a node, is no failure of the job's.
    blameless = [{"type": type, "status": "True"} for type in ("DisruptionTarget", "TerminatedByKueue")]
    return {
        "apiVersion": JOB.api_version,
        "kind": JOB.kind,
        "metadata": {"generateName": stem(re.split("[:@]", image.rpartition("/")[2])[0])},
        "spec": {
            "parallelism": 1,
            "completions": 1,
            "backoffLimit": 0,
            "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": blameless}]},
            "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}},
        },
    }


def stem(text: str) -> str:
    """A `generateName` that resembles the text."""
    return f"{re.sub('[^a-z0-9]+', '-', text.lower())[:40].strip('-') or 'job'}-"


def is_batch_job(manifest: Json) -> bool:
    return (manifest.get("apiVersion"), manifest.get("kind")) == (JOB.api_version, JOB.kind)


def literal(text: str) -> str:
    """The text as a container's command or variable must have it: Kubernetes expands $(NAME) and turns $$ into $."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def with_options(manifest: Json, options: JobOptions, *, config_map: str = "", slurm_tasks: int = 0) -> Json:
    """A copy of a job with the options applied. Of a batch Job's containers, they change the first.

    `config_map` holds the job's code, and `slurm_tasks` says that it runs a batch script, with so many in each pod.
    """
    job = copy.deepcopy(manifest)
    annotations = _part(job, "metadata").get("annotations") or {}
    if not (for_pods := sorted(options.keys() - _FOR_ANY_KIND)) and not (config_map or keys.SLURM_TASKS in annotations):
        _set_metadata(job["metadata"], options)
        return job
    if not is_batch_job(job):
        raise BadArgument(f"a {job.get('kind')} has no option {(for_pods or ['code'])[0]}; edit its manifest instead")
    if not (containers := job.get("spec", {}).get("template", {}).get("spec", {}).get("containers")):
        raise BadArgument("the Job has no spec.template.spec.containers; give it a container")
    derived = variables_of(job)
    _set_metadata(job["metadata"], options)
    if slurm_tasks:
        _part(job["metadata"], "annotations")[keys.SLURM_TASKS] = str(slurm_tasks)
    _set_size(job, options)
    _set_process(containers[0], options)
    pod = _Pod(job["spec"]["template"]["spec"])
    pod.mount_all(options)
    if config_map:
        _part(job["metadata"], "annotations")[keys.CODE] = config_map
        pod.mount_code(config_map)
    pod.set_workdir(options.get("workdir", ""))
    pod.size_unpacking()
    own = {each["name"]: each for each in containers[0].pop("env", ()) if each not in derived}
    own |= {name: {"name": name, "value": literal(value)} for name, value in options.get("env", {}).items()}
    # The user's own come first, as ours may refer to one that the user has replaced.
    if env := [*own.values(), *(each for each in variables_of(job) if each["name"] not in own)]:
        containers[0]["env"] = env
    return job


def _set_metadata(metadata: Json, options: JobOptions) -> None:
    if name := options.get("name"):
        metadata.pop("generateName", None)
        metadata["name"] = name
    labels = dict(options.get("labels", {}))
    if (seconds := options.get("time_limit")) is not None:
        if not 0 < seconds <= _MOST_SECONDS:
            raise BadArgument(f"the time limit must be more than 0 and at most {_MOST_SECONDS} seconds")
        labels[keys.MAX_EXEC_TIME_SECONDS] = str(math.ceil(seconds))
    if priority_class := options.get("priority_class"):
        labels[keys.PRIORITY_CLASS] = priority_class
    if queue := options.get("queue"):
        labels[keys.QUEUE_NAME] = queue
    if labels:
        _part(metadata, "labels").update(labels)


def _set_size(job: Json, options: JobOptions) -> None:
    spec = job["spec"]
    if "retries" in options:
        spec["backoffLimit"] = options["retries"]
    if flavor := options.get("flavor"):
        _part(_part(spec["template"], "metadata"), "annotations")[keys.FLAVOR] = flavor
    if (pods := options.get("pods")) is not None:
        if pods < 1:
            raise BadArgument(f"a job cannot have {pods} pods; give 1 or more")
        spec["parallelism"] = spec["completions"] = pods
        if pods > 1:
            spec["completionMode"] = "Indexed"
            _part(job["metadata"], "annotations")[keys.PEERS] = "true"


def _set_process(container: Json, options: JobOptions) -> None:
    if image := options.get("image"):
        tag = container.get("image", "").rpartition("/")[2].partition(":")[2]
        if container.get("imagePullPolicy") == ("Always" if tag in ("", "latest") else "IfNotPresent"):
            del container["imagePullPolicy"]  # the API server's default for the old image
        container["image"] = image
    if isinstance(command := options.get("command"), str):
        raise BadArgument(f"the command must be a list of words, such as {['sh', '-c', command]}")
    if command:
        container["command"] = [literal(word) for word in command]
        container.pop("args", None)
    for resource, amount in options.get("requests", {}).items():
        resources = _part(container, "resources")
        _part(resources, "requests")[resource] = text = checked_quantity(amount, resource)
        if resource not in _OVERCOMMITTED or resource in resources.get("limits", {}):
            _part(resources, "limits")[resource] = text


class _Pod:
    """A pod's spec, whose volumes and whose first container's mounts it edits in place."""

    def __init__(self, spec: Json) -> None:
        self._spec, self._main = spec, spec["containers"][0]

    def mount_all(self, options: JobOptions) -> None:
        for text in options.get("volumes", ()):
            if not (found := re.fullmatch("([^:/]+):(/[^:]*)(?::(ro|rw))?", text)):
                form = "CLAIM:PATH or CLAIM:PATH:ro, with the name of a PersistentVolumeClaim and an absolute path"
                raise BadArgument(f"{text!r} is not a volume; write {form}")
            self._mount(found[2], {"persistentVolumeClaim": {"claimName": found[1]}}, read_only=found[3] == "ro")
        for text in options.get("secrets", ()):
            if not (found := re.fullmatch("([^:/=]+)(?::(/[^:]*))?", text)):
                form = "NAME for its keys as variables, or NAME:PATH for them as files in an absolute path"
                raise BadArgument(f"a secret is the name of a Secret, never its value; write {form}")
            if found[2]:
                self._mount(found[2], {"secret": {"secretName": found[1]}}, read_only=True)
            elif (source := {"secretRef": {"name": found[1]}}) not in self._main.setdefault("envFrom", []):
                self._main["envFrom"].append(source)
        if shm := options.get("shm"):
            self._mount("/dev/shm", {"emptyDir": {"medium": "Memory", "sizeLimit": checked_quantity(shm, "shm")}})

    def mount_code(self, config_map: str) -> None:
        """Have the job's own image unpack the archive, so that the files belong to the user that runs the command."""
        self._put("volumes", {"name": _ARCHIVE_VOLUME, "configMap": {"name": config_map}})
        if self._unpacking is not None:
            return
        if self._is_mounted(CODE_FOLDER):
            raise BadArgument(f"{CODE_FOLDER} is where the code goes; mount the volume elsewhere")
        copy_mount = self._mount(CODE_FOLDER, {"emptyDir": {}})
        unpacking = {
            "name": _UNPACK,
            "command": ["tar", "-xzof", f"{_ARCHIVE_FOLDER}/{ARCHIVE}", "-C", CODE_FOLDER],
            "volumeMounts": [{"name": _ARCHIVE_VOLUME, "mountPath": _ARCHIVE_FOLDER}, dict(copy_mount)],
        }
        self._spec["initContainers"] = [unpacking, *self._spec.get("initContainers", ())]
        self._main["workingDir"] = CODE_FOLDER

    def size_unpacking(self) -> None:
        """Give the init container what a LimitRange or a security policy asks of the main one. That costs no quota."""
        if (unpacking := self._unpacking) is None:
            return
        unpacking.pop("imagePullPolicy", None)
        unpacking |= {
            field: copy.deepcopy(self._main[field])
            for field in ("image", "imagePullPolicy", "securityContext")
            if field in self._main
        }
        unpacking["resources"] = {
            part: {resource: amount for resource, amount in amounts.items() if resource in _OVERCOMMITTED}
            for part, amounts in self._main.get("resources", {}).items()
            if part in ("requests", "limits")
        }

    def set_workdir(self, path: str) -> None:
        if path and not (posixpath.isabs(path) or self._unpacking):
            raise BadArgument(f"the working folder {path!r} is relative, but no code is sent; give an absolute path")
        if path:
            self._main["workingDir"] = posixpath.normpath(posixpath.join(CODE_FOLDER, path))

    @property
    def _unpacking(self) -> Json | None:
        return next((each for each in self._spec.get("initContainers", ()) if each.get("name") == _UNPACK), None)

    def _is_mounted(self, path: str) -> bool:
        return any(each.get("mountPath") == path for each in self._main.get("volumeMounts", ()))

    def _mount(self, path: str, source: Json, *, read_only: bool = False) -> Json:
        """Mount a volume in place of any at that path. Two mounts of one claim share a volume, as kubelets need."""
        path = posixpath.normpath(path)
        if path == CODE_FOLDER and self._unpacking:
            raise BadArgument(f"{CODE_FOLDER} is where the code goes; mount the volume elsewhere")
        identity = path if "emptyDir" in source else str(source)
        name = f"volume-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        mount = {"name": name, "mountPath": path, **({"readOnly": True} if read_only else {})}
        mounts = self._main.get("volumeMounts", ())
        self._main["volumeMounts"] = [*(each for each in mounts if each.get("mountPath") != path), mount]
        containers = (*self._spec.get("initContainers", ()), *self._spec["containers"])
        used = {each.get("name") for container in containers for each in container.get("volumeMounts", ())}
        unused = {each.get("name") for each in mounts} - used
        self._spec["volumes"] = [each for each in self._spec.get("volumes", ()) if each.get("name") not in unused]
        self._put("volumes", {"name": name, **source})
        return mount

    def _put(self, field: str, item: Json) -> None:
        self._spec[field] = [*(each for each in self._spec.get(field, ()) if each.get("name") != item["name"]), item]


def _part(parent: Json, name: str) -> Json:
    part: Json = parent.get(name) or {}
    parent[name] = part
    return part
