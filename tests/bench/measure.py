"""What the benchmarks share: a cluster in a scratch folder, a light HTTPS client, and what a process has used."""

import asyncio
import contextlib
import json
import os
import random
import ssl
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cluster"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))
import dorami  # noqa: E402, F401
from figures import report  # noqa: E402, F401
from harness import BUILD, DORAMI, Cluster, lines, until  # noqa: E402, F401

REGIONS = {"near": 2, "mid": 80, "far": 200}


@contextlib.contextmanager
def cluster_on_disk(*options):
    """Its data is under /var/tmp, since /tmp may be in memory and make every fsync free."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Cluster(folder) as cluster:
        yield cluster.start(*options)


@contextlib.contextmanager
def three_regions():
    with cluster_on_disk() as cluster:
        cluster.regions = {name: cluster.worker(name, rtt_ms=rtt_ms) for name, rtt_ms in REGIONS.items()}
        time.sleep(1)
        yield cluster


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def makespan_bound(rtts, slots, work):
    """The T that solves sum(slots * max(0, T - rtt)) = work."""
    return min((work / slots + sum(sorted(rtts)[:used])) / used for used in range(1, len(rtts) + 1))


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid, field):
    """`field` is VmHWM for the peak, or RssAnon for what it has allocated now."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


class Submitter:
    """Posts jobs over kept TLS connections, and waits for their results."""

    def __init__(self, cluster):
        self.port, self.token = cluster.port, cluster.token("admin")
        self.tls = ssl.create_default_context(cafile=cluster.data / "ca.pem")
        self.idle = []

    async def connect(self):
        return await asyncio.open_connection("127.0.0.1", self.port, ssl=self.tls, limit=2**24)

    async def run(self, step):
        """Returns the seconds from submit to result, and the answer."""
        body = json.dumps({"steps": {"main": step}})
        reader, writer = self.idle.pop() if self.idle else await self.connect()
        head = f"POST /v1/jobs?wait=true HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
        began = time.perf_counter()
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        answer = await reader.readexactly(int(head.split(b"content-length:")[1].split(b"\r")[0]))
        took = time.perf_counter() - began
        self.idle.append((reader, writer))
        job = json.loads(answer)
        assert job.get("state") == "succeeded", job
        return took, job

    async def one_at_a_time(self, step, count):
        return [await self.run(step) for _ in range(count)]

    async def poisson(self, step, rate, seconds):
        while len(self.idle) < rate // 2:
            self.idle.append(await self.connect())
        rng, due, jobs = random.Random(1), time.perf_counter(), []
        for _ in range(rate * seconds):
            due += rng.expovariate(rate)
            await asyncio.sleep(due - time.perf_counter())
            jobs.append(asyncio.create_task(self.run(step)))
        return await asyncio.gather(*jobs)
