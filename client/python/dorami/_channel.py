"""A handler's end of the protocol in docs/handlers.md."""

from __future__ import annotations

import json
import os
import threading
from typing import Any

from ._stdio import write_all

Message = dict[str, Any]

to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def encode(message: Message) -> bytes:
    """Raises TypeError or ValueError for what JSON can't hold."""
    return (to_json(message) + "\n").encode()


class Channel:
    """Any thread may send, and one at a time may receive.

    Nothing is gathered before it is written: a task that holds the interpreter's lock through one long call would keep
    any other thread from sending the answers of the tasks before it.
    """

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming = incoming
        self._outgoing = outgoing
        self._unfinished = bytearray()
        self._writing = threading.Lock()

    def send(self, lines: bytes) -> None:
        with self._writing:
            write_all(self._outgoing, lines)

    def receive(self) -> list[Message] | None:
        """Waits for bytes, and returns the messages that they complete, or None once the worker has closed its end."""
        data = os.read(self.incoming, 1 << 16)
        if not data:
            return None
        whole, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._unfinished += rest
            return []
        lines, self._unfinished = self._unfinished + whole, bytearray(rest)
        # One call for all the lines costs a third of one call for each.
        messages: list[Message] = json.loads(b"[%b]" % lines.replace(b"\n", b","))
        return messages
