from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._job import Result

_TRACEBACK = "Traceback (most recent call last):"
_LOG_SHOWN = 8000


class Error(Exception):
    """The base of what the SDK raises."""


class AccessError(Error):
    """The token is missing or refused, or it does not vouch for the server."""


class Unavailable(Error):
    """No coordinator answered in time."""


class Refused(Error):
    """The coordinator refused a request, with this HTTP `status` and perhaps for one `field` of it."""

    def __init__(self, message: str, status: int = 400, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field


class ShippingError(Error):
    """A function, a file or an input can't travel to the workers."""


class JobError(Error):
    """A job ended without success, and no task's result says why."""

    def __init__(self, status: dict[str, Any]) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        reason = self.status["reason"]
        return f"job {self.status['id']} ended as {self.status['state']}" + (f": {reason}" if reason else "")


class TaskError(Error):
    """A task did not succeed. Its text ends with the end of the task's `log`, which holds the remote `traceback`."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.log = result.log
        start = self.log.find(_TRACEBACK)
        self.traceback = self.log[start:] if start >= 0 else None
        message = f"task {result.step}/{result.index}"
        if result.input is not None:
            message += f" ({result.input!r:.200})"
        message += " failed" if result.state == "failed" else f" was {result.state}"
        if result.worker:
            message += f" on {result.worker}"
        if result.error:
            message += f": {result.error}"
        super().__init__(f"{message}\n{(self.traceback or self.log)[-_LOG_SHOWN:]}".rstrip())


class RetryAfter(Exception):
    """Raise it in a task to run again after `seconds`. That spends no retry, and holds back the task's whole key."""

    def __init__(self, seconds: float, why: str = "asked to be tried again later") -> None:
        if not (math.isfinite(seconds) and seconds >= 0):
            raise ValueError(f"can't retry after {seconds} seconds")
        super().__init__(why)
        self.seconds = seconds


class Cancelled(BaseException):
    """Ends a task that was cancelled, timed out or superseded. `except Exception` lets it through."""
