"""A small version of tests/bench/crawl.py."""

from crawled_site import AT_ONCE, Site, crawl_through_failures


def test_a_crawl_keeps_each_hosts_limits_while_a_worker_and_the_coordinator_are_killed(empty):
    with Site(hosts=8, pages=320, slow_seconds=0.3).serving() as site:
        crawl_through_failures(empty, site, rate=10)
    assert site.most_at_once() <= AT_ONCE
    # Requests that started in step can reach the site together, but no more than may be under way at once.
    assert site.most_ahead_of(10) <= AT_ONCE
