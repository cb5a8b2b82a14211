"""Configurations with gates moved."""

import yaml

from pykueue.api.config.gates import GATES
from pykueue.api.config.loading import configuration_of

HEADER = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}


def document(*names, settings=""):
    gates = {name: not GATES[name].default for name in names}
    return {**HEADER, "featureGates": gates, **(yaml.safe_load(settings) or {})}


def moved(*names, settings=""):
    """The Configuration in which these gates are off their defaults."""
    return configuration_of(document(*names, settings=settings), "config")
