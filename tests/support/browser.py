"""Headless Chromium, driven by Playwright. Import the `page` fixture into a module of async tests."""

import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@asynccontextmanager
async def chromium():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        pytest.skip(f"needs a browser: put one of {', '.join(PROGRAMS)} on PATH")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=FLAGS) as browser,
    ):
        yield browser


@asynccontextmanager
async def strict_page(browser, **options):
    """A tab of its own that must see no uncaught error, no dialog and no breach of its Content-Security-Policy."""
    faults = []

    async def dismiss(dialog):
        faults.append(f"a dialog said {dialog.message!r}")
        await dialog.dismiss()

    def read(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    async with await browser.new_context(**options) as context:
        page = await context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("dialog", dismiss)
        page.on("console", read)
        yield page
    assert faults == []


@pytest.fixture
async def page():
    async with chromium() as browser, strict_page(browser) as page:
        yield page
