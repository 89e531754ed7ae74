"""A light, mixed load for a long time. Memory, descriptors and disk must level off."""

import asyncio
import itertools
import os
import time
from pathlib import Path
from statistics import median

from measure import Submitter, cluster_on_disk, memory_mib, report
from peers.dorami_cluster import ECHO

SAMPLES = 20


def mixed_work(cluster, turn):
    """Every job has a command, key or file that no earlier one had, so that whatever remembers them shows."""
    (cluster.folder / "shipped").write_text(str(turn))
    assert cluster.cli("run", "--file", "shipped", "--", "cat", "shipped").out == str(turn)
    echoed = cluster.cli("map", "-k", "--range", "1..500", "--handler", "--", *ECHO).out
    assert echoed == "".join(f'"{number}"\n' for number in range(1, 501))
    resume = f'[ -n "$(dorami checkpoint load)" ] || {{ dorami checkpoint save {turn}; exit 1; }}'
    cluster.cli("run", "--retries", 1, "--backoff", "1ms", "--", "sh", "-c", resume)
    cluster.cli("map", "--range", "1..2", "--key", f"{turn}-{{}}", "--key-limit", 1, "--", "false", code=1)
    cluster.cli("cancel", cluster.detach("run", "--", "sleep", 1000 + turn))
    if turn % 20 == 0:
        cluster.far.link.order("reset")


def fill_caches(cluster):
    """The coordinator's memory of events, decisions and commands is bounded, but a light load fills it slowly."""

    async def client(submitter, numbers):
        for number in numbers:
            # Decisions about commands that are new, and so may be long, are kept apart from those about short ones.
            await submitter.run({"run": ["true", str(number)]})
            await submitter.run({"run": ["true"]})

    async def clients(count):
        submitter = Submitter(cluster)
        await asyncio.gather(*[client(submitter, range(first, 15_000, count)) for first in range(count)])
        for _, writer in submitter.idle:
            writer.close()
            await writer.wait_closed()

    asyncio.run(clients(50))


def family(pid):
    children = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *itertools.chain.from_iterable(map(family, children.split()))]


def usage(cluster):
    found = {}
    for name, server in (("coordinator", cluster.coordinator), ("worker", cluster.far)):
        pids = family(server.process.pid)
        found[f"{name} MiB"] = sum(memory_mib(pid, "RssAnon") for pid in pids)
        found[f"{name} descriptors"] = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
    return found | {"store MiB": cluster.metric("dorami_store_size_bytes") / 2**20}


def soak(size):
    """Memory and descriptors over --minutes. It is not part of the default run."""
    seconds, samples, turns = 60 * size.minutes, [], itertools.count()
    with cluster_on_disk("--retain", "10s") as cluster:
        # A cache that this load fills within minutes.
        cluster.far = cluster.worker("far", "--cache-size", "1MiB", rtt_ms=20)
        fill_caches(cluster)
        began = time.monotonic()
        for sample in range(1, SAMPLES + 1):
            while time.monotonic() < began + seconds * sample / SAMPLES:
                mixed_work(cluster, next(turns))
                time.sleep(0.5)
            samples.append(usage(cluster))
            shown = ", ".join(f"{name} {value:.4g}" for name, value in samples[-1].items())
            print(f"{time.monotonic() - began:6.0f} s: {shown}", flush=True)
    report(f"Soak of {size.minutes:g} minutes, jobs", 5 * next(turns))
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        second, last = median(values[SAMPLES // 4 : SAMPLES // 2]), median(values[-SAMPLES // 4 :])
        report(f"Soak, {name}, the last quarter over the second", last / second, 1.1)
