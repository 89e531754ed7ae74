#!/usr/bin/env python3
"""Crawls sites on the cluster, one task for each page, and prints a line of JSON for each.

It stays on the hosts of the URLs that it is given. With none, it starts a small site on this machine and crawls that.
"""

import argparse
import contextlib
import http.client
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import quote, urljoin, urlsplit, urlunsplit

from practice_site import practice_site
from robots import Robots

import dorami

AGENT = "dorami-example"
LONGEST_PAGE = 2 << 20
LONGEST_URL = 2000
ROBOTS_KEPT_SECONDS = 3600

# By origin, with when they were read. A handler stays warm, so this outlives each task.
known_robots: dict[str, tuple[float, Robots]] = {}


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.title: str | None = None
        self.links: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.links.append(link)

    def handle_data(self, data: str) -> None:
        if self.lasttag == "title" and self.title is None:
            self.title = data.strip()


def normal_form(url: str) -> str:
    """One spelling for each page, since `dedup` compares text. Raises ValueError for what is no web address."""
    scheme, host, path, query, _ = urlsplit(url.strip())
    if scheme not in ("http", "https") or not host or len(url) > LONGEST_URL:
        raise ValueError(url)
    host = host.lower().removesuffix(":80" if scheme == "http" else ":443")
    kept = "%/?:@!$&'()*+,;="
    return urlunsplit((scheme, host, quote(path, kept) or "/", quote(query, kept), ""))


def in_scope(base: str, links: Iterable[str]) -> Iterator[str]:
    hosts = os.environ["CRAWL_HOSTS"].split()
    for link in links:
        with contextlib.suppress(ValueError):
            url = normal_form(urljoin(base, link))
            if urlsplit(url).netloc in hosts:
                yield url


def target_of(url: str) -> str:
    return urlunsplit(("", "", *urlsplit(url)[2:]))


def get(url: str) -> Reply:
    """Makes one request. It follows no redirect, since that would get round the host's limits."""
    kind = http.client.HTTPSConnection if url.startswith("https:") else http.client.HTTPConnection
    with contextlib.closing(kind(urlsplit(url).netloc, timeout=20)) as connection:
        connection.request("GET", target_of(url), headers={"User-Agent": AGENT, "Connection": "close"})
        with connection.getresponse() as response:
            reply = Reply(response.status, response.headers, response.read(LONGEST_PAGE).decode(errors="replace"))
    if reply.status == 429 or (reply.status == 503 and "Retry-After" in reply.headers):
        seconds = reply.headers.get("Retry-After", "")
        raise dorami.RetryAfter(min(int(seconds), 3600) if seconds.isdecimal() else 60)
    if reply.status >= 500:
        raise ConnectionError(f"{url} answered {reply.status}")
    return reply


def read_robots(url: str) -> Robots:
    for _ in range(6):
        reply = get(url)
        if reply.status // 100 != 3:
            return Robots(reply.text if reply.status // 100 == 2 else "", AGENT)
        url = normal_form(urljoin(url, reply.headers.get("Location", "")))
    raise ConnectionError(f"{url} redirects without end")


@dorami.handler(concurrency=64)
def visit(url: str, context: dorami.Context) -> dict[str, Any]:
    origin = urljoin(url, "/")
    read_at, robots = known_robots.get(origin, (0, None))
    if robots is None or time.monotonic() - read_at > ROBOTS_KEPT_SECONDS:
        known_robots[origin] = time.monotonic(), read_robots(origin + "robots.txt")
        # That was this attempt's one request. The page takes a turn of its own, so the host's rate covers both.
        context.retry_after(0)
    if not robots.allows(target_of(url)):
        return {"url": url, "status": "disallowed"}
    reply = get(url)
    page = Page(reply.text if reply.status == 200 and reply.headers.get_content_type() == "text/html" else "")
    links = [reply.headers.get("Location", "")] if reply.status // 100 == 3 else page.links
    context.spawn(*dict.fromkeys(in_scope(url, links)))
    return {"url": url, "status": reply.status, "title": page.title}


def submit(client: dorami.Client, seeds: list[str], **limits: Any) -> dorami.Job:
    hosts = " ".join(sorted({urlsplit(seed).netloc for seed in seeds}))
    options = {"name": "crawl", "env": {"CRAWL_HOSTS": hosts}, "retries": 2, "timeout": "1m"}
    return client.submit(visit, seeds, dedup="{}", key="{host}", **options, **limits)


def print_pages(job: dorami.Job) -> None:
    try:
        for result in job.results(ordered=False):
            print(json.dumps(result.output if result.ok else {"url": result.input, "error": result.error}), flush=True)
    except BaseException:
        job.cancel()
        raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="*", type=normal_form)
    parser.add_argument("--rate", help="for each host; default 1/s, or 20/s for the practice site")
    parser.add_argument("--at-once", type=int, default=2, help="requests to each host; default 2")
    parser.add_argument("--max-pages", type=int, default=1000, help="default 1000")
    given = parser.parse_args()
    with contextlib.nullcontext(given.url) if given.url else practice_site() as seeds:
        rate = given.rate or ("1/s" if given.url else "20/s")
        job = submit(dorami.Client(), seeds, key_rate=rate, key_limit=given.at_once, max_tasks=given.max_pages)
        print_pages(job)
    status = job.status()
    tasks = status["tasks"]
    print(f"job {job.id}: {tasks['succeeded']} pages, {tasks['failed']} failed", file=sys.stderr)
    sys.exit(status["state"] != "succeeded")


if __name__ == "__main__":
    try:
        main()
    except dorami.Error as error:
        sys.exit(f"crawl.py: {error}")
