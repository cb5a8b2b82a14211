"""The kinds through which a chain of owners is followed, whether or not they are enabled."""

from __future__ import annotations

from pykueue.api.meta import Resource

_KINDS = {
    "batch/v1": ("Job",),
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet"),
    "/v1": ("Pod",),
    "jobset.x-k8s.io/v1alpha2": ("JobSet",),
    "kubeflow.org/v1": ("JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"),
    "kubeflow.org/v2beta1": ("MPIJob",),
    "trainer.kubeflow.org/v1alpha1": ("TrainJob",),
    "ray.io/v1": ("RayCluster", "RayJob", "RayService"),
    "workload.codeflare.dev/v1beta2": ("AppWrapper",),
    "sparkoperator.k8s.io/v1beta2": ("SparkApplication",),
    "leaderworkerset.x-k8s.io/v1": ("LeaderWorkerSet",),
}

KNOWN_OWNERS = tuple(
    Resource(api_version.split("/")[0], api_version.split("/")[1], kind, f"{kind.lower()}s", namespaced=True)
    for api_version, kinds in _KINDS.items()
    for kind in kinds
)
