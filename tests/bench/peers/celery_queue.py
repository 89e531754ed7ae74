"""Celery, with one prefork worker of four processes, and Redis as its broker and for its results."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from peers.redis_list import redis_server
from peers.running import python_with, running

APP = Path(__file__).with_name("celery_app.py")


class Celery:
    def __init__(self, python, env):
        self.python, self.env = python, env

    def measure(self, what, count):
        return json.loads(subprocess.check_output([self.python, APP, what, str(count)], env=self.env))

    def tasks_a_second(self, count):
        return count / self.measure("batch", count)

    def round_trips(self, count):
        """The seconds from submit to result, one task at a time."""
        return self.measure("one_at_a_time", count)


@contextlib.contextmanager
def celery(durable=False):
    """On its defaults; or, if `durable`, with late acknowledgements and a Redis that syncs each write."""
    python = python_with("celery", "celery[redis]==5.6.3")
    with redis_server(durable) as port:
        # Celery's own variables would override its broker.
        env = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
        env |= {"PEER_REDIS": f"redis://127.0.0.1:{port}", "PEER_DURABLE": "yes" if durable else ""}
        worker = [python, "-m", "celery", "--app", APP.stem, "worker", "--concurrency", 4]
        with running(*worker, env=env, cwd=APP.parent, stderr=subprocess.DEVNULL):
            yield Celery(python, env)
