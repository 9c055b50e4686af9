"""One Chromium for all the page's tests: the system's own, driven by Playwright."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a file's address in a new tab. No script may fail, and no page may load anything."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    errors, requests = [], []
    context.on("weberror", lambda event: errors.append(event.error.stack))
    context.on("request", lambda request: requests.append(request.url))

    def open_tab(address, width=1300, height=800):
        assert address.startswith("file://")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert errors == []
    assert [url for url in requests if not url.startswith(("file://", "data:"))] == []
