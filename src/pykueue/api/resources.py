"""Kubernetes' own kinds that are handled as JSON. A kind with a type of ours has its `resource` on that type."""

from pykueue.api.meta import Resource


def _v1(group: str, kind: str, *, namespaced: bool) -> Resource:
    return Resource(group, "v1", kind, f"{kind.lower()}s", namespaced)


CONFIG_MAP = _v1("", "ConfigMap", namespaced=True)
EVENT = _v1("", "Event", namespaced=True)
NODE = _v1("", "Node", namespaced=False)
PERSISTENT_VOLUME = _v1("", "PersistentVolume", namespaced=False)
PERSISTENT_VOLUME_CLAIM = _v1("", "PersistentVolumeClaim", namespaced=True)
POD = _v1("", "Pod", namespaced=True)
POD_TEMPLATE = _v1("", "PodTemplate", namespaced=True)
SECRET = _v1("", "Secret", namespaced=True)
SERVICE = _v1("", "Service", namespaced=True)
SERVICE_ACCOUNT = _v1("", "ServiceAccount", namespaced=True)

DEPLOYMENT = _v1("apps", "Deployment", namespaced=True)
STATEFUL_SET = _v1("apps", "StatefulSet", namespaced=True)
JOB = _v1("batch", "Job", namespaced=True)
CRON_JOB = _v1("batch", "CronJob", namespaced=True)
LEASE = _v1("coordination.k8s.io", "Lease", namespaced=True)

CLUSTER_ROLE = _v1("rbac.authorization.k8s.io", "ClusterRole", namespaced=False)
CLUSTER_ROLE_BINDING = _v1("rbac.authorization.k8s.io", "ClusterRoleBinding", namespaced=False)
ROLE = _v1("rbac.authorization.k8s.io", "Role", namespaced=True)
ROLE_BINDING = _v1("rbac.authorization.k8s.io", "RoleBinding", namespaced=True)

TOKEN_REVIEW = _v1("authentication.k8s.io", "TokenReview", namespaced=False)
SELF_REVIEW = _v1("authentication.k8s.io", "SelfSubjectReview", namespaced=False)
ACCESS_REVIEW = _v1("authorization.k8s.io", "SubjectAccessReview", namespaced=False)
SELF_ACCESS_REVIEW = _v1("authorization.k8s.io", "SelfSubjectAccessReview", namespaced=False)

API_SERVICE = _v1("apiregistration.k8s.io", "APIService", namespaced=False)
CRD = _v1("apiextensions.k8s.io", "CustomResourceDefinition", namespaced=False)
MUTATING = _v1("admissionregistration.k8s.io", "MutatingWebhookConfiguration", namespaced=False)
VALIDATING = _v1("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", namespaced=False)
CLUSTER_PROFILE = Resource("multicluster.x-k8s.io", "v1alpha1", "ClusterProfile", "clusterprofiles", namespaced=True)

# The label in which each operator writes the job's name on its pods, by API group.
JOB_NAME_LABELS = {
    "batch": "batch.kubernetes.io/job-name",
    "jobset.x-k8s.io": "jobset.sigs.k8s.io/jobset-name",
    "trainer.kubeflow.org": "jobset.sigs.k8s.io/jobset-name",
    "kubeflow.org": "training.kubeflow.org/job-name",
    "leaderworkerset.x-k8s.io": "leaderworkerset.sigs.k8s.io/name",
    "sparkoperator.k8s.io": "sparkoperator.k8s.io/app-name",
    "workload.codeflare.dev": "workload.codeflare.dev/appwrapper",
}
