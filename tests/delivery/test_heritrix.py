"""Outlinks on their way to Heritrix. Nothing here fetches a link."""

import hashlib
import os
import re
import shutil
import ssl
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import Settings
from apicrawler.delivery.base import Parcel, Unavailable
from apicrawler.delivery.heritrix import Heritrix
from apicrawler.delivery.heritrix.links import LinkChooser
from apicrawler.delivery.heritrix.rest_api import placing_script
from apicrawler.delivery.heritrix.way import schedule
from apicrawler.errors import Error
from apicrawler.store.sqlite import SqliteDatabase
from tests.support.daemons import NOWHERE, eventually
from tests.support.heritrix import JOB, PASSWORD, USER, HeritrixStandIn
from tests.support.reference import need

POST, LINK = "https://social.example.org/@a/1", "https://example.org/a"


def parcel(*urls, platform="twitter", campaign="one", via=POST):
    return Parcel(campaign, platform, "urn:graph", "".join(f"{url}\t{via}\n" for url in urls).encode())


def chosen(url, platform="twitter", **sections):
    return [link.url for link in LinkChooser(Settings(**sections)).links(parcel(url, platform=platform))]


def scheduled(action):
    return [line for file in sorted(action.glob("*.schedule")) for line in file.read_text().splitlines()]


@pytest.fixture
def database(tmp_path):
    database = SqliteDatabase(tmp_path / "state.sqlite")
    yield database
    database.close()


@pytest.fixture
def consumer(database):
    return lambda **section: Heritrix(Settings(heritrix=section), database)


@pytest.fixture
def action(tmp_path):
    (tmp_path / "action").mkdir()
    return tmp_path / "action"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    need(shutil.which("openssl"), "needs openssl")
    path = tmp_path_factory.mktemp("tls") / "heritrix.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=Heritrix -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", path, "-keyout", path.with_suffix(".key")], check=True)
    return path


@pytest.fixture
def engine(certificate):
    with HeritrixStandIn(certificate) as server:
        digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).digest()
        login = {"user": USER, "password": PASSWORD, "fingerprint": digest.hex(":").upper()}
        server.section = {"url": server.url, "job": JOB, **login}
        yield server


@pytest.fixture
def queue():
    with HeritrixStandIn() as server:
        server.section = {"queue_url": f"{server.url}/queue/update/"}
        yield server


@pytest.mark.parametrize(
    ("platform", "url", "goes"),
    [
        ("twitter", "https://mobile.twitter.com/a/status/1", False),
        ("twitter", "https://pbs.twimg.com/media/a?format=jpg", True),
        ("twitter", "https://x.com.example.org/", True),
        ("bluesky", "https://bsky.app/profile/a", False),
        ("bluesky", "https://cdn.bsky.app/img/a@jpeg", True),
        ("bluesky", "https://x.com/a", True),
        ("youtube", "https://youtu.be/a", False),
        ("flickr", "https://www.flickr.com/photos/a/1", False),
        ("flickr", "https://www.flickr.com/images/buddyicon.gif", True),
        ("facebook", "https://www.facebook.com/a", False),
        ("google_plus", "https://plus.google.com/1", False),
        ("mastodon", "https://social.example.org/@b/2", False),
        ("mastodon", "https://social.example.org/system/media_attachments/1", True),
        ("mastodon", "https://other.example.org/@b/2", True),
        ("web", "https://social.example.org/about", False),
        ("web", "https://example.org/about", True),
    ],
)
def test_a_platforms_own_pages_go_only_on_request(platform, url, goes):
    assert chosen(url, platform) == [url] * goes
    assert chosen(url, platform, heritrix={"links": "all"}) == [url]


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "0x7f.1", "2130706433", "[::1]", "localhost", "a.localhost", "wiki", "nas.local.", "a.lan:80"]
)
def test_non_public_hosts_never_go(host):
    assert chosen(f"http://{host}/", heritrix={"links": "all"}) == []


@pytest.mark.parametrize("url", ["http://127.0.0.1:81/", "http://localhost/"])
def test_allowed_networks_go(url):
    assert chosen(url, web={"allow_networks": ["127.0.0.1"]}) == [url]


CHOOSER = LinkChooser(Settings.model_construct())


@given(st.text(), st.text())
def test_strangers_text_stays_one_field_and_never_becomes_code(path, via):
    content = schedule(list(CHOOSER.links(parcel(f"{LINK}{path}", via=f"{POST}{via}"))))
    assert re.fullmatch(rb"F\+ https://[!-~]+ L( https://[!-~]+)?\n", content)
    assert re.sub(r"\['[A-Za-z0-9+/=]+'\]", "[]", placing_script("a", content)) == placing_script("a", b"")


def test_a_url_goes_once_a_campaign_until_it_is_forgotten(consumer, database, action):
    heritrix = consumer(action_dir=str(action))

    def deliver(*parcels):
        receipt = heritrix.send(parcels)
        with database.write() as db:
            receipt.commit(db)
        return receipt.delivered

    assert deliver(parcel(f"{LINK}#one", f"{LINK}#two"), parcel(LINK)) == 1
    assert deliver(parcel(LINK)) == 0
    assert deliver(parcel(LINK), parcel(LINK, campaign="two")) == 1
    with database.write() as db:
        heritrix.forget(db, "one")
    assert deliver(parcel(LINK), parcel(LINK, campaign="two")) == 1
    assert scheduled(action) == [f"F+ {LINK} L {POST}"] * 3
    assert len([path for path in action.rglob("*") if path.is_file()]) == 3


def test_what_is_too_long_for_heritrix_costs_only_itself(consumer, action):
    long = LINK + "a" * 2083
    receipt = consumer(action_dir=str(action)).send([parcel(long, LINK, via=long)])
    assert (receipt.delivered, [r.item for r in receipt.rejections]) == (1, [long])
    assert scheduled(action) == [f"F+ {LINK} L"]


def test_an_action_directory_that_nobody_reads_is_reported(consumer, action):
    heritrix = consumer(action_dir=str(action))
    heritrix.send([parcel(LINK)])
    os.utime(next(action.glob("*.schedule")), (0, 0))
    with pytest.raises(Unavailable, match="Launch the job"):
        heritrix.send([parcel(f"{LINK}/2")])


def test_the_rest_api_takes_a_large_batch_with_a_ca_file(consumer, engine, certificate):
    urls = [f"{LINK}/{n}" for n in range(2000)]
    consumer(**engine.section | {"fingerprint": "", "ca_file": certificate}).send([parcel(*urls)])
    assert engine.lines == [f"F+ {url} L {POST}" for url in urls]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"password": "another-password"}, "Check user and password"),
        ({"fingerprint": "0" * 64}, "not trusted.*Fingerprints did not match"),
        ({"fingerprint": ""}, "not trusted"),
        ({"job": "other"}, "no job at"),
        ({"url": NOWHERE, "fingerprint": ""}, "cannot reach"),
    ],
)
def test_a_wrong_setting_is_named(consumer, engine, change, problem):
    with pytest.raises(Unavailable, match=problem):
        consumer(**engine.section | change).send([parcel(LINK)])
    assert engine.lines == []


@pytest.mark.parametrize(
    ("change", "problem"), [({"fingerprint": "AB:CD"}, "SHA-256"), ({"url": NOWHERE}, "expected https")]
)
def test_a_fingerprint_that_cannot_work_is_refused_at_once(consumer, engine, change, problem):
    with pytest.raises(Error, match=problem):
        consumer(**engine.section | change)


def test_a_script_that_fails_is_no_delivery(consumer, engine):
    engine.script_error = "No space left on device"
    with pytest.raises(Unavailable, match="No space left"):
        consumer(**engine.section).send([parcel(LINK)])


def test_the_queue_rejects_one_url_and_gets_the_rest(consumer, queue):
    urls = [f"{LINK}/{n}" for n in range(9)]
    receipt = consumer(**queue.section).send([parcel(*urls[:3], f"{LINK}/unwanted", *urls[3:])])
    assert [(r.item, r.reason) for r in receipt.rejections] == [(f"{LINK}/unwanted", "HTTP 400 unwanted URL")]
    common = {"score": 1.0, "campaign": "http://crawlspec.arcomem.eu/one", "parentUrl": POST}
    assert (receipt.delivered, queue.queued) == (9, [{"url": url, **common} for url in urls])


@pytest.mark.parametrize("status", [302, 400, 404, 503])
def test_a_queue_that_refuses_everything_gets_nothing_set_aside(consumer, queue, status):
    queue.queue_status = status
    with pytest.raises(Unavailable, match=str(status)):
        consumer(**queue.section).send([parcel(LINK)])


def crawl_into(section, serve, twitter, world):
    """Gives the links of the crawled posts, and a function that catches up and reports."""
    links = [post.links[0] for post in world.fill(3)]
    api = serve(platforms={"twitter": twitter}, heritrix=section)
    api.run("twitter", "search", "helium")
    deliveries = api.service.engine.context.deliveries

    def report():
        deliveries.couriers["heritrix"].catch_up(10)
        return next(entry for entry in deliveries.report() if entry["name"] == "heritrix")

    return links, report


def assert_each_came_once_from_its_post(links, lines):
    for link in links:
        [via] = [line.split()[3] for line in lines if line.split()[1] == link]
        assert "/status/" in via


def test_links_wait_for_a_missing_action_directory(serve, twitter, world, tmp_path):
    action = tmp_path / "action"
    links, report = crawl_into({"action_dir": str(action)}, serve, twitter, world)
    assert "does not exist" in report()["last_error"]
    action.mkdir()
    eventually(lambda: report()["backlog"]["files"] == 0)
    assert_each_came_once_from_its_post(links, scheduled(action))


@pytest.mark.parametrize("state", [None, "FINISHED"])
def test_links_wait_for_the_job_to_be_launched(serve, twitter, world, engine, state):
    engine.state = state
    links, report = crawl_into(engine.section, serve, twitter, world)
    assert "is not running" in report()["last_error"]
    engine.state = "EMPTY"
    eventually(lambda: report()["backlog"]["files"] == 0)
    assert_each_came_once_from_its_post(links, engine.lines)
