"""How soon the web page opens on a huge job and a large fleet, and what an open page or an event reader costs.

Usage: build/browser/bin/python tests/bench/page.py [open] [fleet] [cost] [trace]. It needs scripts/test-browser to have
run, and `scripts/build release echo_handler`.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from measure import BUILD, cluster_on_disk, report, until

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "browser"))
from browsing import chromium, link, watched  # noqa: E402

TASKS = 1_000_000
ROUNDS = int(os.environ.get("ROUNDS", 7))
ECHO = {"handler": True, "run": [str(BUILD / "echo_handler")]}
JOB_PAGE = [".progress .meter", "[aria-label=Steps] h2", ".timeline path", "[aria-label=Results] tbody tr"]
# From the start of the navigation until a frame has been drawn with all of them.
PAINTED = """selectors => new Promise(done => {
  const look = () => selectors.every(one => document.querySelector(one))
    ? requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))) : setTimeout(look, 5);
  look();
})"""


def submit(cluster, steps):
    return cluster.api("POST", "/v1/jobs", {"steps": steps}, 201)["id"]


def echoes(cluster, count):
    return submit(cluster, {"main": ECHO | {"range": {"from": 1, "to": count}}})


def seconds_to_open(browser, cluster, selectors, *job):
    """The worst of five, each with an empty cache and a sign-in."""
    times = []
    for _ in range(5):
        with contextlib.closing(browser.new_context()) as context:
            page = watched(context.new_page())
            page.goto(link(cluster, *job), wait_until="commit")
            times.append(page.evaluate(PAINTED, selectors))
            assert not page.errors, page.errors
    return max(times)


def open_jobs(browser):
    with cluster_on_disk() as cluster:
        cluster.worker("w")
        job = echoes(cluster, TASKS)
        cluster.cli("wait", job)
        report("a million tasks, ended, opens in s", seconds_to_open(browser, cluster, JOB_PAGE, job), 1)
        job = submit(cluster, {"main": {"run": ["sleep", "0.01"], "range": {"from": 1, "to": TASKS}}})
        report("a million tasks, running, opens in s", seconds_to_open(browser, cluster, JOB_PAGE, job), 1)
        cluster.cli("cancel", job)
        chain = {f"s{at}": {"run": ["true"], "needs": [f"s{at - 1}"] if at else []} for at in range(100_000)}
        job = submit(cluster, chain)
        report("100,000 steps, running, opens in s", seconds_to_open(browser, cluster, JOB_PAGE, job), 1)


def open_fleet(browser):
    with cluster_on_disk() as cluster:
        for at in range(200):
            cluster.worker(f"w{at:03}", "--region", f"region-{at % 5}", slots=1, wait=False)
        until(lambda: sum(one["rtt_ms"] is not None for one in cluster.workers().values()) == 200, every=0.5)
        job = submit(cluster, {"main": {"run": ["sh", "-c", "sleep 3"], "range": {"from": 1, "to": TASKS}}})
        until(lambda: cluster.count(job, "succeeded") >= 200, every=0.5)
        shown = [".lane:nth-child(5) .dot:nth-child(40)", "[aria-label=Workers] tbody tr", ".chart"]
        report("200 busy workers open in s", seconds_to_open(browser, cluster, shown), 1)
        report("a job on 200 workers opens in s", seconds_to_open(browser, cluster, JOB_PAGE, job), 1)


def cpu_seconds(pid):
    """Of its event loop, which is the thread that a cluster's throughput hangs on."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def measure_rate(cluster, job):
    """Tasks a second, and the event loop's µs for each, over four seconds."""
    pid = cluster.coordinator.process.pid
    before = time.perf_counter(), cpu_seconds(pid), cluster.count(job, "succeeded")
    time.sleep(4)
    done = cluster.count(job, "succeeded") - before[2]
    return done / (time.perf_counter() - before[0]), 1e6 * (cpu_seconds(pid) - before[1]) / done


def cost(browser):
    """One endless job of tiny tasks, watched and unwatched in turn. The browser shares the machine's cores."""

    @contextlib.contextmanager
    def page_at(*job):
        with contextlib.closing(browser.new_context()) as context:
            page = context.new_page()
            page.goto(link(cluster, *job))
            page.evaluate(PAINTED, JOB_PAGE if job else [".chart"])
            yield

    @contextlib.contextmanager
    def stalled_reader():
        reader = cluster.spawn("events", "--tasks", "--json", stdout=subprocess.PIPE)
        yield
        reader.kill()

    watchers = {"the job's page": lambda: page_at(job), "the cluster's page": page_at}
    # Last, since tasks go on making events for a while after their reader has left.
    for name, watcher in (watchers | {"a stalled reader of task events": stalled_reader}).items():
        pairs = []
        for _ in range(ROUNDS):
            with cluster_on_disk() as cluster:
                cluster.worker("w")
                job = echoes(cluster, 10**10)
                time.sleep(1)
                alone = measure_rate(cluster, job)
                with watcher():
                    time.sleep(1)
                    pairs.append((alone, measure_rate(cluster, job)))
        print(f"  unwatched and watched, tasks a second: {[(round(one[0]), round(other[0])) for one, other in pairs]}")
        target = 5 if name in watchers else None
        report(f"{name} costs, % of throughput", median(100 * (1 - b[0] / a[0]) for a, b in pairs), target)
        report(f"{name} adds, % of the event loop's CPU a task", median(100 * (b[1] / a[1] - 1) for a, b in pairs))


def trace(_browser):
    with cluster_on_disk() as cluster:
        cluster.worker("w")
        job = echoes(cluster, TASKS)
        cluster.cli("wait", job)
        began, client, peak_kib = time.perf_counter(), cluster.spawn("trace", job), 0
        while client.poll() is None:
            with contextlib.suppress(IndexError):
                peak_kib = int(Path(f"/proc/{client.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.02)
        assert client.returncode == 0
        report("the trace of a million tasks, s", time.perf_counter() - began)
        report("its size, MiB", (cluster.folder / f"{job}.trace.json").stat().st_size / 2**20)
        report("the client's peak memory, MiB", peak_kib / 1024)


if __name__ == "__main__":
    parts = {"open": open_jobs, "fleet": open_fleet, "cost": cost, "trace": trace}
    with chromium() as started:
        for part in sys.argv[1:] or parts:
            parts[part](started)
