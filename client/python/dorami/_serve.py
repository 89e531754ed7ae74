"""Serves a handler: one task at a time, on threads, or on an event loop."""

from __future__ import annotations

import os
import select
import sys
import threading
import time
import traceback
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from . import _loading, _stdio
from ._channel import Channel, Message, encode, to_json
from ._context import AsyncContext, BaseContext, Context
from ._errors import Error, RetryAfter
from ._handler import Handler

_AHEAD = 1024
_LONGEST_ERROR = 1000
# How long the worker's lines may lie unread while a task runs.
_READ_DELAY = 0.002


def _describe(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(type(error), error)).strip()
    return text[:_LONGEST_ERROR].encode(errors="backslashreplace").decode()


def _log_traceback(context: BaseContext, error: BaseException) -> None:
    frames = error.__traceback__
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == os.path.dirname(__file__):
        frames = frames.tb_next
    if context._unlogged:
        context.log("")
    context.log("".join(traceback.format_exception(type(error), error, frames)).rstrip())


def _success(context: BaseContext, output: Any) -> bytes:
    try:
        return f'{{"id":{context._task["id"]},"output":{to_json(output)}}}\n'.encode()
    except (TypeError, ValueError) as error:
        raise Error(f"the task's output is not a JSON value: {error}") from None


def _failure(context: BaseContext, error: BaseException) -> bytes:
    answer = {"id": context._task["id"], "error": _describe(error)}
    if isinstance(error, RetryAfter):
        answer["retry_after"] = error.seconds
    elif not context.cancelled:
        _log_traceback(context, error)
    return encode(answer)


class _Server:
    """Hands the worker's lines to the tasks that they are for."""

    def __init__(self, handler: Handler[Any], channel: Channel) -> None:
        self.handler = handler
        self.call = handler._wrapped()
        self.channel = channel
        self.running: dict[int, BaseContext] = {}
        self.open = True
        self.pid = os.getpid()

    def announce(self, **fields: int) -> None:
        details = self.handler.takes_context or bool(self.handler.middleware)
        self.channel.send(encode({"ready": self.handler.concurrency, "details": details, **fields}))

    def accept(self, task: Message) -> None:
        raise NotImplementedError

    def deliver(self, message: Message) -> None:
        if context := self.running.get(message["id"]):
            context._take(message)

    def read(self) -> None:
        messages = self.channel.receive()
        if messages is None:
            self.open = False
            messages = [{"id": key, "cancel": True} for key in list(self.running)]
        for message in messages:
            if "attempt" in message:
                self.accept(message)
            else:
                self.deliver(message)

    def execute(self, context: BaseContext) -> None:
        _stdio.current_task.set(context)
        try:
            answer = _success(context, self.call(context))
        except BaseException as error:
            if os.getpid() != self.pid:  # A child that the task forked must not answer for it.
                os._exit(0 if isinstance(error, SystemExit) and not error.code else 1)
            answer = _failure(context, error)
        self.finish(context, answer)

    def finish(self, context: BaseContext, answer: bytes) -> None:
        _stdio.current_task.set(None)
        if context._unlogged:
            context._flush_log()
        context._ended = True
        del self.running[context._task["id"]]
        self.channel.send(answer)


class _InOrder(_Server):
    """Runs tasks on the main thread, which reads when it has none left. A second thread reads while a task is slow.

    One thread that did all the reading would fight the tasks for the interpreter's lock on every line.
    """

    def __init__(self, handler: Handler[Any], channel: Channel) -> None:
        super().__init__(handler, channel)
        self.waiting: OrderedDict[int, Message] = OrderedDict()
        self.turn = threading.Lock()

    def accept(self, task: Message) -> None:
        self.waiting[task["id"]] = task

    def deliver(self, message: Message) -> None:
        if self.waiting.pop(message["id"], None):  # Only a cancel or a recall is for a task that waits.
            self.channel.send(encode({"id": message["id"], "cancelled": True}))
        elif "recall" not in message:
            super().deliver(message)

    def read_meanwhile(self) -> None:
        lines = select.poll()
        lines.register(self.channel.incoming, select.POLLIN)
        while self.open:
            lines.poll()
            time.sleep(_READ_DELAY)
            with self.turn:
                while self.open and len(self.waiting) <= _AHEAD + 1 and lines.poll(0):
                    self.read()

    def run(self) -> None:
        self.announce(ahead=_AHEAD)
        threading.Thread(target=self.read_meanwhile, daemon=True).start()
        while True:
            with self.turn:
                while not self.waiting:
                    if not self.open:
                        return
                    self.read()
                key, task = self.waiting.popitem(last=False)
                context = self.running[key] = Context(self.channel, task)
            self.execute(context)


class _OnThreads(_Server):
    def accept(self, task: Message) -> None:
        context = self.running[task["id"]] = Context(self.channel, task)
        self.threads.submit(self.execute, context)

    def run(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self.handler.concurrency) as self.threads:
            self.announce()
            while self.open:
                self.read()


class _OnEventLoop(_Server):
    def __init__(self, handler: Handler[Any], channel: Channel) -> None:
        import asyncio

        super().__init__(handler, channel)
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self.tasks: dict[int, asyncio.Task[None]] = {}

    def accept(self, task: Message) -> None:
        context = self.running[task["id"]] = AsyncContext(self.channel, task)
        self.tasks[task["id"]] = self.loop.create_task(self.execute_async(context))

    def deliver(self, message: Message) -> None:
        if message.get("cancel") and message["id"] in self.tasks:
            # Not at once: a task that is cancelled before its first step never runs, and so would never answer.
            self.loop.call_soon(self.tasks[message["id"]].cancel)
        super().deliver(message)

    async def execute_async(self, context: BaseContext) -> None:
        _stdio.current_task.set(context)
        try:
            answer = _success(context, await self.call(context))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            answer = _failure(context, error)
        del self.tasks[context._task["id"]]
        self.finish(context, answer)

    def run(self) -> None:
        closed = self.loop.create_future()

        def on_readable() -> None:
            self.read()
            if not self.open:
                self.loop.remove_reader(self.channel.incoming)
                closed.set_result(None)

        self.loop.add_reader(self.channel.incoming, on_readable)
        self.announce()
        self.loop.run_until_complete(closed)
        for task in list(self.tasks.values()):
            self.loop.run_until_complete(task)


def serve(function: Callable[..., Any]) -> None:
    """Serves a handler or a plain function on standard input and output, until the worker closes them."""
    _loading.stop_if_loading()
    handler = function if isinstance(function, Handler) else Handler(function)
    if os.isatty(0):
        sys.exit("dorami: this is a handler; start it with `dorami map --handler`")
    channel = Channel(*_stdio.claim())
    if handler.is_async:
        _OnEventLoop(handler, channel).run()
    elif handler.concurrency > 1:
        _OnThreads(handler, channel).run()
    else:
        _InOrder(handler, channel).run()
