"""Runs Python functions on a Dorami cluster: `handler` and `serve` for the worker's side, `Client` for yours."""

from . import _stdio
from ._client import Client
from ._context import AsyncContext, BaseContext, Context
from ._errors import AccessError, Cancelled, Error, JobError, Refused, RetryAfter, ShippingError, TaskError, Unavailable
from ._handler import Handler, Middleware, handler
from ._job import Job, Result
from ._serve import serve

__all__ = [
    "AccessError",
    "AsyncContext",
    "BaseContext",
    "Cancelled",
    "Client",
    "Context",
    "Error",
    "Handler",
    "Job",
    "JobError",
    "Middleware",
    "Refused",
    "Result",
    "RetryAfter",
    "ShippingError",
    "TaskError",
    "Unavailable",
    "handler",
    "serve",
]

# What the script imports next may print, long before it calls `serve`.
if _stdio.started_as_handler():
    _stdio.claim()
