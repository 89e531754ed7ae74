"""Turns a job, with its functions, files and inputs, into uploads and one submit."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._api import Api, Request
from ._channel import to_json
from ._errors import ShippingError
from ._shipping import Bundle, ship

_PART = 2 << 20
_LONGEST_INPUT = 1 << 20
# A list this short, of text this short, stays in the job, so that one request submits it.
_LISTED_INPUTS = 256
_LISTED_LENGTH = 1024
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


def _is_short_list(inputs: object) -> bool:
    return (
        isinstance(inputs, (list, tuple))
        and len(inputs) <= _LISTED_INPUTS
        and all(isinstance(text, str) and len(text) <= _LISTED_LENGTH and text.isprintable() for text in inputs)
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

    def add_files(self, bundle: Bundle) -> None:
        part, offset = bytearray(), 0
        for block in bundle.read():
            if (size := len(part)) + len(block) > _PART:
                self._put("files", offset, part)
                offset += size
            part += block
        self._put("files", offset, part)


def _prepare_step(name: str, given: Mapping[str, Any], bundle: Bundle) -> dict[str, Any]:
    step = {key: value for key, value in given.items() if value is not None}
    if isinstance(step.get("inputs"), (str, bytes, Mapping)):
        raise TypeError(f"the inputs of step {name} must be a list or another iterable, with one item for each task")
    if callable(step.get("run")):
        if step.get("cwd"):
            raise ShippingError(f"step {name} runs a function, which starts in the job's folder: leave out `cwd`")
        step.update(run=ship(step["run"], bundle), handler=True)
    return step


def submit(api: Api, given: Mapping[str, Any]) -> Any:
    """Returns the coordinator's answer. However often the request is tried, it makes one job."""
    job = {key: value for key, value in given.items() if value is not None}
    bundle, upload = Bundle(), _Upload(api)
    files = job.pop("files", ())
    for path in [files] if isinstance(files, (str, os.PathLike)) else files:
        bundle.add(path)
    job["steps"] = {name: _prepare_step(name, step, bundle) for name, step in job.get("steps", {}).items()}

    with_inputs = [step for step in job["steps"].values() if "inputs" in step]
    if not all(_is_short_list(step["inputs"]) for step in with_inputs):
        for step in with_inputs:
            count = upload.add_inputs(step["inputs"], bool(step.get("handler") or step.get("records")))
            step["inputs"] = {"uploaded": count}
    if bundle:
        upload.add_files(bundle)
        job["files"] = bundle.listing
    if upload.id:
        job["upload"] = upload.id
    headers = {"Content-Type": "application/json", "Idempotency-Key": os.urandom(16).hex()}
    for name in ("traceparent", "tracestate"):
        if (value := os.environ.get(name.upper(), "")) and value.isascii() and value.isprintable():
            headers[name] = value
    return json.loads(api.send(Request("POST", "/v1/jobs", json.dumps(job, default=os.fspath).encode(), headers)))
