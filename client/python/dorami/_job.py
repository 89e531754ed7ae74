"""A submitted job, and its results."""

from __future__ import annotations

import base64
import contextlib
import io
import json
import math
import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from ._errors import Error, JobError, TaskError

if TYPE_CHECKING:
    from ._api import Api

# How long a program that is on its way out is held up, if the coordinator is away.
PARTING_SECONDS = 3


def _text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _unpack(outputs: dict[str, Any], data: bytes) -> list[Any]:
    if outputs["handler"]:
        return list(json.loads(b"[%b]" % data[:-1].replace(b"\n", b",")))
    read = io.BytesIO(data).read
    return [_text_or_bytes(read(size)) for size in outputs["sizes"]]


class Result:
    """How one task ended. `fields` has all that docs/api.md lists."""

    __slots__ = ("_job", "fields")

    def __init__(self, job: Job, fields: dict[str, Any]) -> None:
        self._job = job
        self.fields = fields

    def __repr__(self) -> str:
        return f"<Result {self.step}/{self.index} {self.state}>"

    @property
    def step(self) -> str:
        return str(self.fields["step"])

    @property
    def index(self) -> int:
        return int(self.fields["index"])

    @property
    def state(self) -> str:
        """One of succeeded, failed, cancelled and skipped."""
        return str(self.fields["state"])

    @property
    def ok(self) -> bool:
        return self.state == "succeeded"

    @property
    def attempts(self) -> int:
        return int(self.fields["attempts"])

    @property
    def worker(self) -> str | None:
        return self.fields.get("worker")

    @property
    def error(self) -> str | None:
        return self.fields.get("error")

    @property
    def input(self) -> Any:
        return self._field("input")

    @property
    def output(self) -> Any:
        """A handler's JSON value; or what a command printed, as `str`, or as `bytes` if that is not UTF-8."""
        output = self._field("output")
        if output is not None or self.fields["output_size"] == 0:
            return output
        if not self.fields["handler"]:
            return _text_or_bytes(self._download("output"))
        return None if self.fields["output_size"] == len("null") else json.loads(self._download("output"))

    @property
    def log(self) -> str:
        log = self._field("log")
        if log is None:
            log = self._download("log") if self.fields["log_size"] else ""
        return log if isinstance(log, str) else str(log, errors="backslashreplace")

    def get(self) -> Any:
        """The output of a task that succeeded. For any other it raises TaskError."""
        if not self.ok:
            raise TaskError(self)
        return self.output

    def _field(self, name: str) -> Any:
        encoded = self.fields.get(f"{name}_base64")
        return self.fields.get(name) if encoded is None else base64.b64decode(encoded)

    def _download(self, stream: str) -> bytes:
        return self._job._api.get_bytes(f"{self._job._route}/tasks/{self.step}/{self.index}/{stream}")


class Job:
    """Whatever waits for the job rides out an outage of any length, and loses or repeats no result."""

    def __init__(self, api: Api, id: str) -> None:
        self._api = api
        self.id = id
        self._route = f"/v1/jobs/{quote(id, safe='')}"

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def status(self) -> dict[str, Any]:
        return dict(self._api.call("GET", self._route))

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """Returns the status of a job that has succeeded.

        Raises TaskError for its first failed task, or else JobError. After TimeoutError the job goes on.
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while (status := json.loads(self._api.poll(self._route, deadline)))["state"] in ("running", "paused"):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"job {self.id} has not ended after {timeout} s")
        if status["state"] == "succeeded":
            return dict(status)
        failed = self._api.call("GET", f"{self._route}/results?state=failed&limit=1")["items"]
        raise TaskError(Result(self, failed[0])) if failed else JobError(status)

    def results(self, ordered: bool = True) -> Iterator[Result]:
        """Gives results as they come, by step and index; or else as tasks end, without cancelled and skipped ones."""
        for page, _ in self._pages(ordered):
            for item in page["items"]:
                if fields := item if ordered else item.get("result"):
                    yield Result(self, fields)

    def outputs(self, ordered: bool = True) -> Generator[Any, None, None]:
        """Gives the outputs of `results`. Raises TaskError at a failed task, and JobError if the job was cancelled."""
        for page, data in self._pages(ordered, packed=True):
            for item in page["items"]:
                owned = data.read(item["size"])
                if item.get("outputs"):
                    yield from _unpack(item["outputs"], owned)
                elif fields := item.get("result"):
                    if fields["state"] == "cancelled":
                        # This raises. The job may have given up over a later task, which says more.
                        self.wait()
                    if fields["state"] != "skipped":
                        yield Result(self, fields).get()
        if page["job"]["state"] != "succeeded":
            raise JobError(page["job"])

    def cancel(self) -> None:
        self._api.call("POST", f"{self._route}/cancel")

    def _cancel_briefly(self) -> None:
        with contextlib.suppress(Error):
            self._api.call("POST", f"{self._route}/cancel", deadline=time.monotonic() + PARTING_SECONDS)

    def _outputs_or_cancel(self, ordered: bool) -> Generator[Any, None, None]:
        def guarded() -> Generator[Any, None, None]:
            try:
                yield None
                yield from self.outputs(ordered)
            except BaseException:
                self._cancel_briefly()
                raise

        outputs = guarded()
        # A generator that is closed or dropped before its start runs none of its code.
        next(outputs)
        return outputs

    def pause(self) -> None:
        self._api.call("POST", f"{self._route}/pause")

    def resume(self) -> None:
        self._api.call("POST", f"{self._route}/resume")

    def set(self, **changes: Any) -> None:
        """Changes `priority`, `limit`, `key_limit` or `key_rate` while the job runs. 0 lifts a limit."""
        self._api.call("PATCH", self._route, json.dumps(changes).encode())

    def retry(self) -> None:
        """Runs again what did not succeed."""
        self._api.call("POST", f"{self._route}/retry")

    def remove(self) -> None:
        self._api.call("DELETE", self._route)

    def _pages(self, ordered: bool, packed: bool = False) -> Iterator[tuple[dict[str, Any], io.BytesIO]]:
        """Gives each page's JSON, with the bytes that follow it if it is `packed`."""
        route = f"{self._route}/{'results' if ordered else 'feed'}"
        query = {"packed": "true"} if packed else {}
        while True:
            body = io.BytesIO(self._api.poll(f"{route}?{urlencode(query)}".removesuffix("?")))
            page = json.loads(body.readline())
            yield page, body
            if page["next"] is None:
                return
            query["after"] = page["next"]
