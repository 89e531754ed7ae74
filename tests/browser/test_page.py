"""The web page as its users see it."""

import re

from playwright.sync_api import expect

from browsing import link, region

GATE = 'until [ -e "$SCRATCH/go" ]; do sleep 0.05; done'
COPY = f"""saved=$(dorami checkpoint load); echo "starting from ${{saved:-nothing}}" >&2
dorami checkpoint save half; dorami progress 1 2; {GATE}; echo copied"""
LOAD = '[ $1 = 2 ] || [ -e "$SCRATCH/mended" ] || { echo "table $1 is locked" >&2; exit 3; }'


def test_a_job_is_watched_through_a_lost_worker_a_failure_and_a_retry(cluster, page):
    first = cluster.worker("first", "--region", "near", rtt_ms=4)
    page.goto(link(cluster))
    expect(region(page, "Regions")).to_contain_text(re.compile(r"near.*first · [\d.]+ ms"))
    steps = {
        "copy": {"run": ["sh", "-c", COPY]},
        "load": {"needs": ["copy"], "range": {"from": 1, "to": 3}, "run": ["sh", "-c", LOAD, "sh", "{}"]},
    }
    cluster.api("POST", "/v1/jobs", {"name": "nightly", "steps": steps}, 201)
    region(page, "Latest jobs").get_by_role("link", name="nightly").click()
    expect(region(page, "Running")).to_contain_text(re.compile(r"copy/0first1.*1/2"))
    expect(region(page, "Progress")).to_contain_text(re.compile(r"1 running3 waiting.*about .* left"))
    expect(region(page, "Why tasks wait")).to_contain_text("load: it needs copy")
    expect(region(page, "Steps").locator("path.edge")).to_have_count(1)

    cluster.worker("second", "--region", "far", rtt_ms=60)
    first.kill()
    expect(region(page, "Running")).to_contain_text("copy/0second2")
    timeline = region(page, "Timeline")
    expect(timeline.locator(".lane", has_text="first").locator("path.set_back")).to_be_visible()
    expect(timeline.locator(".lane", has_text="second").locator("path.resumed")).to_be_visible()
    timeline.get_by_role("application").press("End")
    expect(timeline).to_contain_text("copy/0 attempt 2 on second, resumed from a checkpoint")
    page.keyboard.press("Enter")
    expect(region(page, "Log")).to_contain_text(re.compile(r"first was lost.*from nothing.*from half", re.DOTALL))
    expect(region(page, "Placement")).to_contain_text(re.compile(r"Attempt 1.*firstchosen.*Attempt 2.*secondchosen"))
    (cluster.folder / "go").touch()
    expect(region(page, "Output")).to_contain_text("copied")

    page.get_by_role("link", name="nightly").click()
    expect(region(page, "Failures").get_by_role("listitem")).to_have_text([re.compile(r"2×exited with code 3")])
    region(page, "Failures").get_by_role("link", name="load/2").click()
    expect(region(page, "Log")).to_contain_text("table 3 is locked")
    (cluster.folder / "mended").touch()
    page.get_by_role("button", name="Retry").click()
    expect(region(page, "Summary")).to_contain_text("attempt 2 succeeded on second")
    expect(region(page, "Log")).to_contain_text("table 3 is locked")
    page.go_back()
    expect(region(page, "Progress")).to_contain_text("4 succeeded")
    expect(region(page, "Failures")).to_be_hidden()

    assert page.urls.count(f"http://127.0.0.1:{cluster.port}/") == 1, "it was reloaded"
    assert all(url.startswith(f"http://127.0.0.1:{cluster.port}/") for url in page.urls)


def test_the_keyboard_alone_signs_in_and_steers_a_job(cluster, page):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {target}")

    job = cluster.detach("run", "--name", "stuck", "--label", "gpu=big", "--", "true")
    page.goto(f"http://127.0.0.1:{cluster.port}/")
    expect(page.get_by_label("token")).to_be_focused()
    page.keyboard.insert_text(cluster.token("admin"))
    page.keyboard.press("Enter")
    tab_to(region(page, "Latest jobs").get_by_role("link", name="stuck"))
    page.keyboard.press("Enter")
    expect(region(page, "Why tasks wait")).to_contain_text("it needs one with label gpu=big")

    tab_to(page.get_by_label("Priority"))
    page.keyboard.type("7")
    # What is typed outlasts the page's updates.
    with page.expect_response(re.compile("/attempts")):
        pass
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Priority is now 7.")
    tab_to(page.get_by_role("button", name="Pause"))
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    assert (cluster.status(job)["state"], cluster.status(job)["priority"]) == ("paused", 7)
    page.once("dialog", lambda dialog: dialog.accept())
    tab_to(page.get_by_role("button", name="Cancel"))
    page.keyboard.press("Enter")
    expect(region(page, "Progress")).to_contain_text("1 cancelled")


def test_empty_states_say_what_to_type_in_both_themes(cluster, page):
    page.goto(link(cluster))
    expect(region(page, "Regions")).to_contain_text("dorami worker --join")
    suggested = region(page, "Latest jobs").locator("pre").inner_text().split()
    cluster.worker("one")
    assert len(cluster.cli(*suggested[1:]).out.split()) == 100
    expect(region(page, "Latest jobs")).to_contain_text("100/100")
    brightness = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        brightness[scheme] = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert brightness["light"] > 200 and brightness["dark"] < 50


def test_huge_jobs_are_paged_and_fit_a_narrow_screen(cluster, page):
    cluster.worker("w" * 200, "--region", "r" * 200)
    steps = {f"s{at}": {"run": ["true"], "needs": [f"s{at - 1}"] if at else []} for at in range(20_000)}
    steps["s0"] = {"run": ["sh", "-c", f"[ $1 -le 25 ] || {GATE}", "sh", "{}"], "range": {"from": 1, "to": 10**9}}
    cluster.api("POST", "/v1/jobs", {"name": "n" * 200, "steps": steps}, 201)
    page.set_viewport_size({"width": 360, "height": 700})
    sizes = []
    page.on("response", lambda response: sizes.append(int(response.headers.get("content-length", 0))))

    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.goto(link(cluster))
    expect(region(page, "Workers")).to_contain_text("ready")
    assert fits()
    region(page, "Latest jobs").get_by_role("link").click()
    expect(region(page, "Steps")).to_contain_text("1 to 60 of 20,000")
    expect(region(page, "Why tasks wait")).to_contain_text("19,980 more steps")
    assert fits()
    region(page, "Steps").get_by_role("button", name="Next").click()
    expect(region(page, "Steps").get_by_role("button", name="s60")).to_contain_text("needs 1 not shown")
    expect(region(page, "Progress")).to_contain_text("25 succeeded")
    region(page, "Results").get_by_role("button", name="Next").and_(page.locator(":not([aria-disabled])")).click()
    region(page, "Results").get_by_role("link", name="s0/24").click()
    expect(region(page, "Summary")).to_contain_text("attempt 1 succeeded")
    assert fits()
    assert max(sizes) < 100_000


def test_the_page_rides_out_a_restart_through_the_relay(cluster, page):
    relay = cluster.spawn("ui", "--no-browser")
    page.goto(relay.stdout.readline().decode())
    assert f":{cluster.port}/" not in page.url
    expect(region(page, "Latest jobs")).to_contain_text("No jobs yet")
    cluster.coordinator.kill()
    expect(page.get_by_role("alert")).to_contain_text("Not up to date")
    cluster.restart()
    cluster.detach("run", "--name", "afterwards", "--", "true")
    expect(region(page, "Latest jobs")).to_contain_text("afterwards")
    expect(page.locator("#trouble")).to_be_empty()
    assert all("net::ERR_" in error for error in page.errors)
    page.errors.clear()
