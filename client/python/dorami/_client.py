from __future__ import annotations

import os
from collections.abc import Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, overload

from ._job import Job

Output = TypeVar("Output")


def _job_of_one_step(run: object, inputs: Iterable[Any] | None, options: dict[str, Any]) -> dict[str, Any]:
    name, files = options.pop("name", getattr(run, "__name__", None)), options.pop("files", None)
    return {"name": name, "files": files, "steps": {"main": {**options, "run": run, "inputs": inputs}}}


class Client:
    """Submits jobs to a cluster. Threads may share one.

    What is not given is found as the command line finds it: from DORAMI_URL, DORAMI_TOKEN_FILE, DORAMI_TOKEN and
    DORAMI_DATA, or from a local `dorami up`. `outage` is how many seconds a call tries for while no coordinator leads.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        data: str | os.PathLike[str] | None = None,
        outage: float = 60,
    ) -> None:
        # Here, so that a handler starts without importing TLS and HTTP.
        from ._access import Access
        from ._api import Api

        urls = url if url is None or isinstance(url, str) else ",".join(url)
        access = Access(urls, token, None if token_file is None else Path(token_file), Path(data) if data else None)
        self._api = Api(access, outage)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes idle connections. Jobs go on."""
        self._api.close()

    def job(self, id: str) -> Job:
        return Job(self._api, id)

    def submit_job(self, job: Mapping[str, Any]) -> Job:
        """Submits a job with the keys of a job file, where `run` may be a function and `inputs` any iterable."""
        from ._submit import submit

        return submit(self._api, job)

    def submit(
        self, run: Callable[..., Any] | Sequence[str], inputs: Iterable[Any] | None = None, **options: Any
    ) -> Job:
        """Submits a job of one step, and returns once it is durable.

        `run` is a function or a command. With no `inputs` it is one task. `options` are the keys of a job or a step.
        """
        return self.submit_job(_job_of_one_step(run, inputs, options))

    @overload
    def map(
        self,
        run: Callable[..., Coroutine[Any, Any, Output]],
        inputs: Iterable[Any],
        *,
        ordered: bool = True,
        **options: Any,
    ) -> Generator[Output, None, None]: ...
    @overload
    def map(
        self, run: Callable[..., Output], inputs: Iterable[Any], *, ordered: bool = True, **options: Any
    ) -> Generator[Output, None, None]: ...
    @overload
    def map(
        self, run: Sequence[str], inputs: Iterable[Any], *, ordered: bool = True, **options: Any
    ) -> Generator[Any, None, None]: ...
    def map(self, run: Any, inputs: Iterable[Any], *, ordered: bool = True, **options: Any) -> Any:
        """Submits one task for each input, and returns an iterator over their outputs.

        The iterator raises TaskError at a failed task. If it ends early, for that or any other reason, it cancels the
        job.
        """
        return self.submit(run, inputs, **options)._outputs_or_cancel(ordered)

    def run(self, run: Callable[..., Any] | Sequence[str], input: Any, **options: Any) -> Any:
        """Runs one task, and returns its output. If that is interrupted, it cancels the job."""
        from . import _submit

        return _submit.run(self._api, _job_of_one_step(run, [input], options))
