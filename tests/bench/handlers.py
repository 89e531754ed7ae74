"""Tiny tasks in warm handlers, with TLS and fsync on, beside Redis and Celery in the same run.

Usage: handlers.py [cpp] [python] [latency] [far]. It needs `scripts/build release dorami delay_proxy echo_handler`.
"""

import asyncio
import contextlib
import os
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

import functions
from measure import BUILD, Submitter, cluster_on_disk, dorami, percentile, report
from peers import redis_list
from peers.celery_queue import celery

TASKS = 1_000_000
RUNS = 3
SLOTS = 4
ECHO = BUILD / "echo_handler"


def cpu_seconds(cluster):
    """By process. The client is this one, or a child that has ended."""
    own = os.times()
    spent = Counter(client=own.user + own.system + own.children_user + own.children_system)
    for pid in cluster.processes():
        with contextlib.suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            name = words[1] if words[1] in ("coordinator", "worker") else "handlers"
            spent[name] += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return spent


def echo_rate(echo_all):
    """`echo_all(cluster, inputs)` sends them all, and checks every output."""
    inputs = [f"{number:016}" for number in range(TASKS)]
    with cluster_on_disk() as cluster:
        cluster.worker("w", slots=SLOTS)
        before, began = cpu_seconds(cluster), time.perf_counter()
        echo_all(cluster, inputs)
        took, spent = time.perf_counter() - began, cpu_seconds(cluster) - before
    shares = ", ".join(f"{name} {1e6 * seconds / TASKS:.2f}" for name, seconds in spent.items())
    print(f"  {TASKS / took:,.0f} a second; µs of CPU a task: {shares}", flush=True)
    return TASKS / took


def cpp():
    def echo_all(cluster, inputs):
        echo = ["--handler", "--file", ECHO, "--", "./echo_handler"]
        done = cluster.cli("map", "-k", *echo, stdin="\n".join(inputs).encode())
        assert done.out == '"' + '"\n"'.join(inputs) + '"\n'

    runs = [(redis_list.tasks_a_second(TASKS), echo_rate(echo_all)) for _ in range(RUNS)]
    redis, ours = map(median, zip(*runs, strict=True))
    report("Redis list with appendfsync always, tasks a second", redis)
    report("dorami map and the C++ SDK, tasks a second", ours, 2 * redis, at_least=True)


def python():
    def echo_all(cluster, inputs):
        assert list(dorami.Client(data=cluster.data).map(functions.echo, inputs)) == inputs

    with celery() as peer:
        theirs = median(peer.tasks_a_second(5000) for _ in range(RUNS))
    report("Celery on its defaults, tasks a second", theirs)
    report("the Python SDK, tasks a second", median(echo_rate(echo_all) for _ in range(RUNS)), 20 * theirs, True)


def latency():
    with celery() as peer:
        theirs = peer.round_trips(2000)
    with cluster_on_disk() as cluster:
        cluster.worker("w", slots=SLOTS)
        step = {"run": [str(ECHO)], "handler": True, "inputs": ["0123456789abcdef"]}
        answers = asyncio.run(Submitter(cluster).one_at_a_time(step, 2050))[50:]
    assert all(job["results"][0]["output"] == step["inputs"][0] for _, job in answers)
    ours = [took for took, _ in answers]
    report("Celery on its defaults, one task, median ms", 1000 * median(theirs))
    report("Celery on its defaults, one task, p99 ms", 1000 * percentile(theirs, 0.99))
    report("POST /v1/jobs?wait=true, one task, median ms", 1000 * median(ours), 500 * median(theirs))
    report("POST /v1/jobs?wait=true, one task, p99 ms", 1000 * percentile(ours, 0.99))


def far():
    with cluster_on_disk() as cluster:
        cluster.worker("w", slots=SLOTS, rtt_ms=200)
        start = time.monotonic() + 2
        spans = list(dorami.Client(data=cluster.data).map(functions.nap, range(40_000)))
    busy = sum(ended - max(began, start) for began, ended in spans if ended > start)
    whole = SLOTS * (max(ended for _, ended in spans) - start)
    report("1 ms tasks at 200 ms RTT, % of slots busy after 2 s", 100 * busy / whole, 90, at_least=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cpp, python, latency, far)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
