"""A long queue that no worker serves: the time to submit it, its memory, and the time to come back after SIGKILL."""

import subprocess
import tempfile
import time
from functools import partial
from operator import itemgetter
from pathlib import Path

import redis

from figures import OURS, compare, ratios, report
from measure import cluster_on_disk, memory_mib, timed, until
from peers.redis_list import redis_command
from peers.running import free_port, running, wait_for_port
from side_by_side import each, interleave
from stalls import watched

REDIS = "Redis list"


def write_inputs(folder, count):
    path = Path(folder) / f"{count}.txt"
    with path.open("w") as file:
        file.writelines(f"{number:016}\n" for number in range(count))
    return path


def write_pushes(inputs):
    """For `redis-cli --pipe`, which is how Redis's manual loads data in bulk. It has one command for each input."""
    path = inputs.with_suffix(".resp")
    with inputs.open("rb") as lines, path.open("wb") as file:
        file.writelines(b"*3\r\n$5\r\nLPUSH\r\n$1\r\nq\r\n$16\r\n%s\r\n" % line[:-1] for line in lines)
    return path


def in_dorami(inputs, count):
    with cluster_on_disk() as cluster:
        began = time.perf_counter()
        job = cluster.detach("map", inputs, "--", "echo")
        figures = {
            "submit": time.perf_counter() - began,
            "memory": memory_mib(cluster.coordinator.process.pid, "VmHWM"),
        }
        cluster.coordinator.kill()
        began = time.perf_counter()
        cluster.coordinator.start()
        until(lambda: cluster.is_up() and cluster.count(job, "waiting") == count, "Dorami to serve again", every=0.001)
        figures["restart"] = time.perf_counter() - began
        cluster.worker("w", slots=1)
        assert cluster.api("GET", f"/v1/jobs/{job}/results?wait=30s&limit=1")["items"][0]["output"] == "0" * 16 + "\n"
        return figures


def in_redis(pushes, count):
    port = free_port()

    def holds_all():
        try:
            return redis.Redis("127.0.0.1", port, retry=None).llen("q") == count
        except redis.ConnectionError:
            return False

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, pushes.open() as commands:
        command = redis_command(port, folder, durable=True)
        with running(*command) as server:
            wait_for_port(port)
            load = ["redis-cli", "-h", "127.0.0.1", "-p", str(port), "--pipe"]
            figures = {"submit": timed(lambda: subprocess.run(load, stdin=commands, capture_output=True, check=True))}
            assert holds_all()
            figures["memory"] = memory_mib(server.pid, "VmHWM")
        began = time.perf_counter()
        with running(*command):
            until(holds_all, "Redis to serve again", every=0.001)
            return figures | {"restart": time.perf_counter() - began}


def queued(size):
    """A million distinct inputs queued, beside Redis, and then ten million."""
    count = size.of(1_000_000)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        inputs, tenfold = write_inputs(folder, count), write_inputs(folder, 10 * count)
        trials = {
            OURS: partial(in_dorami, inputs, count),
            REDIS: partial(in_redis, write_pushes(inputs), count),
            "tenfold": partial(in_dorami, tenfold, 10 * count),
        }
        runs = interleave(size.rounds, trials)
        for key, what, of_redis, growth in (
            ("submit", "seconds to submit", 0.5, 11),
            ("memory", "peak MiB", None, 2),
            ("restart", "seconds to serve after SIGKILL", 0.5, 11),
        ):
            samples = each(runs, itemgetter(key))
            larger = samples.pop("tenfold")
            compare(f"A long queue, {what}", samples)
            if of_redis:
                report(f"{count:,} queued, {what}, over Redis's", ratios(samples[OURS], samples[REDIS]), of_redis)
            else:
                report(f"{count:,} queued, {what}", samples[OURS], 64)
            report(f"{10 * count:,} queued, {what}", larger)
            report(f"{10 * count:,} queued, {what}, over a tenth's", ratios(larger, samples[OURS]), growth)
        with cluster_on_disk() as cluster, watched(cluster, f"Submitting {10 * count:,}"):
            cluster.detach("map", tenfold, "--", "echo")
