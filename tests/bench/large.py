"""Large inputs, outputs, files, jobs and histories. None of them may hold up the coordinator's event loop."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import time

import works
from measure import Submitter, cluster_on_disk, percentile, report
from peers.dorami_cluster import ECHO, STEPS
from stalls import watched

MB = 10**6
# A handler that takes many tasks at once, and fails each input that ends in one of its argument's digits.
FAILING = """
import sys
endings = sys.argv[1].encode()
print('{"ready": 4096}', flush=True)
while lines := sys.stdin.buffer.read1(1 << 16):
    for line in (lines if lines.endswith(b"\\n") else lines + sys.stdin.buffer.readline()).splitlines():
        head, _, rest = line.partition(b',"input":"')
        fails = rest[rest.index(b'"') - 1] in endings
        sys.stdout.buffer.write(head + (b',"error":"no"}\\n' if fails else b',"output":1}\\n'))
    sys.stdout.flush()
"""


@contextlib.contextmanager
def one_worker(rtt_ms=None):
    with cluster_on_disk() as cluster:
        cluster.worker("w", rtt_ms=rtt_ms)
        yield cluster


def printed(cluster, reader, *args):
    """The first word that `reader` says of a command's output."""
    client = cluster.spawn(*args, stderr=None)
    answer = subprocess.check_output(reader, stdin=client.stdout, text=True)
    assert client.wait() == 0
    return answer.split()[0]


def write_random(path, megabytes):
    """Returns what `cksum` makes of it."""
    with path.open("wb") as file:
        file.writelines(os.urandom(MB) for _ in range(megabytes))
    os.sync()
    return subprocess.check_output(["cksum", path], text=True).split()[0]


async def from_many_clients(cluster, clients, jobs):
    submitter = Submitter(cluster)

    async def client(texts):
        took = []
        for text in texts:
            seconds, job = await submitter.run(STEPS[works.echo] | {"inputs": [text]})
            assert job["results"][0]["output"] == text
            took.append(seconds)
        return took

    texts = works.inputs(jobs)
    return sum(await asyncio.gather(*[client(texts[first::clients]) for first in range(clients)]), [])


def jobs(size):
    """100,000 separate one-task jobs from 100 HTTP clients, and then `dorami jobs`."""
    count = size.of(100_000)
    with one_worker() as cluster:
        with watched(cluster, f"{count:,} jobs from 100 clients"):
            began = time.perf_counter()
            took = asyncio.run(from_many_clients(cluster, 100, count))
            report("Jobs a second from 100 clients", count / (time.perf_counter() - began))
        report("Jobs from 100 clients, p99 ms", 1000 * percentile(took, 0.99))
        with watched(cluster, f"dorami jobs with {count:,} finished"):
            assert "succeeded" in cluster.cli("jobs").out
        with watched(cluster, f"Listing all {count:,} jobs"):
            assert printed(cluster, ["wc", "-l"], "jobs", "--json") == str(count)


def inputs(size):
    """200 inputs of 1 MB, which come back as outputs."""
    texts = [os.urandom(MB // 2).hex() for _ in range(size.of(200))]
    with one_worker() as cluster:
        (cluster.folder / "inputs").write_text("\n".join(texts))
        (cluster.folder / "expected").write_text("".join(f'"{text}"\n' for text in texts))
        expected = subprocess.check_output(["cksum", cluster.folder / "expected"], text=True).split()[0]
        os.sync()
        with watched(cluster, f"{len(texts)} inputs of 1 MB"):
            assert printed(cluster, ["cksum"], "map", "inputs", "-k", "--handler", "--", *ECHO) == expected


def output(size):
    """One task with 200 MB of output."""
    megabytes = size.of(200)
    with one_worker() as cluster:
        expected = write_random(cluster.folder / "random", megabytes)
        with watched(cluster, f"{megabytes} MB of output"):
            assert printed(cluster, ["cksum"], "run", "--", "cat", cluster.folder / "random") == expected


def file(size):
    """A file of 1 GB, shipped over a link of 20 ms whose measured round trip must stay true."""
    megabytes, rtt_ms, rtts = size.of(1000), 20, []
    with one_worker(rtt_ms) as cluster:
        expected = write_random(cluster.folder / "random", megabytes)
        with watched(cluster, f"Shipping {megabytes:,} MB"):
            client = cluster.spawn("run", "--file", "random", "--", "cksum", "random", stderr=None)
            while client.poll() is None:
                worker = cluster.workers()["w"]
                assert worker["state"] == "ready", worker
                rtts.append(worker["rtt_ms"])
                time.sleep(0.05)
        assert client.returncode == 0 and client.stdout.read().decode().split()[0] == expected
        report(f"Shipping {megabytes:,} MB, the highest RTT shown over the true one", max(rtts) / rtt_ms, 1.25)


def steering(size):
    """`cancel`, `retry`, `results` and `rm` on a job of a million tasks."""
    count = size.of(1_000_000)
    with cluster_on_disk() as cluster:
        job = cluster.detach("map", "--handler", "--", *ECHO, stdin="\n".join(works.inputs(count)).encode())
        with watched(cluster, f"cancel, {count:,} tasks"):
            cluster.cli("cancel", job)
        assert cluster.count(job, "cancelled") == count
        cluster.worker("w")
        with watched(cluster, f"retry, and running {count:,} tasks"):
            cluster.cli("retry", job)
            cluster.cli("wait", job)
        for options in ([], ["--json"]):
            with watched(cluster, f"{' '.join(['results', *options])}, {count:,} tasks"):
                assert printed(cluster, ["wc", "-l"], "results", job, *options) == str(count)
        with watched(cluster, f"results --failed, none of {count:,} tasks"):
            assert cluster.cli("results", job, "--failed").out == ""
        with watched(cluster, f"rm, {count:,} tasks, and a second more"):
            cluster.cli("rm", job)
            time.sleep(1)
        cluster.api("GET", f"/v1/jobs/{job}", status=404)

        for endings, share in (("0", 0.1), ("02468", 0.5)):
            handler = [sys.executable, "-c", FAILING, endings]
            job = cluster.detach("map", "--range", f"1..{count}", "--handler", "--", *handler)
            cluster.cli("wait", job, code=1)
            with watched(cluster, f"retry, {count:,} tasks of which {share:.0%} failed"):
                cluster.cli("retry", job)
                cluster.cli("wait", job, code=1)
            assert cluster.count(job, "failed") == count * share


def steps(size):
    """A workflow of 100,000 steps, from its submit to its removal. Its stalls are a known limit, and have no target."""
    count = size.of(100_000)
    fan = {f"s{number}": {"run": ECHO, "handler": True} for number in range(count - 1)}
    body = json.dumps({"steps": fan | {"last": {"run": ["true"], "needs": list(fan)}}})
    with one_worker() as cluster:
        with watched(cluster, f"Submitting {count:,} steps", most_ms=None):
            job = cluster.api("POST", "/v1/jobs", body, status=201)["id"]
        with watched(cluster, f"Running {count:,} steps", most_ms=None):
            cluster.cli("wait", job)
        with watched(cluster, f"results and rm, {count:,} steps", most_ms=None):
            assert printed(cluster, ["wc", "-l"], "results", job, "--json") == str(count)
            cluster.cli("rm", job)
