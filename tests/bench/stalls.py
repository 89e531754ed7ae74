"""Shows how long the coordinator's event loop was kept from answering."""

import contextlib
import http.client
import multiprocessing
import os
import time
from pathlib import Path

from measure import cpu_seconds, report

LONGEST_STALL_MS = 50


def seconds_without_a_core(pid):
    """For which that process's main thread was ready to run, while the kernel ran something else."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9


def ping(port, coordinator, orders):
    """Asks /healthz every 2 ms until it is told to stop. Gives the longest wait, and the longest stall."""

    def clocks():
        return time.perf_counter(), seconds_without_a_core(coordinator) + seconds_without_a_core(os.getpid())

    connection, longest_wait, longest_stall = http.client.HTTPConnection("127.0.0.1", port), 0, 0
    orders.send("ready")
    while not orders.poll(0.002):
        before = clocks()
        connection.request("GET", "/healthz")
        answer = connection.getresponse()
        answer.read()
        assert answer.status == 200
        wait, crowded_out = (end - start for start, end in zip(before, clocks(), strict=True))
        longest_wait, longest_stall = max(longest_wait, wait), max(longest_stall, wait - crowded_out)
    orders.send((longest_wait, longest_stall))


@contextlib.contextmanager
def watched(cluster, what, most_ms=LONGEST_STALL_MS):
    """Reports the seconds that its body took, the coordinator's share of them, and the longest stall."""
    orders, theirs = multiprocessing.Pipe()
    watcher = multiprocessing.Process(target=ping, args=(cluster.port, cluster.coordinator.process.pid, theirs))
    watcher.start()
    theirs.close()
    orders.recv()
    began, cpu_before = time.perf_counter(), cpu_seconds(cluster.coordinator)
    try:
        yield
        took, cpu = time.perf_counter() - began, cpu_seconds(cluster.coordinator) - cpu_before
        orders.send("stop")
        wait, stall = orders.recv()
    finally:
        watcher.kill()
        watcher.join()
    report(f"{what}, seconds", took)
    report(f"{what}, the coordinator's seconds of CPU", cpu)
    report(f"{what}, longest wait for /healthz in ms", 1000 * wait)
    report(f"{what}, longest stall in ms", 1000 * stall, most_ms)
