"""Each example, run as examples/README.md says."""

import json
import re
import runpy
import shutil
import sys
from collections import Counter

import pytest

from harness import BUILD, IS_SANITIZED, ROOT
from sdks import PYTHON_PATH, run_client

EXAMPLES = ROOT / "examples"


def test_the_cpp_examples(cluster):
    below, primes = (100_000, 9592) if IS_SANITIZED else (500_000, 41538)
    assert run_client(cluster, BUILD / "primes", below).stdout == f"{primes}\n"
    echo = ["--handler", "--file", BUILD / "echo_handler", "--", "./echo_handler"]
    assert cluster.cli("map", "-k", *echo, stdin=b"one\ntwo\n").out == '"one"\n"two"\n'


def test_the_python_example(cluster):
    (cluster.folder / "text").write_text("the cat\nThe dog and the cat\n" * 600)
    done = run_client(cluster, sys.executable, EXAMPLES / "python/count_words.py", "text", env=PYTHON_PATH)
    assert done.stdout.startswith("1800 the\n1200 cat\n")


def test_the_shell_example(cluster):
    shout = ["--handler", "--file", EXAMPLES / "shell/shout", "--", "./shout"]
    assert cluster.cli("map", "-k", *shout, stdin=b"one\ntwo\n").out == '"ONE"\n"TWO"\n'


def test_the_crawl_visits_each_allowed_page_once(cluster):
    done = run_client(cluster, sys.executable, EXAMPLES / "crawl/crawl.py", env=PYTHON_PATH)
    pages = [json.loads(line) for line in done.stdout.splitlines()]
    assert len({page["url"] for page in pages}) == len(pages)
    assert Counter(page["status"] for page in pages) == {200: 39, 301: 3, 404: 3, "disallowed": 6}
    assert re.fullmatch(r"job \w+: 51 pages, 0 failed\n", done.stderr)


@pytest.mark.parametrize(
    "rules, allowed, forbidden",
    [
        ("User-agent: *\nDisallow:", "/a", None),
        ("User-agent: *\nDisallow: /a\nAllow: /a/b # but this", "/a/b/c", "/ab"),
        ("user-agent: *\r\ndisallow: /*.pdf$", "/a.pdf?x", "/a/b.pdf"),
        ("User-agent: *\nDisallow: /\n\nUser-agent: Us\nUser-agent: other\nDisallow: /é", "/a", "/%C3%A9"),
        ("User-agent: other\nDisallow: /\nUser-agent: *\nDisallow: /" + "*a" * 40 + "b", "/" + "a" * 99, None),
    ],
)
def test_the_crawl_reads_robots_txt(rules, allowed, forbidden):
    robots = runpy.run_path(EXAMPLES / "crawl/robots.py")["Robots"](rules, "us")
    assert robots.allows(allowed)
    assert forbidden is None or not robots.allows(forbidden)


def test_the_etl_makes_its_report(cluster):
    job = cluster.detach("submit", EXAMPLES / "etl/job.yaml")
    cluster.cli("wait", job)
    cluster.cli("download", job, "out")
    [report] = (cluster.folder / "out").rglob("sales-*.csv")
    assert report.read_text() == "product,revenue\ncoffee,535.50\ntea,118.00\ncake,69.60\n"
    assert cluster.count(job, "skipped") == 1


def test_the_etl_alerts_when_a_store_fails(cluster):
    etl = shutil.copytree(EXAMPLES / "etl", cluster.folder / "etl")
    (etl / "sales/station.csv").unlink()
    done = cluster.cli("submit", etl / "job.yaml", code=1)
    assert "no sales report for" in done.out
    assert "station.csv" in done.err
