"""How soon the web page opens on a huge job and a large fleet, and what an open page or an event reader costs.

Usage: build/browser/bin/python tests/bench/page.py [open] [fleet] [cost] [events] [trace].
It needs scripts/test-browser to have run, and `scripts/build release echo_handler`.
"""

import contextlib
import os
import sys
import time
from pathlib import Path
from statistics import median

from measure import BUILD, cluster_on_disk, report, until

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "browser"))
from browsing import chromium, link, watched  # noqa: E402

TASKS = 1_000_000
ROUNDS = int(os.environ.get("ROUNDS", 5))
WINDOW = 4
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
    until(lambda: not job or cluster.count(job[0], "succeeded"), "a first result")
    for _ in range(5):
        with contextlib.closing(browser.new_context()) as context:
            page = watched(context.new_page())
            page.goto(link(cluster, *job), wait_until="commit")
            times.append(page.evaluate(PAINTED, selectors))
            assert not page.errors, page.errors
    print(f"  each: {[round(one, 2) for one in times]}")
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


def rate_of(cluster, job):
    began, before = time.perf_counter(), cluster.count(job, "succeeded")
    time.sleep(WINDOW)
    return (cluster.count(job, "succeeded") - before) / (time.perf_counter() - began)


@contextlib.contextmanager
def saturated():
    """A cluster that runs an endless job of tiny tasks, as fast as it can."""
    with cluster_on_disk() as cluster:
        cluster.worker("w")
        job = echoes(cluster, 10**10)
        time.sleep(1)
        yield cluster, job


def cost_of_page(browser, of_job):
    """In percent: of throughput, of the event loop's time, and of a core for the browser."""

    def browser_seconds():
        return sum(one["cpuTime"] for one in devtools.send("SystemInfo.getProcessInfo")["processInfo"])

    devtools = browser.new_browser_cdp_session()
    with saturated() as (cluster, job):
        before = rate_of(cluster, job)
        with contextlib.closing(browser.new_context()) as context:
            page = watched(context.new_page())
            page.goto(link(cluster, job) if of_job else link(cluster))
            page.evaluate(PAINTED, JOB_PAGE if of_job else [".chart"])
            time.sleep(2)
            spent = browser_seconds()
            page.urls.clear()
            during = rate_of(cluster, job)
            spent = browser_seconds() - spent
        time.sleep(0.5)
        after = rate_of(cluster, job)
        print(f"  tasks a second before, with the page and after: {before:,.0f}, {during:,.0f}, {after:,.0f}")
        # The same requests again, with nothing else going on, tell their cost apart from the noise.
        cluster.cli("pause", job)
        until(lambda: cluster.count(job, "running") == 0)
        time.sleep(0.5)
        serving = cpu_seconds(cluster.coordinator.process.pid)
        for url in page.urls:
            assert cluster.http("GET", url[url.index("/v1/") :], token=cluster.token("viewer"))[0] == 200
        serving = cpu_seconds(cluster.coordinator.process.pid) - serving
    assert page.urls
    return 100 * (1 - 2 * during / (before + after)), 100 * serving / WINDOW, 100 * spent / WINDOW


def cost(browser):
    """The browser takes its share of the cores that the cluster saturates, so this is an upper bound."""
    for name, of_job in [("a job's page", True), ("the cluster's page", False)]:
        lost, serving, drawing = map(median, zip(*(cost_of_page(browser, of_job) for _ in range(ROUNDS)), strict=True))
        report(f"{name} costs, % of throughput", lost, 5)
        report(f"{name} takes, % of the event loop's time", serving)
        report(f"{name} takes in the browser, % of a core", drawing)


def events(_browser):
    def cost_of_reader():
        with saturated() as (cluster, job):
            alone = rate_of(cluster, job)
            cluster.spawn("events", "--tasks", "--json")
            time.sleep(1)
            return 100 * (1 - rate_of(cluster, job) / alone)

    report("task events for a stalled reader cost, % of throughput", median(cost_of_reader() for _ in range(ROUNDS)))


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
    parts = {"open": open_jobs, "fleet": open_fleet, "cost": cost, "events": events, "trace": trace}
    with chromium() as started:
        for part in sys.argv[1:] or parts:
            parts[part](started)
