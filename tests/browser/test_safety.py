"""Users' text stays text, a viewer only views, and tokens stay where they belong."""

import contextlib
import functools
import http.server
import re
import sqlite3
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsing import LAUNCH, link, region, watched
from harness import until

MARKUP = "<img src=x onerror=alert(1)><b>"
ESCAPES = "\x1b[31m\x07\u202e"
SHOWN = MARKUP + r"\x1b[31m\x07\u202e"


def test_markup_and_escapes_show_as_text(cluster, page):
    text = MARKUP + ESCAPES
    cluster.worker("one", "--name", text, "--region", text, "--label", f"note={MARKUP}", wait=False)
    script = 'printf "%s\\n" "$1"; printf "%s\\377\\n" "$1" >&2; exit "$2"'
    steps = {
        "good": {"inputs": [text], "run": ["sh", "-c", script, "sh", "{}", 0]},
        "bad": {"inputs": [text], "run": ["sh", "-c", script, "sh", "{}", 1]},
        "missing": {"run": [text]},
        "stuck": {"run": ["true"], "region": text + "!"},
    }
    job = cluster.api("POST", "/v1/jobs", {"name": text, "steps": steps}, 201)["id"]

    def shows_it(*names):
        for name in names:
            expect(region(page, name)).to_contain_text(SHOWN)
        assert page.locator("main img, main b").count() == 0
        assert not set(ESCAPES[0] + ESCAPES[-2:]) & set(page.content())

    page.goto(link(cluster))
    shows_it("Regions", "Workers", "Latest jobs", "Events")
    page.evaluate("job => location.hash = `#/jobs/${job}`", job)
    expect(page.get_by_role("heading", level=1)).to_have_text(SHOWN)
    expect(region(page, "Results").get_by_role("row", name="good/0").get_by_role("cell", name=SHOWN)).to_have_count(3)
    shows_it("Progress", "Timeline", "Failures", "Why tasks wait")
    region(page, "Results").get_by_role("link", name="bad/0").click()
    shows_it("Summary", "Log", "Output", "Placement")


def test_a_viewer_reads_and_changes_nothing(cluster, page):
    job = cluster.detach("run", "--env", "PASSWORD=hunter2", "--", "true")
    before, answers = cluster.status(job), []
    page.on("requestfinished", lambda request: answers.append(request.response().text()))
    page.goto(link(cluster, job, role="viewer"))
    expect(region(page, "Why tasks wait")).to_contain_text("no worker is connected")
    expect(region(page, "Steps")).to_contain_text("true")
    expect(page.get_by_role("button")).to_have_text(["Sign out"])
    assert answers and not any("hunter2" in answer for answer in answers)
    cancel = """job => import("/ui/api.js").then(api => api.request(`jobs/${job}/cancel`, {method: "POST"}))
        .catch(error => error.status)"""
    assert page.evaluate(cancel, job) == 403
    assert cluster.status(job) == before

    cluster.cli("token", "rotate", "viewer", "--overlap", "0s")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
    assert all(re.search("status of 40[13]", error) for error in page.errors)
    page.errors.clear()


@pytest.fixture
def other_origin(tmp_path):
    """Another port of the same host, which a cookie would not tell from the coordinator's."""
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_origin_can_neither_read_nor_act(cluster, page, other_origin):
    job = cluster.detach("run", "--", "true")
    page.goto(link(cluster))
    expect(region(page, "Latest jobs")).to_contain_text(job)
    assert page.context.cookies() == []

    # In the same tab, whose session storage has the token.
    page.goto(other_origin)
    outcomes = page.evaluate(
        """async ([base, job, token]) => {
          const attempt = (path, options) => fetch(base + path, options).then(one => one.type, () => "blocked");
          const frame = Object.assign(document.createElement("iframe"), {src: base + "/"});
          await new Promise(loaded => { frame.onload = loaded; document.body.append(frame); });
          const cancel = `/v1/jobs/${job}/cancel`;
          return [sessionStorage.length + localStorage.length, frame.contentDocument,
            await attempt("/v1/jobs", {credentials: "include"}),
            await attempt("/v1/events", {credentials: "include"}),
            await attempt(cancel, {method: "POST", mode: "no-cors", credentials: "include"}),
            await attempt(cancel, {method: "POST", headers: {authorization: `Bearer ${token}`}})];
        }""",
        [f"http://127.0.0.1:{cluster.port}", job, cluster.token("admin")],
    )
    assert outcomes == [0, None, "blocked", "blocked", "opaque", "blocked"]
    assert any("frame-ancestors" in error for error in page.errors)
    assert cluster.status(job)["state"] == "running"
    page.errors.clear()


def test_no_token_lands_in_a_log_an_argument_or_the_history(cluster, browser):
    cluster.coordinator.args += ["--log-level", "debug"]
    cluster.restart()
    opener = cluster.folder / "opener"
    opener.write_text(
        '#!/bin/sh\necho "$@" > "$SCRATCH/arguments.part"; mv "$SCRATCH/arguments.part" "$SCRATCH/arguments"'
    )
    opener.chmod(0o755)
    local = {"DORAMI_URL": "", "DORAMI_DATA": str(cluster.data), "BROWSER": str(opener)}
    printed = cluster.cli("ui", env=local).out.strip()
    until((cluster.folder / "arguments").exists, "the browser to be started")
    doorway = Path((cluster.folder / "arguments").read_text().strip())
    assert doorway.stat().st_mode & 0o777 == 0o600

    profile = cluster.folder / "profile"
    with contextlib.closing(browser.driver.launch_persistent_context(profile, **LAUNCH)) as context:
        page = watched(context.new_page())
        page.goto(doorway.as_uri(), wait_until="commit")
        expect(region(page, "Latest jobs")).to_be_visible()
        assert page.url == f"http://127.0.0.1:{cluster.port}/#/"
        page.get_by_role("button", name="Sign out").click()
        page.goto(printed)
        expect(page.get_by_text("this link has been used")).to_be_visible()
        page.get_by_label("token").fill(cluster.token("viewer"))
        page.keyboard.press("Enter")
        expect(page.get_by_text("viewer: read only")).to_be_visible()
    with contextlib.closing(sqlite3.connect(profile / "Default/History")) as database:
        history = [url for (url,) in database.execute("SELECT url FROM urls")]
    assert f"http://127.0.0.1:{cluster.port}/#/" in history
    seen = "\n".join([*history, *page.urls, printed, doorway.read_text(), cluster.coordinator.log.read_text()])
    for role in ("admin", "viewer"):
        assert cluster.token(role).rpartition("-")[2] not in seen
    assert printed.partition("=")[2] not in cluster.coordinator.log.read_text() + str(doorway)
