"""Debian's Chromium, through Playwright."""

from contextlib import contextmanager

import pytest

from tests.support.needs import program

LAPTOP = {"width": 1440, "height": 860}
PATIENCE_MS = 120_000
# Without these, Chromium calls home at every start.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"), args=[*_QUIET, "--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, **settings):
    """A page whose `complaints` are its console errors and exceptions, and whose `fetched` are its requests."""
    with browser.new_context(viewport=LAPTOP, **settings) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.complaints, page.fetched = [], []
        page.on("console", lambda message: message.type == "error" and page.complaints.append(message.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.on("request", lambda request: page.fetched.append(request.url))
        yield page
