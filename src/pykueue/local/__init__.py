"""A throwaway Kubernetes cluster on loopback: a real control plane, simulated nodes and our controller."""

from pykueue.local.control_plane import ControlPlane
from pykueue.local.errors import LocalClusterError

__all__ = ["ControlPlane", "LocalClusterError"]
