"""A PostgreSQL server of the tests' own, on loopback.

As a program it serves the Catch2 suite: for each line of input it prints the URL of a new database.
"""

import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import until

BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: int(path.parent.name), default=Path())
PASSWORD = "open-sesame"
# PostgreSQL refuses to run as root.
OWNER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def unused_port():
    """Below the range that the kernel hands out, so that it is still free after a restart."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", random.randrange(20_000, 32_000)))
            except OSError:
                continue
            return probe.getsockname()[1]


class Postgres:
    """With a `primary`, it is that server's synchronous replica."""

    def __init__(self, primary=None, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="dorami-postgres-", dir=parent))
        self.data, self.port, self.names = self.folder / "data", unused_port(), itertools.count()
        (self.folder / "password").write_text(PASSWORD)
        if OWNER:
            shutil.chown(self.folder, OWNER["user"])
            (self.folder / "password").chmod(0o644)
        if primary:
            self.tool("pg_basebackup", "-d", primary.url("postgres", "postgres"), "-D", self.data, "-RN", "-cfast")
        else:
            self.tool("initdb", "-N", "-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", self.data)
        self.start()
        if primary:
            primary.set("synchronous_standby_names", "*")
            until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync", "the replica")
        else:
            self.sql(f"CREATE ROLE dorami LOGIN PASSWORD '{PASSWORD}'")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def tool(self, name, *args):
        done = subprocess.run([BIN / name, *args], cwd=self.folder, env={}, capture_output=True, text=True, **OWNER)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def start(self):
        args = [BIN / "postgres", "-D", self.data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(args, cwd=self.folder, env={}, stdout=log, stderr=log, **OWNER)
        ready = [BIN / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        until(lambda: self.process.poll() is not None or subprocess.run(ready).returncode == 0, "PostgreSQL")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def crash(self):
        """Ends it with no checkpoint and no goodbye."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def promote(self):
        self.sql("SELECT pg_promote()")

    def url(self, database, user="dorami", ports=None):
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports or [self.port])
        return f"postgresql://{user}:{PASSWORD}@{hosts}/{database}"

    def sql(self, statement, database="postgres"):
        return self.tool("psql", "-XAtq", self.url(database, "postgres"), "-c", statement)

    def set(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")

    def new_database(self):
        name = f"jobs{next(self.names)}"
        self.sql(f"CREATE DATABASE {name} OWNER dorami")
        return name


if __name__ == "__main__":
    with Postgres() as server:
        for _ in sys.stdin:
            print(server.url(server.new_database()), flush=True)
