"""Headless Chromium that reaches only loopback and files. Import `browser` and `page`."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture(scope="module")
def browser():
    """Module scope, since Playwright occupies the thread's event loop while it is open."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        reason = "needs chromium on PATH"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def page(browser):
    """`page.blocked` lists the outside addresses that it asked for, in vain."""
    with browser.new_context(viewport={"width": 1280, "height": 1000}) as context:
        opened = context.new_page()
        opened.blocked = []

        def block(route):
            opened.blocked.append(route.request.url)
            route.abort()

        context.route(_is_outside, block)
        yield opened


def _is_outside(url):
    parts = urlsplit(url)
    return parts.scheme != "file" and parts.hostname not in ("127.0.0.1", "localhost")
