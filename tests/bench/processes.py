"""What the command line costs as a whole process."""

import subprocess
import sys
from statistics import median

from measure import cluster_on_disk, report

# It prints the ms that each run of a command took.
TIMER = """
import os, sys, time
for _ in range(int(sys.argv[1])):
    began = time.perf_counter()
    assert os.waitpid(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)[1] == 0
    print(1000 * (time.perf_counter() - began))
"""


def processes(size):
    """`dorami run -- true` and `dorami checkpoint save`, from start to exit."""
    timer = [sys.executable, "-c", TIMER, str(size.of(200)), "dorami"]
    runs, saves = [], []
    with cluster_on_disk() as cluster:
        cluster.worker("w")
        for _ in range(size.rounds):
            runs.append(subprocess.check_output([*timer, "run", "--", "true"], env=cluster.client_env()))
            saves.append(cluster.cli("run", "--", *timer, "checkpoint", "save", "1").stdout)
    for what, outputs, target in (("run -- true", runs, 10), ("checkpoint save", saves, 5)):
        report(f"dorami {what}, median ms", [median(map(float, output.split())) for output in outputs], target)
