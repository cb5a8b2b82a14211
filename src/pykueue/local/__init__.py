"""A throwaway Kubernetes cluster on loopback: a real control plane, simulated nodes and our controller."""

from pykueue.local.cluster import LocalCluster
from pykueue.local.control_plane import ControlPlane
from pykueue.local.controller_process import ControllerProcess
from pykueue.local.errors import LocalClusterError

__all__ = ["ControlPlane", "ControllerProcess", "LocalCluster", "LocalClusterError"]
