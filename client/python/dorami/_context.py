"""What a running task knows and can do."""

from __future__ import annotations

import base64
import threading
from collections import deque
from concurrent.futures import Future
from typing import Any, NoReturn

from ._channel import Channel, Message, encode
from ._errors import Cancelled, Error, RetryAfter

_LOG_PIECE = 1 << 16
_SPAWNS_PER_LINE = 256

# Guards what tasks share with the thread that reads the worker's lines. None of it is on a plain task's path.
_changed = threading.Condition()


class BaseContext:
    """One attempt at one task. This is what middleware gets."""

    # Defaults on the class, so that a task pays only for what it uses.
    _cancelled = False
    _ended = False
    _unlogged = b""
    _replies: deque[Future[Message]] | None = None

    def __init__(self, channel: Channel, task: Message) -> None:
        self._channel = channel
        self._task = task

    @property
    def input(self) -> Any:
        """A JSON value, `bytes` for a line that is not UTF-8, or None in a step with no inputs."""
        task = self._task
        return base64.b64decode(task["input_base64"]) if "input_base64" in task else task.get("input")

    @property
    def attempt(self) -> int:
        """From 1."""
        return int(self._task["attempt"])

    @property
    def last_checkpoint(self) -> Any:
        """What an earlier attempt saved last, or None."""
        return self._task.get("checkpoint")

    @property
    def job(self) -> str:
        return str(self._task["job"])

    @property
    def step(self) -> str:
        return str(self._task["step"])

    @property
    def index(self) -> int:
        return int(self._task["index"])

    @property
    def fence(self) -> int:
        """Higher in each later attempt, to guard writes elsewhere against a superseded one."""
        return int(self._task["fence"])

    @property
    def depth(self) -> int:
        """How many spawns lead to this task."""
        return int(self._task["depth"])

    @property
    def traceparent(self) -> str | None:
        """The W3C trace context of the job's submit."""
        return self._task.get("traceparent")

    @property
    def cancelled(self) -> bool:
        """The task should end soon, or the worker kills this process."""
        return self._cancelled

    def progress(self, done: int, total: int) -> None:
        if done < 0 or total < 0:
            raise ValueError(f"progress can't be {done} of {total}")
        self._send(progress=[int(done), int(total)])

    def log(self, text: object) -> None:
        """Adds a line to the task's log, as `print` does."""
        self._write_log(f"{text}\n".encode(errors="backslashreplace"))

    def spawn(self, *inputs: Any, step: str | None = None) -> None:
        """Adds tasks to this step or another. They count once this task has saved a checkpoint or succeeded."""
        where = {} if step is None else {"step": step}
        for first in range(0, len(inputs), _SPAWNS_PER_LINE):
            self._send(spawn=inputs[first : first + _SPAWNS_PER_LINE], **where)

    def retry_after(self, seconds: float) -> NoReturn:
        """Raises RetryAfter."""
        raise RetryAfter(seconds)

    def _send(self, **fields: Any) -> None:
        line = encode({"id": self._task["id"], **fields})
        if self._ended:
            raise Error("this task has ended, and its context with it")
        self._channel.send(line)

    def _write_log(self, data: bytes) -> None:
        """Sends whole lines, since `print` writes each word apart."""
        if self._ended:
            return
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            self._unlogged += lines + newline
            self._flush_log()
        self._unlogged += rest
        if len(self._unlogged) >= _LOG_PIECE:
            self._flush_log()

    def _flush_log(self) -> None:
        data, self._unlogged = self._unlogged, b""
        text = data.decode(errors="backslashreplace")
        for first in range(0, len(text), _LOG_PIECE):
            self._send(log=text[first : first + _LOG_PIECE])

    def _ask(self, **fields: Any) -> Future[Message]:
        """The worker replies to a task's requests in order."""
        reply: Future[Message] = Future()
        reply.set_running_or_notify_cancel()
        with _changed:
            if self._cancelled:
                raise Cancelled
            self._send(**fields)
            if self._replies is None:
                self._replies = deque()
            self._replies.append(reply)
        return reply

    def _take(self, message: Message) -> None:
        """Takes a cancel, or a reply."""
        with _changed:
            if message.get("cancel"):
                self._cancelled = True
                _changed.notify_all()
                while self._replies:
                    self._replies.popleft().set_exception(Cancelled())
            elif self._replies and "error" in message:
                self._replies.popleft().set_exception(Error(message["error"]))
            elif self._replies:
                self._replies.popleft().set_result(message)


class Context(BaseContext):
    """The second argument of a plain function. The methods that wait raise Cancelled once the task is."""

    def checkpoint(self, state: Any) -> None:
        """Returns once `state`, a JSON value, is durable. A later attempt has it as `last_checkpoint`."""
        self._ask(checkpoint=state).result()

    def outputs_of(self, step: str) -> str:
        """The outputs of a step that this one needs, in index order. Those of a handler are one line of JSON each."""
        return str(self._ask(input_of=step).result()["outputs"])

    def sleep(self, seconds: float) -> None:
        with _changed:
            if _changed.wait_for(lambda: self._cancelled, seconds):
                raise Cancelled


class AsyncContext(BaseContext):
    """The second argument of an `async` function, which is cancelled as any asyncio task is."""

    async def checkpoint(self, state: Any) -> None:
        """See Context.checkpoint."""
        await self._ask_and_wait(checkpoint=state)

    async def outputs_of(self, step: str) -> str:
        """See Context.outputs_of."""
        return str((await self._ask_and_wait(input_of=step))["outputs"])

    async def _ask_and_wait(self, **fields: Any) -> Message:
        # It takes longer to import than the rest of the SDK together.
        import asyncio

        return await asyncio.wrap_future(self._ask(**fields))
