"""Whether cost grows in step with size: long chains, wide fan-ins, many spawns over many keys, a huge range."""

import json
import sys
import time

from measure import BUILD, cluster_on_disk, report

ECHO = {"run": [str(BUILD / "echo_handler")], "handler": True}
# Each task spawns ten more, whose host is one of a tenth as many as there are tasks.
SPAWNER = """
import json, sys
size = int(sys.argv[1])
print('{"ready": 1}', flush=True)
for line in sys.stdin:
    task = json.loads(line)
    n = int(task["input"].rpartition("/")[2])
    urls = [f"http://h{m % (size // 10)}/{m}" for m in range(10 * n + 1, min(10 * n + 11, size))]
    if urls:
        print(json.dumps({"id": task["id"], "spawn": urls}))
    print(json.dumps({"id": task["id"], "output": n}), flush=True)
"""


def run(what, steps, tasks):
    with cluster_on_disk() as cluster:
        cluster.worker("one")
        (cluster.folder / "job.json").write_text(json.dumps({"steps": steps}))
        began = time.perf_counter()
        job = cluster.detach("submit", "job.json")
        while (status := cluster.api("GET", f"/v1/jobs/{job}?wait=10s"))["state"] == "running":
            pass
        took = time.perf_counter() - began
        assert status["tasks"]["succeeded"] == status["tasks"]["total"] == tasks, status
        report(f"{what} of {tasks:,}: us a task", took / tasks * 1e6)
        return cluster.coordinator.peak_mib()


def chain(size):
    return {f"s{n}": ECHO | {"needs": [f"s{n - 1}"] if n else []} for n in range(size)}


def fan_in(size):
    steps = {f"s{n}": ECHO for n in range(size - 1)}
    return steps | {"join": ECHO | {"needs": list(steps)}}


def spawning(size):
    step = {"run": [sys.executable, "-c", SPAWNER, str(size)], "handler": True, "inputs": ["http://h0/0"]}
    return {"main": step | {"dedup": "{}", "key": "{host}", "key_limit": 2}}


def main():
    for what, shape in (("chain", chain), ("fan-in", fan_in)):
        run(what, shape(10_000), 10_000)
        report("  coordinator's peak MiB", run(what, shape(100_000), 100_000))
    run("spawning", spawning(100_000), 100_000)
    report("  coordinator's peak MiB", run("spawning", spawning(1_000_000), 1_000_000), 256)
    with cluster_on_disk() as cluster:
        began = time.perf_counter()
        job = cluster.detach("map", "--range", "1..1000000000", "--", "true")
        report("a range of a billion: ms until accepted", (time.perf_counter() - began) * 1000)
        assert cluster.count(job, "waiting") == 10**9


if __name__ == "__main__":
    main()
