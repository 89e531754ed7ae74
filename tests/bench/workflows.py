"""Replays recorded workflows with scaled sleeps on real workers, and checks their order by the tasks' own clocks.

Usage: workflows.py RTT-MATRIX.csv WORKFLOW-FOLDER, with workflows in WfFormat.
"""

import csv
import json
import sys
import time
from pathlib import Path

from measure import cluster_on_disk, report

SCALE = 0.01
TIMED_SLEEP = 'date +%s.%N; sleep "$1"; date +%s.%N'


def steps_of(file):
    workflow = json.loads(file.read_text())["workflow"]
    seconds = {task["id"]: f"{task['runtimeInSeconds'] * SCALE + 0.001:.3f}" for task in workflow["execution"]["tasks"]}
    return {
        task["id"]: {
            "run": ["sh", "-c", TIMED_SLEEP, "sh", seconds[task["id"]]],
            "estimate": seconds[task["id"]],
            "needs": task["parents"],
        }
        for task in workflow["specification"]["tasks"]
    }


def main(matrix, folder):
    with open(matrix, newline="") as rows:
        rtts = next(row for row in csv.DictReader(rows) if row.pop("source") == "us-east-1")
    with cluster_on_disk() as cluster:
        for region, rtt_ms in rtts.items():
            cluster.worker(region, slots=2, rtt_ms=float(rtt_ms))
        for file in sorted(Path(folder).glob("*.json")):
            steps = steps_of(file)
            began = time.perf_counter()
            job = cluster.api("POST", "/v1/jobs", {"steps": steps}, status=201)["id"]
            cluster.cli("wait", job)
            took = time.perf_counter() - began
            times = {result["step"]: [*map(float, result["output"].split())] for result in cluster.results(job)}
            edges = [(need, name) for name, step in steps.items() for need in step["needs"]]
            early = sum(times[name][0] < times[need][1] for need, name in edges)
            report(f"{file.stem}: steps that started early, over {len(edges)} needs", early, 0)
            report("  makespan in s", took)


if __name__ == "__main__":
    main(*sys.argv[1:])
