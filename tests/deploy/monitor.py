"""A running Prometheus, and the dashboard's questions to it."""

import json
import math
import time
import urllib.parse
import urllib.request

from containers import DOCKER, wait

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/api/v1"
        wait(self._is_scraping, "a scrape of the coordinator")

    def get(self, route, **parameters):
        with DIRECT.open(f"{self.url}/{route}?{urllib.parse.urlencode(parameters)}", timeout=60) as answer:
            return json.load(answer)["data"]

    def by(self, label, query):
        return {one["metric"].get(label): float(one["value"][1]) for one in self.get("query", query=query)["result"]}

    def has_numbers(self, query):
        """Over the last ten minutes, as a graph would ask."""
        now = time.time()
        series = self.get("query_range", query=query, start=now - 600, end=now, step=5)["result"]
        return any(math.isfinite(float(value)) for one in series for _, value in one["values"])

    def gone_workers(self, state="firing"):
        return set(self.by("worker", f'ALERTS{{alertname="DoramiWorkerGone", alertstate=~"{state}"}}'))

    def _is_scraping(self):
        try:
            return self.by("job", "up") == {"dorami": 1}
        except OSError:
            return False


def dashboard():
    return json.loads((DOCKER / "grafana/dashboards/dorami.json").read_text())


def dashboard_queries():
    """With the values that Grafana would put in: all regions, and four scrape intervals."""
    queries = [target["expr"] for panel in dashboard()["panels"] for target in panel["targets"]]
    return [query.replace("$region", ".*").replace("$__rate_interval", "20s") for query in queries]
