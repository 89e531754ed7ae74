"""Starts and stops peers."""

import contextlib
import os
import signal
import socket
import subprocess

from measure import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(is_open, f"a peer to listen on port {port}")


@contextlib.contextmanager
def running(*command, **options):
    """Runs a server in a process group of its own, and kills that group afterwards."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, process_group=0, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)
