from tests.controller.conftest import calm, client, controller, plane, tenant  # noqa: F401
