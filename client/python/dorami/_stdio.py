"""Takes standard input and output for the protocol, and leads all other writing to the task's log."""

from __future__ import annotations

import contextvars
import functools
import io
import os
import sys
from typing import Any, Protocol


class Log(Protocol):
    def _write_log(self, data: bytes) -> None: ...


current_task: contextvars.ContextVar[Log | None] = contextvars.ContextVar("dorami_task", default=None)

# Set once the protocol is taken, so that a handler's children keep their own standard output.
_CLAIMED = "DORAMI_HANDLER_CLAIMED"


def started_as_handler() -> bool:
    return "DORAMI_WORKER" in os.environ and "DORAMI_TASK" not in os.environ and _CLAIMED not in os.environ


class _LogStream(io.RawIOBase):
    """Writes to the log of the task that this code runs for. Outside of any, the worker picks the task."""

    name = "<task log>"

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        data = bytes(data)
        if task := current_task.get():
            task._write_log(data)
        else:
            write_all(2, data)
        return len(data)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _text_stream(descriptor: int) -> Any:
    return io.TextIOWrapper(_LogStream(descriptor), "utf-8", "backslashreplace", write_through=True)


@functools.cache
def claim() -> tuple[int, int]:
    """Returns the descriptors to read and write the protocol on, which no child inherits."""
    protocol = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    # Only now, so that what was printed before goes to the log too.
    sys.stdout.flush()
    sys.stdout, sys.stderr = _text_stream(1), _text_stream(2)
    os.environ[_CLAIMED] = "1"
    os.register_at_fork(after_in_child=lambda: current_task.set(None))
    return protocol
