from types import SimpleNamespace

import pytest
import pytest_asyncio
from playwright.async_api import expect

from pykueue.local import ControllerProcess
from tests.support.browser import chromium, strict_page
from tests.support.cluster import PATIENCE
from tests.web.provider import PlaneWithOidc, oidc_provider

in_module = pytest_asyncio.fixture(scope="module", loop_scope="module")


@in_module
async def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    async with strict_page(browser, viewport={"width": 1280, "height": 720}) as page:
        yield page


@pytest.fixture(scope="package")
def provider(tmp_path_factory):
    with oidc_provider(tmp_path_factory.mktemp("provider")) as provider:
        yield provider


@pytest.fixture(scope="package")
def plane(provider):
    with PlaneWithOidc(provider) as plane:
        yield plane


@pytest.fixture(scope="package")
def controller(plane):
    with ControllerProcess(plane) as controller:
        yield controller


@pytest.fixture
def later(monkeypatch):
    """Stops the clock by which reviews grow old, and gives a function that moves it on by some seconds."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("pykueue.web.shared.reviews.time", clock)

    def move(seconds):
        clock.now += seconds

    return move
