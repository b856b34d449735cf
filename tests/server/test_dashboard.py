"""The dashboard in Chromium. Any script error, policy violation or request to elsewhere fails a test."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from apicrawler.home import Home
from apicrawler.tokens import Tokens
from tests.support.clusters import Cluster
from tests.support.daemons import TOKEN, eventually
from tests.support.reference import ROOT, need

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    need(chromium := shutil.which("chromium"), "needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-gpu", "--no-first-run"])


@pytest.fixture
def refusals():
    """The statuses that a test provokes. Chromium logs each as an error."""
    return []


@pytest.fixture
def page(browser, api, refusals):
    with browser.new_context(base_url=api.url) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda said: said.type in ("error", "warning") and complaints.append(said.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(f"{api.url}/") or complaints.append(sent.url))
        yield page
    assert [text for text in complaints if not any(f"status of {status}" in text for status in refusals)] == []


def sign_in(page, place="", token=TOKEN):
    page.goto(f"/#/{place}")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_have_count(0)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_signing_in_and_out(page, api, refusals):
    refusals.append(401)
    address = api.daemon.sign_in_url()
    page.goto(address)
    expect(page.get_by_role("link", name="Make your first crawl")).to_be_visible()
    assert page.url == f"{api.url}/#/" and page.evaluate("document.cookie") == ""
    page.reload()
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    page.goto(address)
    expect(page.get_by_text("has been used")).to_be_visible()
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_label("Token")).to_have_accessible_description(re.compile("not a token"))


def test_the_workers_are_shown_only_in_a_cluster(page, api, browser, commands, cluster, tmp_path):
    sign_in(page, "platforms")
    expect(page.get_by_role("heading", name="Mastodon")).to_be_visible()
    expect(page.get_by_role("heading", name="Workers")).to_have_count(0)

    commands.home = tmp_path / "shared"
    cluster = Cluster(commands, cluster)
    with browser.new_context(base_url=cluster.serve().url) as context:
        sign_in(page := context.new_page(), "platforms")
        expect(page.get_by_text("There is no worker")).to_be_visible()
        [worker] = cluster.add_workers(1, "--platforms", "web", "--threads", 3)
        expect(page.get_by_role("row").nth(1)).to_contain_text(re.compile(f"{re.escape(worker.name)}.*Idleweb0 of 3"))


def test_a_reader_gets_no_buttons_and_leaves_with_the_token(page, api, home, refusals):
    refusals.append(401)
    api.create("twitter", "search", "helium", id="later", start_date="2200-01-01")
    tokens = Tokens(Home(home))
    sign_in(page, "crawl/later", tokens.create("reader", read_only=True))
    expect(page.get_by_text("The next spider starts in")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)
    tokens.revoke("reader")
    expect(page.get_by_text("Your session has ended")).to_be_visible()


def test_making_a_crawl(page, api, world, refusals):
    refusals.append(400)
    world.fill(30)
    sign_in(page, "new")
    page.get_by_label("Since").fill("2001-01-01")
    page.get_by_label("Platform").select_option("twitter")
    expect(page.get_by_label("Since")).to_have_value("2001-01-01")
    for label, text in {"Search terms": "helium", "Name": "a/b #1", "Repeat every": "often", "Since": ""}.items():
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Check the cost")
    expect(page.locator("[aria-invalid=true]")).to_have_attribute("name", "period")
    expect(page.get_by_label("Repeat every")).to_be_focused()
    page.get_by_label("Repeat every").fill("")
    page.get_by_role("button", name="Check the cost").dblclick(delay=150)
    expect(page.get_by_text("At most $141.26")).to_be_visible()
    page.get_by_label("Limit on items").fill("200")
    page.get_by_label("Comments").check()
    press(page, "Check the cost")
    expect(page.get_by_text("At most $29.26")).to_be_visible()
    assert api.get("/crawls") == []

    press(page, "Start the crawl")
    expect(page.locator(".status")).to_have_text("Finished")
    expect(page.locator(".figures dd").first).to_have_text("30")
    crawl = api.show("a/b #1")
    assert (crawl["max_items"], crawl["options"]["comments"]) == (200, True)
    with page.expect_download() as download:
        page.get_by_role("link", name=".warc.gz").click()
    assert download.value.path().read_bytes() == Path(crawl["spiders"][0]["output_warc"]).read_bytes()
    with page.expect_download() as download:
        page.get_by_role("link", name="All items").click()
    assert len([json.loads(line) for line in download.value.path().read_text().splitlines()]) == 30


def test_stop_resume_and_delete(page, api, refusals):
    refusals.append(404)  # a refresh may cross the deletion
    api.create("twitter", "timeline", "@nobody", id="daily", period="1d")
    folder = Path(api.wait_for_spiders("daily", 1)["folder"])
    sign_in(page, "crawl/daily")
    expect(page.get_by_text("Not found on the platform")).to_be_visible()
    for verb, status in (("Stop", "stopped"), ("Resume", "running")):
        press(page, verb)
        press(page.get_by_role("dialog"), verb)
        expect(page.locator(".status .pill")).to_have_text(status.capitalize())
        assert api.show("daily")["status"] == status
    page.get_by_role("link", name="default").click()
    expect(page.locator(".crawls .pill")).to_have_text(["1 gap", "Running"])
    press(page, "Stop all")
    press(page.get_by_role("dialog"), "Stop all")
    page.get_by_role("link", name="daily").click()
    press(page, "Delete")
    page.get_by_label("Also erase its files").check()
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("Nothing is archived yet")).to_be_visible()
    eventually(lambda: not folder.exists())


class TestWithABudget:
    @pytest.fixture
    def api(self, serve, twitter):
        return serve(platforms={"twitter": twitter.settings() | {"daily_budget": 0.001}})

    def test_a_wait_is_explained(self, page, api):
        api.create("twitter", "search", "helium", id="costly")
        sign_in(page, "crawl/costly")
        expect(page.locator(".status")).to_have_text(re.compile("Waiting .*budget.* It carries on by itself in"))
        page.get_by_role("link", name="Platforms").click()
        expect(page.get_by_text("$0.00 of $0.001")).to_be_visible()


def test_hostile_text_stays_text_and_fits_a_phone(page, api, world):
    post = world.add(at=world.clock() - 100)
    post.text, post.links = f"{HOSTILE} {'w' * 200}", [f"https://example.org/{'x' * 300}"]
    api.run("twitter", "search", "helium", id=HOSTILE, campaign_id=HOSTILE)
    page.set_viewport_size({"width": 340, "height": 700})

    def check():
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        links = page.locator("a").evaluate_all("links => links.map(link => link.protocol)")
        assert set(links) <= {"http:", "https:"}

    sign_in(page, f"crawl/{quote(HOSTILE, safe='')}")
    expect(page.locator(".posts")).to_contain_text(HOSTILE)
    check()
    for place, title in {"": "Crawls", "new": "New crawl", "platforms": "Platforms", "delivery": "Delivery"}.items():
        page.goto(f"/#/{place}")
        expect(page.locator("h1")).to_have_text(title)
        check()
    page.goto("/#/query")
    page.get_by_label("SPARQL").fill(
        "SELECT * { ?post <http://rdfs.org/sioc/ns#content> ?text BIND(<javascript:alert(1)> AS ?link) }"
    )
    press(page, "Run the query")
    expect(page.locator("tbody")).to_contain_text(HOSTILE)
    expect(page.locator("tbody")).to_contain_text("javascript:alert(1)")
    check()


def test_the_keyboard_is_enough(page, api, world):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {target}")

    world.fill(3)
    sign_in(page)
    tab_to(page.get_by_role("link", name="Make your first crawl"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Targets"))
    page.keyboard.type("helium")
    tab_to(page.get_by_label("Repeat every"))
    page.keyboard.type("1d")
    for name in ("Check the cost", "Start the crawl", "Stop"):
        tab_to(button := page.get_by_role("button", name=name, exact=True))
        page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.get_by_text("The next spider starts in")).to_be_visible()
    with page.expect_response("**/health"):  # the end of a refresh
        pass
    expect(button).to_be_focused()
    tab_to(page.get_by_role("link", name="Query"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Example"))
    page.keyboard.type("The most used")
    page.keyboard.press("Tab")
    page.keyboard.press("Control+Enter")
    expect(page.locator("td")).to_have_text(["helium", "3"])


def test_every_documented_gap_has_plain_words():
    manual = (ROOT / "docs/crawls.md").read_text().partition("\n## Gaps\n")[2].partition("\n## ")[0]
    reasons = {name for cell in re.findall(r"^\|([^|]+)\|", manual, re.M) for name in re.findall(r"`(\w+)`", cell)}
    words = (ROOT / "apicrawler/server/dashboard/static/words.js").read_text().partition("const GAPS")[2]
    assert set(re.findall(r"^  (\w+):", words, re.M)) == reasons - {"reason"}


def test_gaps_are_marked_beyond_the_first_hundred_crawls(page, api, later):
    assert api.call("POST", "/crawls", [later] * 100).ok
    api.run("twitter", "users", "nobody_at_all", id="last")
    sign_in(page, "campaign/default")
    expect(page.locator("ul.crawls li").filter(has_text="nobody_at_all")).to_contain_text("1 gap", timeout=60_000)
