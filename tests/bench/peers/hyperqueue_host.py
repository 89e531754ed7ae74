"""Usage: hyperqueue_host FOLDER. Holds HyperQueue's server and workers, in a small process that is cheap to fork.

Each line of standard input starts a worker, which dials the port that the line gives.
"""

import json
import socket
import sys
from pathlib import Path

from hyperqueue.cluster import LocalCluster, WorkerConfig

import works

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("HyperQueue listens on every address. Use scripts/bench, which gives it a network of loopback alone.")

folder = Path(sys.argv[1])
cluster = LocalCluster(str(folder))
access_file = folder / "hq-current/access.json"
access = json.loads(access_file.read_text())
(folder / "port.new").write_text(str(access["worker"]["port"]))
(folder / "port.new").rename(folder / "port")
for line in sys.stdin:
    access["worker"]["port"] = int(line)
    access_file.chmod(0o600)
    access_file.write_text(json.dumps(access))
    cluster.start_worker(WorkerConfig(cores=works.SLOTS))
    (folder / f"joined-{int(line)}").touch()
