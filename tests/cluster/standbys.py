"""A cluster of several coordinators that share a PostgreSQL database."""

import contextlib
import http.client
import shutil

from harness import PATIENCE, Cluster, until
from postgres import unused_port


def ask(coordinator, target, token=""):
    """The status and text of one coordinator's answer. The status is None if it gives none."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", coordinator.port, timeout=PATIENCE)) as connection:
        try:
            connection.request("GET", target, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError:
            return None, ""


class SharedCluster(Cluster):
    """`data` holds only the tokens. Clients and workers get every coordinator's URL, and `api` asks the leader."""

    url = ""

    def start(self, store, count=2):
        self.env["DORAMI_STORE"] = store
        self.cli("init", "--data", self.data)
        self.coordinators = [self.add_coordinator(f"coordinator-{number}") for number in range(count)]
        del self.env["DORAMI_STORE"]
        self.url = ",".join(f"https://127.0.0.1:{one.port}" for one in self.coordinators)
        until(lambda: all(ask(one, "/healthz")[0] == 200 for one in self.coordinators), "the coordinators")
        self.leader()
        return self

    def add_coordinator(self, name):
        port = unused_port()
        coordinator = self.serve(name, "coordinator", "--data", self.folder / name, "--listen", f"127.0.0.1:{port}")
        coordinator.port, coordinator.data = port, self.folder / name
        return coordinator

    def leader(self, but=None):
        """Waits for one."""
        candidates = [one for one in self.coordinators if one is not but]
        leader = until(lambda: next((one for one in candidates if ask(one, "/readyz")[0] == 200), None), "a leader")
        self.port = leader.port
        return leader

    def destroy(self, coordinator):
        """As when its host is lost."""
        coordinator.kill()
        shutil.rmtree(coordinator.data)

    def serve(self, name, command, *args, env=None):
        if command == "worker":
            args = ("--join", self.url, *args[2:])
        return super().serve(name, command, *args, env=env)
