"""A bare Redis list as a queue: no scheduling, results or TLS. redis_list.cpp is its client."""

import contextlib
import subprocess
import tempfile

from measure import BUILD
from peers.running import free_port, running, wait_for_port


@contextlib.contextmanager
def redis_server(durable):
    """Gives its port. If `durable`, it syncs each write before it answers; if not, it has Redis's defaults."""
    port = free_port()
    syncing = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""] if durable else []
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        running("redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder, *syncing),
    ):
        wait_for_port(port)
        yield port


def tasks_a_second(count):
    subprocess.run(["cmake", "--build", BUILD, "--target", "redis_list"], check=True, stdout=subprocess.DEVNULL)
    with redis_server(durable=True) as port:
        return count / float(subprocess.check_output([BUILD / "redis_list", str(port), str(count)]))
