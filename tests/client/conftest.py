import pytest
import yaml

from pykueue.api.meta import Resource
from pykueue.client import AsyncClient
from tests.controller.conftest import client, controller, plane, tenant  # noqa: F401

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
async def sdk(plane, tenant):  # noqa: F811
    async with AsyncClient(kubeconfig=plane.admin_kubeconfig, namespace=tenant.name) as sdk:
        yield sdk


@pytest.fixture
async def member_kubeconfig(plane, tenant, tmp_path):  # noqa: F811
    """For a user who may run Jobs and read queues in the tenant's namespace, and nothing else."""
    metadata = {"name": "member", "namespace": tenant.name}
    rules = [
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["*"]},
        {"apiGroups": ["kueue.x-k8s.io"], "resources": ["localqueues", "workloads"], "verbs": ["get", "list", "watch"]},
    ]
    binding = {"roleRef": {"kind": "Role", "name": "member"}, "subjects": [{"kind": "User", "name": tenant.name}]}
    for kind, body in (("Role", {"rules": rules}), ("RoleBinding", binding)):
        await tenant.client.create(Resource(RBAC, "v1", kind, f"{kind.lower()}s", True), {"metadata": metadata, **body})
    config = yaml.safe_load(plane.admin_kubeconfig.read_text())
    config["users"][0]["user"]["as"] = tenant.name
    config["contexts"][0]["context"]["namespace"] = tenant.name
    (path := tmp_path / "member").write_text(yaml.safe_dump(config))
    return path
