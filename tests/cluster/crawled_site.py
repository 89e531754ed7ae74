"""Cross-linked pages on many loopback hosts, which log each request, and a crawl of them by examples/crawl."""

import asyncio
import bisect
import contextlib
import sys
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import dorami
from harness import ROOT, until

sys.path.insert(0, str(ROOT / "examples/crawl"))
import crawl as example  # noqa: E402

RTTS_MS = {"near": 2, "mid": 80, "far": 200}
AT_ONCE = 2


@dataclass
class Request:
    path: str
    began: float
    ended: float | None = None
    cut_off: bool = False


class Visit(asyncio.Protocol):
    def __init__(self, site, host):
        self.site, self.host, self.received, self.request = site, host, b"", None

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            self.request = Request(self.received.split()[1].decode(), time.monotonic())
            self.site.log[self.host].append(self.request)
            seconds, body = self.site.page(self.request.path)
            self.site.loop.call_later(seconds, self.answer, body)

    def answer(self, body):
        if self.request.ended is None:
            self.request.ended = time.monotonic()
            self.transport.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{body}".encode())
            self.transport.close()

    def connection_lost(self, _):
        if self.request and self.request.ended is None:
            self.request.ended, self.request.cut_off = time.monotonic(), True


class Site:
    """Page n is on host n % hosts. On quick pages the rate binds, and on each run of slow ones the limit does."""

    def __init__(self, hosts, pages, slow_seconds):
        self.pages, self.slow_seconds = pages, slow_seconds
        self.log = defaultdict(list)
        self.loop = asyncio.new_event_loop()
        self.servers = [self.listen(host) for host in range(hosts)]
        self.origins = ["http://{}:{}".format(*server.sockets[0].getsockname()) for server in self.servers]

    def listen(self, host):
        return self.loop.run_until_complete(
            self.loop.create_server(lambda: Visit(self, host), f"127.0.1.{host + 1}", 0)
        )

    @contextlib.contextmanager
    def serving(self):
        thread = threading.Thread(target=self.loop.run_forever)
        thread.start()
        try:
            yield self
        finally:
            self.loop.call_soon_threadsafe(self.loop.stop)
            thread.join()
            for server in self.servers:
                server.close()
            self.loop.close()

    def url(self, number):
        return f"{self.origins[number % len(self.origins)]}/{number}"

    def page(self, path):
        if path == "/robots.txt":
            return 0, "User-agent: *\nDisallow: /private/\n"
        number = int(path[1:])
        # The first two reach every page, and the others lead to pages that some other link leads to.
        linked = [2 * number + 1, 2 * number + 2, number // 2, number * 7919 + 13]
        body = "".join(f'<a href="{self.url(each % self.pages)}">more</a>' for each in linked)
        return self.slow_seconds if number // len(self.origins) % 50 in (20, 21, 22, 23) else 0.005, body

    def most_at_once(self):
        most = 0
        for requests in self.log.values():
            whole = [request for request in requests if not request.cut_off]
            ends = sorted(request.ended for request in whole)
            most = max(most, *(n + 1 - bisect.bisect(ends, request.began) for n, request in enumerate(whole)))
        return most

    def most_ahead_of(self, rate):
        """By how many requests any host, over any stretch of time, got more than a steady `rate` gives."""
        most = 0
        for requests in self.log.values():
            ahead, last = -1, 0
            for request in requests:
                if not request.cut_off:
                    ahead, last = max(0, ahead + 1 - rate * (request.began - last)), request.began
                    most = max(most, ahead)
        return most


def crawl_through_failures(cluster, site, rate):
    """Three regions crawl the site, while first a worker and then the coordinator are killed. Returns the results."""
    workers = [cluster.worker(name, "--region", name, slots=2, rtt_ms=rtt_ms) for name, rtt_ms in RTTS_MS.items()]
    seeds = [site.url(host) for host in range(len(site.origins))]
    job = example.submit(dorami.Client(data=cluster.data), seeds, key_rate=f"{rate}/s", key_limit=AT_ONCE)
    patience = 90 + 2 * site.pages / len(seeds) / rate

    def reach(share):
        until(lambda: job.status()["tasks"]["succeeded"] >= share * site.pages, "pages", timeout=patience, every=0.1)

    reach(0.25)
    workers[0].kill()
    reach(0.35)
    workers[0].start()
    reach(0.6)
    cluster.restart()
    job.wait(patience)
    results = list(job.results())
    assert Counter(result.input for result in results) == Counter(map(site.url, range(site.pages)))
    assert all(result.get() == {"url": result.input, "status": 200, "title": None} for result in results)
    return results
