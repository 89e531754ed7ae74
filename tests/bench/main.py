"""Times Dorami beside its peers, checks every result, and holds the figures against their targets."""

import argparse
import json
import os
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

# First, since it puts the cluster's harness and the SDK on the path.
import measure

# isort: split
import chart
import figures
import large
import side_by_side
from fleet import fleet
from processes import processes
from queued import queued
from simulated import simulated
from soak import soak

ROOT = Path(__file__).resolve().parents[2]
DEFAULT = [side_by_side.handlers, side_by_side.commands, side_by_side.latency, side_by_side.arrivals]
DEFAULT += [side_by_side.batch, queued, processes, fleet, simulated]
DEFAULT += [large.jobs, large.inputs, large.output, large.file, large.steering, large.steps]
PARTS = {part.__name__: part for part in [*DEFAULT, soak]}


@dataclass
class Size:
    is_quick: bool
    rounds: int
    # For the parts in which a peer needs most of a minute.
    long_rounds: int
    minutes: float
    rtt_matrix: Path | None

    def of(self, full):
        return full // 10 if self.is_quick else full


def read_options():
    listing = "\n".join(f"  {name:<11}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        "scripts/bench", None, __doc__, f"parts:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="NAME", help="the parts to run (default: all but soak)")
    parser.add_argument("--quick", action="store_true", help="a tenth of the work, once: to try it out, not to quote")
    parser.add_argument("--rounds", type=int, metavar="N", help="default: 3, or 2 in three regions")
    parser.add_argument("--minutes", type=float, default=60, metavar="N", help="the soak's length (default: 60)")
    parser.add_argument("--rtt-matrix", type=Path, metavar="CSV", help="round trips in ms, with a row for us-east-1")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    if options.minutes <= 0 or (options.rounds is not None and options.rounds < 1):
        parser.error("--minutes and --rounds must be more than 0")
    if options.rtt_matrix and not options.rtt_matrix.is_file():
        parser.error(f"--rtt-matrix: there is no file {options.rtt_matrix}")
    return options


def save(name, rows, is_quick):
    """Replaces that part's figures, and keeps those of the others."""
    file = measure.BUILD.parent / "bench" / ("quick.json" if is_quick else "figures.json")
    saved = json.loads(file.read_text()) if file.exists() else {}
    saved[name] = {"at": time.strftime("%FT%T%z"), "cores": len(os.sched_getaffinity(0)), "rows": rows}
    file.write_text(json.dumps(saved, indent=1) + "\n")
    if svg := chart.draw([row for part in saved.values() for row in part["rows"]]):
        (file.with_suffix(".svg") if is_quick else ROOT / "docs/bench.svg").write_text(svg)
    return file


def main():
    options = read_options()
    # So that the servers are stopped, and their data removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rounds = options.rounds or (1 if options.quick else None)
    size = Size(options.quick, rounds or 3, rounds or 2, options.minutes, options.rtt_matrix)
    for name in options.parts or [part.__name__ for part in DEFAULT]:
        print(f"== {name}: {PARTS[name].__doc__}", flush=True)
        began, first = time.monotonic(), len(figures.recorded)
        try:
            PARTS[name](size)
        except Exception:
            traceback.print_exc()
            figures.report(f"The part {name}, errors", 1, 0)
        file = save(name, figures.recorded[first:], options.quick)
        print(f"({time.monotonic() - began:.0f} s)\n")
    verdicts = [row for row in figures.recorded if "met" in row]
    missed = [row for row in verdicts if not row["met"]]
    print(f"{len(verdicts) - len(missed)} of {len(verdicts)} targets met. The figures are in {file}.")
    for row in missed:
        print(figures.line(row))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
