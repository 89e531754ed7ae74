"""Runs a job on real processes while it kills and freezes them and cuts their links, and then checks the outcome
against a ledger that the tasks wrote themselves.

    python3 tests/cluster/chaos.py --tasks 50000 --faults 200
"""

import argparse
import collections
import contextlib
import random
import tempfile
import time
from pathlib import Path

from harness import BUILD, Cluster, lines, until

# Every tenth task has three stages with a checkpoint after each, and leaves a process behind in a session of its own.
TASK = """note() { echo "$* $DORAMI_TASK $DORAMI_FENCE" >> "$SCRATCH/ledger"; }
note start
if [ $(($1 % 10)) = 0 ]; then
  setsid sleep 600 >/dev/null 2>&1 &
  stage=$(dorami checkpoint load) || exit 1
  while [ "${stage:=0}" -lt 3 ]; do
    stage=$((stage + 1)); echo "stage $DORAMI_TASK $stage"; sleep 0.03
    dorami checkpoint save $stage || exit 1
    note saved$stage
  done
fi
echo "result $DORAMI_TASK $DORAMI_FENCE"
note end"""


def random_fault(cluster, workers, rng):
    """Returns a fault's name, its victim, what starts it and what ends it."""
    kind = rng.choice(["kill", "kill", "freeze", "freeze", "cut", "cut up", "cut down", "reset"])
    if kind in ("kill", "freeze"):
        victim = rng.choice([cluster.coordinator, *workers])
        name = f"{kind} {'coordinator' if victim is cluster.coordinator else 'worker'}"
        return (
            (name, victim, victim.kill, victim.start) if kind == "kill" else (name, victim, victim.freeze, victim.thaw)
        )
    victim = rng.choice(workers)
    return f"{kind} link", victim, lambda: victim.link.order(kind), lambda: victim.link.order("heal")


def torment(cluster, workers, is_due, faults, seed):
    """Starts each fault once `is_due` says so. Faults overlap, and some outlast the worker timeout."""
    rng = random.Random(seed)
    done, under_way = collections.Counter(), {}
    while done.total() < faults or under_way:
        for victim, (end_at, end) in list(under_way.items()):
            if time.monotonic() >= end_at:
                end()
                del under_way[victim]
        if done.total() < faults and is_due(done.total()):
            name, victim, start, end = random_fault(cluster, workers, rng)
            if victim not in under_way:
                start()
                done[name] += 1
                under_way[victim] = (time.monotonic() + rng.choice([0, 0.2, 0.5, 1, 3]), end)
        time.sleep(0.01)
    return done


def check(tasks, ledger, printed, accepted):
    """Knows nothing of Dorami but what it promises. Returns how many attempts started."""
    notes = collections.defaultdict(list)
    for line in ledger:
        what, task, fence = line.split()
        notes[int(task)].append((what, int(fence)))
    assert sorted(result["index"] for result in accepted) == list(range(tasks)), "one accepted result for each task"
    for result in accepted:
        task = result["index"]
        *stages, last = result["output"].splitlines()
        assert result["state"] == "succeeded", result
        assert stages == [f"stage {task} {n}" for n in (1, 2, 3) if task % 10 == 0], result
        assert last.split()[:2] == ["result", str(task)] and ("end", int(last.split()[2])) in notes[task], result
        saved = [what for what, _ in notes[task] if what.startswith("saved")]
        assert len(saved) == len(set(saved)), f"task {task} did a stage again after its checkpoint: {notes[task]}"
    assert sorted(printed) == sorted(line for result in accepted for line in result["output"].splitlines())
    return sum(what == "start" for entries in notes.values() for what, _ in entries)


def is_a_server(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/exe").readlink().parent == BUILD.resolve()
    return False


def run(cluster, tasks, faults, seed):
    cluster.start("--worker-timeout", "2s")
    workers = [cluster.worker(f"w{n}", rtt_ms=rtt_ms) for n, rtt_ms in enumerate([1, 10, 40, 100])]
    printed = cluster.folder / "printed"
    with printed.open("wb") as output:
        client = cluster.spawn("map", "--range", f"0..{tasks - 1}", "--", "sh", "-c", TASK, "sh", stdout=output)

    def is_due(done):
        assert client.poll() in (None, 0), client.stderr.read()
        # Faults are spread over the job by the size of its output, of which a task prints at least 27 bytes.
        return printed.stat().st_size > 27 * tasks * done / faults

    done = torment(cluster, workers, is_due, faults, seed)
    assert client.wait(600) == 0, client.stderr.read()
    until(cluster.is_up)
    (job,) = cluster.api("GET", "/v1/jobs")["items"]
    accepted = [item["result"] for item in cluster.pages(f"/v1/jobs/{job['id']}/feed") if item.get("result")]
    until(lambda: all(map(is_a_server, cluster.processes())), "only the servers to be left")
    return done, check(tasks, lines(cluster.folder / "ledger"), lines(printed), accepted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=50_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as chaotic:
        began = time.monotonic()
        faults_done, attempts = run(chaotic, options.tasks, options.faults, options.seed)
        print(f"{options.tasks} tasks, {attempts} attempts, {time.monotonic() - began:.0f} s: {dict(faults_done)}")
        print("none lost, none accepted twice, no process left")
