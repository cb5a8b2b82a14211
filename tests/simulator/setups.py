"""Short ways to write the objects of a setup."""

from pykueue.simulator import Job, Setup


def manifest(kind, name, spec=None, *, namespace=None, **fields):
    api_version = "pykueue.dev/v1beta1" if kind.endswith(("Policy", "Budget")) else "kueue.x-k8s.io/v1"
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, **fields}


def queue(name="main", cpus=4, flavor="any", **spec):
    """A flavor, a ClusterQueue and its LocalQueue."""
    groups = [
        {
            "coveredResources": ["cpu"],
            "flavors": [{"name": flavor, "resources": [{"name": "cpu", "nominalQuota": cpus}]}],
        }
    ]
    return [
        manifest("ResourceFlavor", flavor),
        manifest("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups, **spec}),
        manifest("LocalQueue", name, {"clusterQueue": name}),
    ]


def one_queue(*others, **spec):
    return Setup(*queue(**spec), *others)


def job(name, submit, duration, cpus, **fields):
    return Job(name, submit, duration, {"cpu": cpus}, **fields)
