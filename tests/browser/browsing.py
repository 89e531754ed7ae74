"""Debian's Chromium, driven by Playwright, and what the tests do with it."""

import contextlib

from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)

# Playwright turns off Chromium's updates, sync and reports. With this, no name but loopback's resolves either.
ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--no-proxy-server"]
LAUNCH = {"executable_path": "/usr/bin/chromium", "args": ARGUMENTS}


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright, contextlib.closing(playwright.chromium.launch(**LAUNCH)) as browser:
        browser.driver = playwright.chromium
        yield browser


def watched(page):
    """Gives the page `errors`, from its console, and `urls`, of all that it asks for."""
    page.errors, page.urls = [], []
    page.set_default_timeout(PATIENCE * 1000)
    page.on("console", lambda message: message.type in ("error", "warning") and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("request", lambda request: page.urls.append(request.url))
    return page


def link(cluster, *job, role="admin"):
    """What `dorami ui` prints."""
    access = {
        "DORAMI_URL": f"http://127.0.0.1:{cluster.port}",
        "DORAMI_TOKEN_FILE": str(cluster.data / f"{role}.token"),
    }
    return cluster.cli("ui", "--no-browser", *job, env=access).out.strip()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)
