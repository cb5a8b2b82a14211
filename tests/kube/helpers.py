import asyncio
import logging

from pykueue.api.meta import Object, Resource

CONFIG_MAPS = Resource("", "v1", "ConfigMap", "configmaps", namespaced=True)
NAMESPACES = Resource("", "v1", "Namespace", "namespaces", namespaced=False)
SERVICE_ACCOUNTS = Resource("", "v1", "ServiceAccount", "serviceaccounts", namespaced=True)
CRDS = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)


class ConfigMap(Object, frozen=True):
    resource = CONFIG_MAPS
    data: dict[str, str] = {}


def config_map(namespace, name, *, metadata=None, **data):
    return {"metadata": {"namespace": namespace, "name": name, **(metadata or {})}, "data": data}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def warnings(caplog):
    """What `kube` has warned of, each of which must be one line without a traceback."""
    records = [r for r in caplog.records if r.name.startswith("pykueue.kube") and r.levelno >= logging.WARNING]
    assert not any(record.exc_info or "\n" in record.getMessage() for record in records)
    return [record.getMessage() for record in records]
