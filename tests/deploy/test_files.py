"""The deployment's files, with no cluster running."""

import re

import pytest
from containers import DOCKER, Project, run

from harness import ROOT

WORKER = {"DORAMI_URL": "https://dorami.example:7420", "DORAMI_REGION": "eu"}
PROJECTS = {
    "one machine": (["compose.yaml"], {}),
    "coordinator": (["coordinator-host/compose.yaml"], {"DORAMI_BIND": "127.0.0.1"}),
    "own certificate": (
        ["coordinator-host/compose.yaml", "coordinator-host/own-certificate.yaml"],
        {"DORAMI_BIND": "127.0.0.1", "TLS_FOLDER": "/etc/tls"},
    ),
    "worker": (["worker-host/compose.yaml"], WORKER),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_every_compose_takes_the_file_with_no_warning(composes, name):
    files, env = PROJECTS[name]
    for program in composes:
        done = Project(program, *files, **env).attempt("config")
        assert (done.returncode, done.stderr) == (0, ""), program
        assert set(re.findall(r"context: (.*)", done.stdout)) == {str(ROOT)}, program
        for image in re.findall(r"image: (.*)", done.stdout):
            assert re.fullmatch(r"dorami[a-z-]*:local|(prom/prometheus:v|grafana/grafana:)\d+\.\d+\.\d+", image)


@pytest.mark.parametrize(("name", "missing"), [("coordinator", "DORAMI_BIND"), *(("worker", one) for one in WORKER)])
def test_a_missing_setting_is_named(composes, name, missing):
    files, env = PROJECTS[name]
    for program in composes:
        done = Project(program, *files, **(env | {missing: ""})).attempt("config")
        assert done.returncode != 0 and re.search("put the .* in .env", done.stderr), program


def test_alert_rules(images):
    unit_tests = ROOT / "tests/deploy/alerts_test.yml"
    rules = DOCKER / "prometheus/alerts.yml"
    promtool = ["docker", "run", "--rm", "--network=none", "--entrypoint=promtool", "--tmpfs=/tmp"]
    promtool += [f"--volume={file}:{'/src' / file.relative_to(ROOT)}:ro" for file in (rules, unit_tests)]
    run(*promtool, images.prometheus, "check", "rules", "--lint-fatal", "/src/docker/prometheus/alerts.yml")
    run(*promtool, images.prometheus, "test", "rules", "/src/tests/deploy/alerts_test.yml")

    alerts = set(re.findall(r"alert: (\w+)", rules.read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", unit_tests.read_text()))
    assert alerts == set(re.findall(r"`(Dorami[A-Z]\w+)`", (ROOT / "docs/metrics.md").read_text()))
