"""Calls to the HTTP API, which find the leader among the URLs and ride out its restarts."""

from __future__ import annotations

import http.client
import json
import math
import os
import select
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any

from . import _loading, _tls
from ._access import Access, Token, Url
from ._errors import AccessError, Error, Refused, Unavailable

# While there is no sign of a coordinator: just enough for one that was started a moment ago.
_FIRST_CONTACT = 1.5
_FIRST_SILENCE = 5.0
_SILENCE = 30.0
_SILENCE_PAST_DEADLINE = 2.0
# With several URLs, how long a poll is held and then how long it may be late. A frozen leader says nothing, and only
# that silence tells that another has taken over.
_FAILOVER = 3.0
_SLOW_LINK_BYTES_PER_SECOND = 50_000
_LONGEST_PAUSE = 0.5


@dataclass
class Request:
    method: str
    target: str
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    # How long the coordinator may hold its answer.
    wait: float = 0
    # When to give up on an outage, by time.monotonic. By default, after the client's `outage`.
    deadline: float | None = None
    # It was sent and got no answer, so it may have taken effect.
    in_doubt: bool = False


class _Connection(http.client.HTTPConnection):
    def __init__(self, url: Url, token: Token) -> None:
        super().__init__(url.host, url.port)
        self.url, self.token = url, token

    def connect(self) -> None:
        if self.sock is None:
            self.sock = _tls.connect(self.url, self.token.fingerprint, _FIRST_SILENCE)

    def __del__(self) -> None:
        self.close()

    def is_open(self) -> bool:
        """Between requests, there is something to read only if the other end has closed it."""
        if self.sock is None:
            return False
        readable = select.poll()
        readable.register(self.sock, select.POLLIN)
        return not readable.poll(0)

    def exchange(self, request: Request, silence: float) -> tuple[int, bytes]:
        self.connect()
        self.sock.settimeout(silence)
        headers = {"Authorization": f"Bearer {self.token.text}", **request.headers}
        self.request(request.method, request.target, request.body or None, headers)
        response = self.getresponse()
        return response.status, response.read()


def _refusal(status: int, body: bytes) -> Error:
    try:
        problem = json.loads(body)
        detail, field = problem["detail"], problem.get("field")
    except (ValueError, TypeError, KeyError):
        detail, field = f"the server answered HTTP {status}, and not as a Dorami coordinator does", None
    # A proxy in front of the coordinator says 502 or 504 while that restarts.
    if status in (502, 503, 504):
        return Unavailable(detail)
    return AccessError(detail) if status in (401, 403) else Refused(detail, status, field)


class Api:
    """Each request may be sent several times, so it must be safe to repeat. Threads may share an Api."""

    def __init__(self, access: Access, outage: float) -> None:
        self._access = access
        self._outage = outage
        # A coordinator has said something, if only 503 as a standby does, or may have taken a change.
        self._sighted = False
        self._url_index = 0
        self._url_count = 1
        # One idle connection for each thread.
        self._idle = threading.local()
        self._pid = os.getpid()

    def close(self) -> None:
        self._idle, self._pid = threading.local(), os.getpid()

    def _connect(self) -> _Connection:
        urls, token = self._access.find()
        self._url_count = len(urls)
        return _Connection(urls[self._url_index % len(urls)], token)

    def _try_once(self, request: Request) -> bytes:
        if self._pid != os.getpid():  # A forked child must not talk on its parent's connection.
            self.close()
        # Taken out while in use, so that one left in mid-answer, as by Ctrl-C, is never used again.
        connection: _Connection | None = vars(self._idle).pop("connection", None)
        # A DELETE on a connection that is already closed would be left in doubt for nothing.
        if connection is None or (request.method == "DELETE" and not connection.is_open()):
            connection = self._connect()
        silence = _SILENCE if self._sighted else _FIRST_SILENCE
        if request.wait and self._url_count > 1:
            silence = _FAILOVER
        if request.deadline is not None:
            silence = min(silence, max(request.deadline - time.monotonic(), 0) + _SILENCE_PAST_DEADLINE)
        silence += request.wait + len(request.body) / _SLOW_LINK_BYTES_PER_SECOND
        was_in_doubt = request.in_doubt
        try:
            connection.connect()
            self._sighted |= request.method != "GET"
            request.in_doubt = True
            status, body = connection.exchange(request, silence)
            if status == 401:
                # The token may have been rotated, and its file with it.
                connection = self._connect()
                status, body = connection.exchange(request, silence)
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"can't reach {connection.url}: {error}") from None
        self._sighted, request.in_doubt = True, was_in_doubt
        if request.in_doubt and request.method == "DELETE" and status == 404:
            body = b""  # The try whose answer was lost removed it.
        elif status // 100 != 2:
            raise _refusal(status, body)
        self._idle.connection = connection
        return body

    def _try_each_url(self, request: Request) -> bytes:
        tried = 0
        while True:
            try:
                return self._try_once(request)
            except Unavailable:
                self._url_index += 1
                tried += 1
                if tried >= self._url_count:
                    raise

    def send(self, request: Request) -> bytes:
        _loading.stop_if_loading()
        began, deadline, pause = time.monotonic(), request.deadline, 0.01
        while True:
            try:
                return self._try_each_url(request)
            except Unavailable as error:
                deadline = deadline or time.monotonic() + self._outage
                if time.monotonic() >= (deadline if self._sighted else began + _FIRST_CONTACT):
                    if self._sighted or self._access.urls:
                        raise
                    raise Unavailable(f"{error}. Start one with `dorami up`, or give Client a url") from None
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def send_and_linger(self, submit: Request) -> bytes:
        """Answers with the job's status and results if it ends soon, which saves a round trip, or else with its id."""
        connection = vars(self._idle).get("connection")
        if connection is None or not connection.is_open():
            return self.send(submit)
        lingering = replace(submit, target=f"{submit.target}?wait=true", deadline=time.monotonic())
        try:
            return self._try_once(lingering)
        except Unavailable:
            # Unless the leader said no, the job most likely runs, and is waited for through any outage.
            return self.send(replace(submit, deadline=math.inf) if lingering.in_doubt else submit)

    def call(self, method: str, target: str, body: bytes = b"", deadline: float | None = None) -> Any:
        return json.loads(self.send(Request(method, target, body, deadline=deadline)) or "null")

    def get_bytes(self, target: str) -> bytes:
        return self.send(Request("GET", target))

    def poll(self, target: str, deadline: float = math.inf) -> bytes:
        """A GET that the coordinator may hold until it has news. It rides out any outage until `deadline`."""
        wait = min(_FAILOVER if self._url_count > 1 else _SILENCE, max(deadline - time.monotonic(), 0))
        target += f"{'&' if '?' in target else '?'}wait={math.ceil(wait * 1000)}ms"
        return self.send(Request("GET", target, wait=wait, deadline=deadline))
