import json
import zipfile
from pathlib import Path

import pytest

from apicrawler.config import GooglePlusSettings
from apicrawler.errors import GiveUp
from apicrawler.fetch.fetcher import imported
from apicrawler.platforms.google_plus import GooglePlus
from apicrawler.platforms.google_plus.zips import MAX_MEMBER_BYTES
from tests.support.archive import Archive, check_warcs, everything_in
from tests.support.daemons import gaps_of
from tests.support.reference import recording
from tests.support.strategies import start

PLUS = GooglePlus(GooglePlusSettings())
PUBLIC = {"visibleToStandardAcl": {"circles": [{"type": "CIRCLE_TYPE_PUBLIC"}]}}
LIMITED = {"visibleToStandardAcl": {"circles": [{"type": "CIRCLE_TYPE_YOUR_CIRCLES"}]}}


def post(number, text="Hello", audience=PUBLIC, **more):
    url = f"https://plus.google.com/+Name/posts/P{number}"
    fields = {"url": url, "author": {"resourceName": "users/1"}, "creationTime": "2018-10-08 19:34:56+0000"}
    return {f"Takeout/Stream/20181008 - {text}({number}).json": fields | {"content": text, "postAcl": audience} | more}


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return path


def read(request):
    return PLUS.strategies["takeout"].parse(request, imported(PLUS.read_file(request))[1])


def run(path, **query):
    whole = start(PLUS, "takeout", str(path), **query)
    for request in whole.follow:
        page = read(request)
        whole.follow += page.follow
        whole.items += page.items
        whole.gaps += page.gaps
        whole.marks |= page.marks
    return whole


def test_a_post_comes_with_its_comments(tmp_path):
    members = {"a.json": recording("google_plus", "takeout_post.constructed"), "b.jpg.json": {"url": "x"}, "c.json": []}
    whole = run(zipped(tmp_path / "t.zip", members))
    first, comment = whole.items
    assert (first.text, first.links) == ("Worth a read: example.org/a\nSecond line", ["https://example.org/a?x=1&y=2"])
    assert first.created.isoformat() == "2018-10-08T19:34:56+00:00"
    assert (comment.text, comment.reply_to, whole.gaps) == ("Thanks!", first.iri, [])


def test_a_bare_reshare_with_nulls_is_read(tmp_path):
    original = {"url": "https://plus.google.com/2/posts/Q", "content": "First", "link": {"url": "https://a.example/"}}
    (found,) = run(zipped(tmp_path / "t.zip", post(1, content=None, link=None, resharedPost=original))).items
    assert (found.text, found.reposts.iri, found.links) == ("First", original["url"], ["https://a.example/"])


def test_options_and_repeats(tmp_path):
    path = zipped(tmp_path / "t.zip", post(1) | post(2, audience=LIMITED) | post(3, audience={"communityAcl": {}}))
    assert len(run(path).items) == 1
    assert len(run(path, options={"include_non_public": True}).items) == 3
    assert run(path, until=1e9).items == run(path, memory=run(path).marks).items == []


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda path: None, "No such file"),
        (Path.mkdir, "not a zip"),
        (Path.touch, "not a zip"),
        (lambda path: path.write_text("text" * 100), "not a zip"),
        (lambda path: zipped(path, {"Posts/20181008 - Hello.html": b"<p>"}), "exported as HTML"),
        (lambda path: zipped(path, {"a.jpg": b""}), "no Google\\+ post"),
        (lambda path: zipped(path, {f"{n}.json": bytes(MAX_MEMBER_BYTES) for n in range(5)}), "zip bomb"),
    ],
)
def test_what_is_no_export_is_refused(tmp_path, make, said):
    make(tmp_path / "t.zip")
    with pytest.raises(GiveUp, match=said):
        run(tmp_path / "t.zip")


def test_bad_members_are_one_gap(tmp_path):
    whole = run(zipped(tmp_path / "t.zip", post(1) | {"a.json": bytes(MAX_MEMBER_BYTES + 1), "b.json": b"{"}))
    (gap,) = whole.gaps
    assert len(whole.items) == 1
    assert "limit of 16 MB; 1 JSON file(s) are not valid" in gap.message


def test_a_replaced_zip_is_not_read_by_the_old_numbers(tmp_path):
    (request,) = read(start(PLUS, "takeout", str(zipped(tmp_path / "t.zip", post(1)))).follow[0]).follow
    zipped(tmp_path / "t.zip", post(1, "MARKER", LIMITED))
    with pytest.raises(GiveUp, match="has changed"):
        read(request)


def test_the_command_alone_takes_a_path(commands, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zipped(tmp_path / "my  export.zip", post(1))
    done = commands.run("crawl", "google_plus", "takeout", "my  export.zip")
    assert done.returncode == 0, done.stderr
    assert b"/1/posts/P1>" in everything_in(home)


def test_an_import_through_a_daemon_resumes_and_keeps_private_posts_out(serve, commands, home, tmp_path, monkeypatch):
    also_sent_to = {"visibleToStandardAcl": PUBLIC["visibleToStandardAcl"] | {"users": [{"displayName": "MARKER"}]}}
    members = post(0, audience=also_sent_to, link={"url": "https://example.org/"}) | {"MARKER.json": b'{"MARKER'}
    for number in range(1, 601):
        members |= post(number, "MARKER", LIMITED) if number % 2 else post(number)
    path = zipped(tmp_path / "t.zip", members)
    api = serve(platforms={"google_plus": {"requests_per_second": 0.01, "daily_budget": 0}})
    crawl, account = {"platform": "google_plus", "strategy": "takeout"}, api.get("/account")

    refusal = api.call("POST", "/crawls", crawl | {"parameters": [str(path)]})
    assert (refusal.status_code, "takes no path" in refusal.text) == (400, True)

    (tmp_path / "spec.json").write_text(json.dumps(crawl | {"id": "t", "parameters": ["t.zip"], "max_items": 50}))
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        process = commands.start("crawl", "--spec", "spec.json")
    output = process.communicate(timeout=60)
    assert api.show("t")["statistics"]["total_items"] == 50, output
    crawl = api.wait(api.resume("t", max_items=0))
    archive = Archive(crawl).check()
    check_warcs(*archive.warcs)
    assert len(set(archive.posts)) == len(archive.responses) == 301
    assert {record.kind for record in archive.responses} == {"resource"}
    assert gaps_of(crawl) == [("unreadable_file", str(path)), ("non_public", str(path))]
    assert "300 post(s)" in crawl["spiders"][0]["gaps"][1]["message"]
    assert b"MARKER" not in everything_in(home)
    assert api.get("/account") == account


def test_an_uploaded_export_is_imported_over_rest(serve, tmp_path):
    api = serve()
    api.call("PUT", "/uploads/data/t.zip", data=zipped(tmp_path / "t.zip", post(1) | post(2)).read_bytes())
    crawl = api.wait(api.create("google_plus", "takeout", "t.zip"))
    assert (crawl["spiders"][0]["status"], crawl["statistics"]["total_responses"]) == ("finished", 2)
