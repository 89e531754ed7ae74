"""HyperQueue, through its Python package. That has no journal, so it is not durable."""

import asyncio
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from hyperqueue import Client, Job

import works
from measure import until
from peers.links import port_at
from peers.running import running

# It has no warm processes: a function costs a new interpreter. So each work is the cheapest program that does it.
PROGRAMS = {works.echo: ["/bin/true"], works.true: ["/bin/true"], works.nap: ["sleep", str(works.NAP_SECONDS)]}


class Progress(Exception):
    pass


def leave_with(progress):
    raise Progress(progress)


class HyperQueue:
    def __init__(self, folder, pause):
        self.client, self.pause, self.waiting = Client(folder), pause, {}
        self.submitted = asyncio.Event()

    async def watch(self):
        """The package's own wait looks once a second. This takes its first look alone, and looks again much sooner."""
        while await self.submitted.wait():
            try:
                self.client.connection.wait_for_jobs(list(self.waiting), leave_with)
            except Progress as progress:
                for job, counts in progress.args[0].items():
                    if counts["completed"]:
                        self.waiting.pop(job).set_result(counts["finished"])
            if not self.waiting:
                self.submitted.clear()
            await asyncio.sleep(self.pause)

    async def one(self, work, text):
        await self.batch(work, [text])

    async def batch(self, work, texts):
        job = Job()
        for _ in texts:
            job.program(PROGRAMS[work], stdout=None, stderr=None)
        succeeded = self.waiting[self.client.submit(job).id] = asyncio.Future()
        self.submitted.set()
        assert await succeeded == len(texts)


@contextlib.asynccontextmanager
async def start(rtts, for_batches):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        command = [sys.executable, "-m", "peers.hyperqueue_host", folder]
        host = stack.enter_context(running(*command, stdin=subprocess.PIPE, text=True, cwd=Path(works.__file__).parent))

        def wait_for(file):
            until(lambda: (folder / file).exists() or host.poll() is not None, "HyperQueue")
            assert host.poll() is None, "HyperQueue has ended"

        wait_for("port")
        for rtt_ms in rtts:
            port = port_at(stack, int((folder / "port").read_text()), rtt_ms)
            print(port, file=host.stdin, flush=True)
            wait_for(f"joined-{port}")
        # A lone task is watched with no pause. With more, the looks would take time from the server.
        hyperqueue = HyperQueue(folder, pause=0.01 if for_batches else 0.001 if len(rtts) > 1 else 0)
        watcher = asyncio.create_task(hyperqueue.watch())
        yield hyperqueue
        watcher.cancel()
