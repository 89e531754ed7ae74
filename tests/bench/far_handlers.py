"""How busy tasks of 1 ms keep a worker that is 200 ms away."""

import time

import works
from measure import cluster_on_disk, dorami, report

if __name__ == "__main__":
    with cluster_on_disk() as cluster:
        cluster.worker("w", slots=works.SLOTS, rtt_ms=200)
        start = time.monotonic() + 2
        spans = list(dorami.Client(data=cluster.data).map(works.timed_wink, range(40_000)))
    busy = sum(ended - max(began, start) for began, ended in spans if ended > start)
    whole = works.SLOTS * (max(ended for _, ended in spans) - start)
    report("1 ms tasks at 200 ms RTT, % of slots busy after 2 s", 100 * busy / whole, 90, at_least=True)
