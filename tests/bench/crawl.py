"""Three regions crawl 100,000 cross-linked pages on 200 hosts, while a worker and the coordinator are killed.

Usage: crawl.py [PAGES]. The figures on limits come from the site's own log.
"""

import sys
import time
from collections import Counter

from measure import cluster_on_disk, report

# isort: split
from crawled_site import AT_ONCE, Site, crawl_through_failures

HOSTS = 200
RATE = 4


def main(pages):
    with Site(HOSTS, pages, slow_seconds=0.7).serving() as site, cluster_on_disk() as cluster:
        began = time.monotonic()
        results = crawl_through_failures(cluster, site, RATE)
        took = time.monotonic() - began
    requests = [request for host in site.log.values() for request in host]
    robots = sum(request.path == "/robots.txt" for request in requests)
    print(f"{len(results):,} pages have exactly one result each: {dict(Counter(each.worker for each in results))}")
    print(f"{robots} requests for robots.txt, {len(requests) - robots - pages} pages fetched again")
    print(f"{sum(request.cut_off for request in requests)} requests cut off")
    report("seconds", took)
    report(f"seconds that {RATE} requests a second to each host need", len(requests) / HOSTS / RATE)
    report("most requests at once to a host", site.most_at_once(), AT_ONCE)
    # Requests that started in step can reach the site together, but no more than may be under way at once.
    report("most requests that a host got ahead of its rate, over any stretch", site.most_ahead_of(RATE), AT_ONCE)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
