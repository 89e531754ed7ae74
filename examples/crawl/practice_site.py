"""Three small hosts on loopback that link to each other, with the nuisances of real ones."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOSTS = 3
PAGES = 12
ROBOTS = "User-agent: *\nDisallow: /private/\nDisallow: /*?print$\n"

origins: list[str] = []
turned_away: set[str] = set()


def page(number: int) -> str:
    links = [f"{origin}/{(2 * number + step) % PAGES}" for origin in origins for step in (1, 2)]
    links += ["0#top", "0?print", "/moved", "/missing", "/busy", "/private/notes", "mailto:nobody@example.invalid"]
    return f"<title>Page {number}</title>" + "".join(f'<a href="{link}">more</a>' for link in links)


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/robots.txt":
            self.answer(200, ROBOTS, {"Content-Type": "text/plain"})
        elif self.path == "/moved":
            self.answer(301, "", {"Location": "/1"})
        elif self.path == "/busy" and self.headers["Host"] not in turned_away:
            turned_away.add(self.headers["Host"])
            self.answer(429, "", {"Retry-After": "1"})
        elif self.path == "/busy" or self.path[1:].isdecimal():
            self.answer(200, page(0 if self.path == "/busy" else int(self.path[1:])), {"Content-Type": "text/html"})
        else:
            if self.path != "/missing":
                print(f"the practice site was asked for {self.path}, against its robots.txt", file=sys.stderr)
            self.answer(404, "", {})

    def answer(self, status: int, body: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextlib.contextmanager
def practice_site() -> Iterator[list[str]]:
    """Gives the URL of each host's first page."""
    with contextlib.ExitStack() as stack:
        for _ in range(HOSTS):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Site))
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            origins.append(f"http://127.0.0.1:{server.server_port}")
        yield [f"{origin}/0" for origin in origins]
