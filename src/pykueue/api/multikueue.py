"""MultiKueue: the worker clusters that a manager cluster sends jobs to."""

from typing import Annotated, ClassVar, Literal

from pykueue.api.conditions import Conditions
from pykueue.api.fields import AGE, Column, Doc, Listing, Rule, Rules, always, kueue_resource
from pykueue.api.meta import Object, Resource, Wire

ClusterName = Annotated[str, Doc(max=256)]
LocationType = Literal["Secret", "Path"]
QuotaManagement = Literal["Manual", "Automated"]


class KubeConfig(Wire, frozen=True):
    """Where the worker's kubeconfig is kept."""

    location: Annotated[str, Doc("The name of a Secret in the controller's namespace, or a path.", min=1, max=256)]
    location_type: Annotated[LocationType, Doc("Secret: under its key `kubeconfig`. Path: a file.")] = "Secret"


class ClusterProfileRef(Wire, frozen=True):
    """A ClusterProfile that describes the worker."""

    name: Annotated[str, Doc("Its name, in the controller's namespace.", min=1, max=256)]


class ClusterSource(Wire, frozen=True):
    """How to reach the worker. Set exactly one field."""

    kube_config: KubeConfig | None = None
    cluster_profile_ref: ClusterProfileRef | None = None

    rules: ClassVar[Rules] = (
        Rule(
            "has(self.kubeConfig) != has(self.clusterProfileRef)", "set exactly one of kubeConfig and clusterProfileRef"
        ),
    )


class MultiKueueClusterSpec(Wire, frozen=True):
    """The connection to the worker."""

    cluster_source: Annotated[ClusterSource, Doc(required=True)] = always(ClusterSource())


class MultiKueueClusterStatus(Wire, frozen=True):
    """The state of the connection."""

    conditions: Annotated[Conditions, Doc("Active is True while the manager is connected to the worker.")] = ()


class MultiKueueCluster(Object, frozen=True):
    """A worker cluster that can run jobs submitted to this one."""

    resource: ClassVar[Resource] = kueue_resource("MultiKueueCluster", "multikueueclusters")
    listing: ClassVar[Listing] = Listing(
        ("mkc",), (Column("Connected", ".status.conditions[?(@.type=='Active')].status"), AGE)
    )
    spec: MultiKueueClusterSpec = MultiKueueClusterSpec()
    status: MultiKueueClusterStatus = MultiKueueClusterStatus()


class MultiKueueConfigSpec(Wire, frozen=True):
    """The workers to choose from."""

    clusters: Annotated[tuple[ClusterName, ...], Doc("Names of MultiKueueClusters.", min=1, max=20, required=True)] = (
        always(())
    )
    quota_management: Annotated[
        QuotaManagement | None, Doc("Whether the manager's quotas are set by hand or derived from the workers'.")
    ] = None

    rules: ClassVar[Rules] = (
        Rule(
            "self.clusters.all(a, self.clusters.exists_one(b, a == b))",
            "a cluster is repeated; list each once",
            ".clusters",
        ),
    )


class MultiKueueConfig(Object, frozen=True):
    """Settings for an AdmissionCheck that sends Workloads to worker clusters."""

    resource: ClassVar[Resource] = kueue_resource("MultiKueueConfig", "multikueueconfigs")
    listing: ClassVar[Listing] = Listing(("mkconf",))
    spec: MultiKueueConfigSpec = MultiKueueConfigSpec()
