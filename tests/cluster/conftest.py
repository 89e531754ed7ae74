import pytest

from harness import Cluster


@pytest.fixture
def bare(tmp_path):
    """A cluster with nothing started."""
    with Cluster(tmp_path) as cluster:
        yield cluster
    print(cluster.logs)


@pytest.fixture
def empty(bare):
    """A coordinator with no worker."""
    return bare.start()


@pytest.fixture
def quick(bare):
    """A coordinator that gives a silent worker up soon."""
    return bare.start("--worker-timeout", "3s")


@pytest.fixture
def cluster(empty):
    """A coordinator and the worker `one`, of four slots."""
    empty.one = empty.worker("one")
    return empty
