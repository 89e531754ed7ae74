"""A bare Redis list as a queue: no scheduling, results or TLS. redis_list.cpp is its client."""

import contextlib
import subprocess
import tempfile

from measure import BUILD
from peers.running import free_port, running, wait_for_port


def redis_command(port, folder, durable):
    """If `durable`, it syncs each write before it answers; if not, it has Redis's defaults."""
    syncing = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""] if durable else []
    return ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder, *syncing]


@contextlib.contextmanager
def redis_server(durable):
    """Gives its port."""
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, running(*redis_command(port, folder, durable)):
        wait_for_port(port)
        yield port


def tasks_a_second(count):
    with redis_server(durable=True) as port:
        return count / float(subprocess.check_output([BUILD / "redis_list", str(port), str(count)]))
