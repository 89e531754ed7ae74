"""Turns a job, with its functions, files and inputs, into one submit, and uploads for what is large."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from . import _loading
from ._api import Api, Request
from ._channel import to_json
from ._errors import Error, ShippingError
from ._job import PARTING_SECONDS, Job, Result
from ._shipping import Bundle, ship

_PART = 2 << 20
_LONGEST_INPUT = 1 << 20
# The most bytes of files that a submit may carry itself.
_CARRIED_FILES = 256 << 10
# A list this short, of values this small, stays in the job, which saves an upload.
_LISTED_INPUTS = 256
_LISTED_LENGTH = 1024
_LISTED_BRACKETS = 16
_JSON_TAG = "\x1e"


def _stored_form(value: Any, is_tagged: bool) -> bytes:
    """A handler takes any JSON value, marked as such unless it is plain text. A command takes text."""
    if isinstance(value, str) and "\0" not in value and not (is_tagged and value.startswith(_JSON_TAG)):
        return value.encode() if is_tagged else os.fsencode(value)
    if is_tagged:
        return (_JSON_TAG + to_json(value)).encode()
    data = os.fsencode(value) if isinstance(value, (str, bytes, os.PathLike)) else to_json(value).encode()
    if b"\0" in data:
        raise ValueError("a command's input can't hold NUL")
    return data


def _is_tagged(step: Mapping[str, Any]) -> bool:
    return bool(step.get("handler") or step.get("records"))


def _can_be_listed(value: Any, takes_json: bool) -> bool:
    """The coordinator reads a listed value as part of the job, so it must be shallow and be written back the same."""
    if isinstance(value, str):
        return len(value) <= _LISTED_LENGTH and value.isprintable()
    if not takes_json:
        return False
    try:
        text = to_json(value)
    except (TypeError, ValueError):
        return False
    return (
        _can_be_listed(text, takes_json)
        and "\\" not in text
        and text.count("[") + text.count("{") <= _LISTED_BRACKETS
        and to_json(json.loads(text)) == text  # The keys 1 and "1" would be one key twice.
    )


def _has_short_list(step: Mapping[str, Any]) -> bool:
    inputs = step["inputs"]
    return (
        isinstance(inputs, (list, tuple))
        and len(inputs) <= _LISTED_INPUTS
        # A listed record that lacks a field would refuse the whole job, where an uploaded one fails alone.
        and all(_can_be_listed(value, bool(step.get("handler"))) for value in inputs)
    )


class _Upload:
    """Holds one part at a time. It starts with the first."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.id: str | None = None
        self._inputs = 0

    def _put(self, kind: str, position: int, part: bytearray) -> None:
        if part:
            self.id = self.id or self._api.call("POST", "/v1/uploads")["id"]
            self._api.send(Request("PUT", f"/v1/uploads/{self.id}/{kind}/{position}", bytes(part)))
            part.clear()

    def add_inputs(self, inputs: Iterable[Any], is_tagged: bool) -> int:
        """Returns how many there were."""
        part, count, sent = bytearray(), 0, 0
        for value in inputs:
            try:
                data = _stored_form(value, is_tagged)
                if len(data) > _LONGEST_INPUT:
                    raise ValueError("an input takes at most 1 MiB")
            except (TypeError, ValueError) as error:
                raise ShippingError(f"can't ship input {count}: {error}") from None
            if len(part) + len(data) >= _PART:
                self._put("inputs", self._inputs + sent, part)
                sent = count
            part += data
            part.append(0)
            count += 1
        self._put("inputs", self._inputs + sent, part)
        self._inputs += count
        return count

    def add_files(self, bundle: Bundle) -> bytearray:
        """Returns their bytes, with nothing uploaded, if the submit can carry them."""
        part, offset = bytearray(), 0
        for block in bundle.read():
            if (size := len(part)) + len(block) > _PART:
                self._put("files", offset, part)
                offset += size
            part += block
        if offset > 0 or len(part) > _CARRIED_FILES:
            self._put("files", offset, part)
        return part


def _prepare_step(name: str, given: Mapping[str, Any], bundle: Bundle) -> dict[str, Any]:
    step = {key: value for key, value in given.items() if value is not None}
    if isinstance(step.get("inputs"), (str, bytes, Mapping)):
        raise TypeError(f"the inputs of step {name} must be a list or another iterable, with one item for each task")
    if callable(step.get("run")):
        if step.get("cwd"):
            raise ShippingError(f"step {name} runs a function, which starts in the job's folder: leave out `cwd`")
        step.update(run=ship(step["run"], bundle), handler=True)
    return step


def _stage(api: Api, given: Mapping[str, Any]) -> Request:
    """Does the uploads, and returns the submit. However often that is sent, it makes one job."""
    _loading.stop_if_loading()
    if given.get("schedule"):
        raise Error("a schedule makes no job now: submit its file with `dorami submit`")
    job = {key: value for key, value in given.items() if value is not None}
    bundle, upload = Bundle(), _Upload(api)
    files = job.pop("files", ())
    for path in [files] if isinstance(files, (str, os.PathLike)) else files:
        bundle.add(path)
    job["steps"] = {name: _prepare_step(name, step, bundle) for name, step in job.get("steps", {}).items()}

    with_inputs = [step for step in job["steps"].values() if "inputs" in step]
    if not all(map(_has_short_list, with_inputs)):
        for step in with_inputs:
            step["inputs"] = {"uploaded": upload.add_inputs(step["inputs"], _is_tagged(step))}
    carried = upload.add_files(bundle)
    if bundle:
        job["files"] = bundle.listing
    if upload.id:
        job["upload"] = upload.id
    headers = {"Content-Type": "application/json", "Idempotency-Key": os.urandom(16).hex()}
    for name in ("traceparent", "tracestate"):
        if (value := os.environ.get(name.upper(), "")) and value.isascii() and value.isprintable():
            headers[name] = value
    body = json.dumps(job, default=os.fspath).encode()
    if carried:
        # Base64 needs no escapes, and to look for them would take longer than all the rest of the JSON does.
        body = b"".join((body[:-1], b', "files_base64": "', *bundle.in_base64(carried), b'"}'))
    return Request("POST", "/v1/jobs", body, headers)


def submit(api: Api, given: Mapping[str, Any]) -> Job:
    return Job(api, json.loads(api.send(_stage(api, given)))["id"])


def run(api: Api, given: Mapping[str, Any]) -> Any:
    """Returns the job's first output."""
    request = _stage(api, given)
    try:
        answer = json.loads(api.send_and_linger(request))
    except Error:
        raise
    except BaseException:  # Such as Ctrl-C. Only the same submit again tells which job to cancel.
        with contextlib.suppress(Error):
            answer = json.loads(api.send(replace(request, deadline=time.monotonic() + PARTING_SECONDS)))
            Job(api, answer["id"])._cancel_briefly()
        raise
    job = Job(api, answer["id"])
    if answer.get("state") == "succeeded":
        return Result(job, answer["results"][0]).output
    return list(job._outputs_or_cancel(ordered=True))[0]
