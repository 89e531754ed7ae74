"""Stages a small cluster, and pictures the page: `screenshot.py FOLDER`. docs/screenshot.png is its job-light.png."""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cluster"))
from browsing import chromium, link, watched  # noqa: E402
from harness import Cluster, until  # noqa: E402

LOOKS = {"light": ("light", 1200), "dark": ("dark", 1200), "narrow": ("light", 390)}
WORKERS = [("fra-1", "eu-central", 2), ("iad-1", "us-east", 90), ("iad-2", "us-east", 95), ("sin-1", "ap-south", 240)]
COPY = """n=$(dorami checkpoint load); n=${n:-0}
while [ $n -lt 14 ]; do
  sleep 0.4; n=$((n + 1)); dorami checkpoint save $n; dorami progress $n 14; echo "copied part $n" >&2
done"""
CONVERT = """sleep 0.$((3 + $1 % 7))
[ $(($1 % 13)) != 0 ] || { echo "part-$1.csv: line $(($1 * 7)): bad date" >&2; exit 1; }
echo "part-$1.parquet" """
NIGHTLY = {
    "name": "nightly",
    "steps": {
        "list": {"run": ["sleep", "0.4"]},
        "copy": {"needs": ["list"], "inputs": ["users", "orders", "events"], "run": ["sh", "-c", COPY, "sh", "{}"]},
        "convert": {"needs": ["list"], "range": {"from": 1, "to": 90}, "run": ["sh", "-c", CONVERT, "sh", "{}"]},
        "load": {"needs": ["copy", "convert"], "when": "always", "run": ["sleep", "1"]},
        "report": {"needs": ["load"], "run": ["true"]},
        "alert": {"needs": ["load"], "when": "failed", "run": ["true"]},
    },
}
NIGHTLY["steps"]["copy"] |= {"region": "us-east", "priority": 1}


def main(folder, cluster, browser):
    page = watched(browser.new_page())

    def picture(name, place, looks=LOOKS, height=None):
        page.evaluate("place => location.hash = place", place)
        for look in looks:
            page.emulate_media(color_scheme=LOOKS[look][0])
            page.set_viewport_size({"width": LOOKS[look][1], "height": height or 600})
            page.wait_for_timeout(400)
            page.screenshot(path=folder / f"{name}-{look}.png", full_page=height is None)

    page.goto(f"http://127.0.0.1:{cluster.port}/")
    picture("sign-in", "#/", ["light"])
    page.goto(link(cluster))
    picture("empty", "#/", ["light"])
    workers = {name: cluster.worker(name, "--region", area, slots=3, rtt_ms=rtt) for name, area, rtt in WORKERS}
    cluster.cli("map", "--name", "thumbnails", "--range", "1..200", "--", "sh", "-c", "sleep 0.2")
    job = cluster.api("POST", "/v1/jobs", NIGHTLY, 201)["id"]
    copying = until(lambda: [one for one in cluster.status(job)["active"] if one["step"] == "copy"])[0]
    time.sleep(1.6)
    workers[copying["worker"]].kill()
    time.sleep(3.2)
    picture("job", f"#/jobs/{job}", ["light"], height=850)
    picture("whole-job", f"#/jobs/{job}")
    picture("task", f"#/jobs/{job}/copy/{copying['index']}")
    picture("cluster", "#/")
    assert not page.errors, page.errors


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch) as running, chromium() as started:
        main(Path(sys.argv[1]), running.start(), started)
