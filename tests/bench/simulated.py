"""The figures that come from the real cores in virtual time."""

import re
import subprocess

from measure import BUILD, report


def simulated(size):
    """19 regions beside a greedy schedule (with --rtt-matrix), and placement among 10,000 workers."""
    matrix = [size.rtt_matrix] if size.rtt_matrix else []
    text = subprocess.check_output([BUILD / "sim_figures", *matrix], text=True)
    loads = re.findall(r"^at (\d+%) load: .* ratio (\S+)$", text, re.MULTILINE)
    assert bool(loads) == bool(matrix), text
    for load, ratio in loads:
        report(f"Many regions at {load} load, mean latency over a greedy schedule's", float(ratio), 1.25)
    if not matrix:
        print("Many regions: not measured, for want of --rtt-matrix")
    for work, what, target in (("Placing", "A placement", 3), ("Recording", "Recording a result", None)):
        rounds = re.findall(rf"^{work} a task: .* ratio (\S+)$", text, re.MULTILINE)
        report(f"{what} among 10,000 workers, over one among 10", list(map(float, rounds)), target)
