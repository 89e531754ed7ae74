"""Runs each file of the csv-spectrum test set through `dorami map --csv`. Usage: csv_spectrum.py FOLDER"""

import json
import sys
from pathlib import Path

from measure import cluster_on_disk, report


def gives_expected_rows(cluster, file, expected):
    """Both as whole records, and as the arguments that the columns' names give."""
    records = cluster.cli("map", "--csv", file, "-k", "--", "printf", "%s\\n", "{}").out.splitlines()
    names = [f"{{{name}}}" for name in expected[0]]
    cells = cluster.cli("map", "--csv", file, "-k", "--", "printf", "%s\\0", *names).out.split("\0")[:-1]
    return list(map(json.loads, records)) == expected and cells == [cell for row in expected for cell in row.values()]


def main(cluster, folder):
    cluster.worker("w")
    files = sorted((folder / "csvs").glob("*.csv"))
    wrong = [
        file.name
        for file in files
        if not gives_expected_rows(cluster, file, json.loads((folder / "json" / f"{file.stem}.json").read_bytes()))
    ]
    report("files that give their expected rows", len(files) - len(wrong), len(files), True)
    return f"wrong: {wrong}" if wrong else 0


if __name__ == "__main__":
    with cluster_on_disk() as one_worker:
        sys.exit(main(one_worker, Path(sys.argv[1]).resolve()))
