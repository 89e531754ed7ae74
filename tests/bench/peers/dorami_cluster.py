"""Dorami on its defaults, driven like the peers: TLS on every connection, and every answer synced first."""

import contextlib
import sys
from pathlib import Path

import works
from measure import BUILD, Submitter, cluster_on_disk, dorami

ECHO = [str(BUILD / "echo_handler")]
NAP = [sys.executable, "-m", "dorami", "serve", "works:nap"]
STEPS = {
    works.echo: {"run": ECHO, "handler": True},
    works.true: {"run": ["/bin/true"]},
    works.nap: {"run": NAP, "handler": True},
}
PYTHON_PATH = f"{Path(dorami.__file__).parents[1]}:{Path(works.__file__).parent}"


class Dorami:
    """One task goes over the HTTP API, and a batch through `dorami map`."""

    def __init__(self, cluster):
        self.cluster, self.submitter = cluster, Submitter(cluster)

    async def one(self, work, text):
        _, job = await self.submitter.run(STEPS[work] | {"inputs": [text]})
        assert job["results"][0]["output"] == ("" if work is works.true else text)

    async def batch(self, work, texts):
        step = STEPS[work]
        options = ["--handler"] if "handler" in step else []
        done = self.cluster.cli("map", "-k", *options, "--", *step["run"], stdin="\n".join(texts).encode())
        if options:
            assert done.out == '"' + '"\n"'.join(texts) + '"\n'
        else:
            assert self.cluster.api("GET", "/v1/jobs?limit=1")["items"][0]["tasks"]["succeeded"] == len(texts)


class PythonSdk:
    def __init__(self, cluster):
        self.client = dorami.Client(data=cluster.data)

    async def one(self, work, text):
        assert self.client.run(work, text) == text

    async def batch(self, work, texts):
        assert list(self.client.map(work, texts)) == texts


@contextlib.asynccontextmanager
async def start(rtts, for_batches, client=Dorami):
    with cluster_on_disk() as cluster:
        for number, rtt_ms in enumerate(rtts):
            cluster.worker(f"w{number}", slots=works.SLOTS, rtt_ms=rtt_ms, env={"PYTHONPATH": PYTHON_PATH})
        yield client(cluster)


def start_with_python_sdk(rtts, for_batches):
    return start(rtts, for_batches, PythonSdk)
