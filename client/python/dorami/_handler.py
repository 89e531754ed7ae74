"""The decorator, and middleware."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar, overload

from ._context import BaseContext

Output = TypeVar("Output")
Call = Callable[[BaseContext], Any]

_MOST_AT_ONCE = 4096
_ASYNC_AT_ONCE = 64


class Middleware:
    """Wraps each attempt; the first in a list is the outermost. What a method raises fails the attempt."""

    def before(self, context: BaseContext) -> None:
        pass

    def after(self, context: BaseContext, output: Any) -> None:
        pass

    def on_error(self, context: BaseContext, error: BaseException) -> None:
        """Also sees RetryAfter and a cancel. The error goes on afterwards."""


class _Inside:
    """One layer of middleware around one attempt, which sets `output`."""

    output: Any = None

    def __init__(self, layer: Middleware, context: BaseContext) -> None:
        self._layer, self._context = layer, context

    def __enter__(self) -> _Inside:
        self._layer.before(self._context)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self._layer.after(self._context, self.output)
        else:
            self._layer.on_error(self._context, error)


def _around(layer: Middleware, inner: Call) -> Call:
    def call(context: BaseContext) -> Any:
        with _Inside(layer, context) as attempt:
            attempt.output = inner(context)
        return attempt.output

    return call


def _around_async(layer: Middleware, inner: Call) -> Call:
    async def call(context: BaseContext) -> Any:
        with _Inside(layer, context) as attempt:
            attempt.output = await inner(context)
        return attempt.output

    return call


def _takes_context(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return False
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    if len(positional) < 2:
        return False
    return positional[1].default is inspect.Parameter.empty or positional[1].name in ("ctx", "context")


class Handler(Generic[Output]):
    """A function with the way to serve it. Calling it calls the function, here."""

    def __init__(
        self, function: Callable[..., Output], concurrency: int | None = None, middleware: Iterable[Middleware] = ()
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        if concurrency is None:
            concurrency = _ASYNC_AT_ONCE if self.is_async else 1
        if not 1 <= concurrency <= _MOST_AT_ONCE:
            raise ValueError(f"concurrency must be from 1 to {_MOST_AT_ONCE}, not {concurrency}")
        self.concurrency = concurrency
        self.middleware = list(middleware)
        self.takes_context = _takes_context(function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Output:
        return self.function(*arguments, **keywords)

    def _wrapped(self) -> Call:
        function, takes_context = self.function, self.takes_context

        def innermost(context: BaseContext) -> Any:
            return function(context.input, context) if takes_context else function(context.input)

        call: Call = innermost
        for layer in reversed(self.middleware):
            call = _around_async(layer, call) if self.is_async else _around(layer, call)
        return call


@overload
def handler(function: Callable[..., Output], /) -> Handler[Output]: ...
@overload
def handler(
    *, concurrency: int | None = None, middleware: Iterable[Middleware] = ()
) -> Callable[[Callable[..., Output]], Handler[Output]]: ...
def handler(
    function: Callable[..., Any] | None = None,
    /,
    *,
    concurrency: int | None = None,
    middleware: Iterable[Middleware] = (),
) -> Any:
    """Makes a handler of `f(input)` or `f(input, context)`, plain or `async`, whose input and output are JSON values.

    `concurrency` is how many tasks one process runs at once: by default 1, or 64 for an `async` function. A plain
    function runs on that many threads.
    """
    decorate = functools.partial(Handler, concurrency=concurrency, middleware=middleware)
    return decorate if function is None else decorate(function)
