"""Shows how long the coordinator's event loop was kept from answering."""

import contextlib
import http.client
import multiprocessing
import time

from measure import cpu_seconds, report

LONGEST_STALL_MS = 50


def ping(port, orders):
    """Asks /healthz every 2 ms until it is told to stop, and then gives its longest wait."""
    connection, longest = http.client.HTTPConnection("127.0.0.1", port), 0
    orders.send("ready")
    while not orders.poll(0.002):
        began = time.perf_counter()
        connection.request("GET", "/healthz")
        answer = connection.getresponse()
        answer.read()
        assert answer.status == 200
        longest = max(longest, time.perf_counter() - began)
    orders.send(longest)


@contextlib.contextmanager
def watched(cluster, what):
    """Reports the seconds that its body took, the coordinator's share of them, and the longest stall."""
    orders, theirs = multiprocessing.Pipe()
    watcher = multiprocessing.Process(target=ping, args=(cluster.port, theirs), daemon=True)
    watcher.start()
    theirs.close()
    orders.recv()
    began, cpu_before = time.perf_counter(), cpu_seconds(cluster.coordinator)
    try:
        yield
        took, cpu = time.perf_counter() - began, cpu_seconds(cluster.coordinator) - cpu_before
        orders.send("stop")
        longest = orders.recv()
    finally:
        watcher.kill()
        watcher.join()
    report(f"{what}, seconds", took)
    report(f"{what}, the coordinator's seconds of CPU", cpu)
    report(f"{what}, longest stall in ms", 1000 * longest, LONGEST_STALL_MS)
