import contextlib

import pytest

from browsing import chromium, watched
from harness import Cluster


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def cluster(tmp_path):
    """A coordinator with no worker."""
    with Cluster(tmp_path) as running:
        yield running.start()
    print(running.logs)


@pytest.fixture
def page(browser, cluster):
    """A test fails if the page's console has an error that the test has not cleared."""
    with contextlib.closing(browser.new_context()) as context:
        opened = watched(context.new_page())
        yield opened
        assert opened.errors == []
