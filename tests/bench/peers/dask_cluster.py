"""Dask: a scheduler, and workers of four threads. It is not durable."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from distributed import Client

import works
from peers.links import port_at
from peers.running import free_port, running, wait_for_port


class Dask:
    def __init__(self, client):
        self.client = client

    async def one(self, work, text):
        assert await self.client.submit(work, text, pure=False) == text

    async def batch(self, work, texts):
        assert await self.client.gather(self.client.map(work, texts, pure=False)) == texts


def address(port):
    return f"tcp://127.0.0.1:{port}"


@contextlib.asynccontextmanager
async def start(rtts, for_batches):
    env = os.environ | {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
    if for_batches:
        env["DASK_DISTRIBUTED__SCHEDULER__WORKER_SATURATION"] = "inf"
    with contextlib.ExitStack() as stack:
        env["DASK_TEMPORARY_DIRECTORY"] = stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))

        def serve(*args):
            command = [sys.executable, "-m", "dask", *args, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            stack.enter_context(running(*command, env=env, cwd=Path(works.__file__).parent, stderr=subprocess.DEVNULL))

        port = free_port()
        serve("scheduler", "--host", "127.0.0.1", "--port", port)
        wait_for_port(port)
        for rtt_ms in rtts:
            # The scheduler fetches results over a connection of its own, which is as long as the worker's.
            own = free_port()
            back = ["--listen-address", address(own), "--contact-address", address(port_at(stack, own, rtt_ms))]
            serve("worker", address(port_at(stack, port, rtt_ms)), *back, "--nthreads", works.SLOTS, "--no-nanny")
        async with Client(address(port), asynchronous=True) as client:
            await client.wait_for_workers(len(rtts), timeout=90)
            yield Dask(client)
