"""Real Chromium, for the tests of pages. Import both fixtures into a test module or conftest."""

import shutil
from urllib.parse import urlsplit

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_open = []


@pytest.fixture(scope="session")
def browser():
    # Each module that imports this fixture gets its own, but a thread can run only one Playwright.
    if _open:
        yield _open[0]
        return
    api = pytest.importorskip("playwright.sync_api", reason="the dev extra is not installed")
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        pytest.skip("there is no Chromium on PATH")
    with api.sync_playwright() as playwright:
        _open.append(playwright.chromium.launch(executable_path=path, args=_FLAGS))
        yield _open[0]
        _open.pop().close()


@pytest.fixture
def page(browser):
    """A tab. Its test fails on a script error, a breach of policy or a request to another host."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    tab, faults = context.new_page(), []

    def check_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def check_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1", "localhost"):
            faults.append(request.url)

    tab.on("pageerror", faults.append)
    tab.on("console", check_message)
    tab.on("request", check_request)
    yield tab
    context.close()
    assert not faults
