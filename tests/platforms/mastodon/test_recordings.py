"""Real servers' replies, read by hand and through the daemon."""

import html
import re
from datetime import datetime

import pytest

from apicrawler.config import MastodonSettings
from apicrawler.demo.simulator import Answer, json_answer
from apicrawler.platforms.mastodon import Mastodon
from tests.support.archive import Archive
from tests.support.by_hand import filtered
from tests.support.daemons import gaps_of
from tests.support.reference import recorded_json, recording, reference
from tests.support.strategies import reply, start

PLATFORM = Mastodon(MastodonSettings(tokens={"mastodon.social": "a-token-for-tests"}))
ACCOUNT, THREAD, QUOTE = "109302436954721982", "114026814291152535", "115044073088181107"
PAGES = [f"account_statuses_page{number}" for number in (1, 2, 3)]


def statuses_in(name):
    document = recorded_json("mastodon", name)
    return document if isinstance(document, list) else document.get("statuses", document.get("descendants", [document]))


def headers_of(name):
    sources = reference("platforms/mastodon/samples/SOURCES.md").read_text()
    return dict(re.findall(r"  (link): (.*)", re.search(rf"^{name}\.json\n((?:  .*\n)+)", sources, re.M)[1]))


def text_of(status):
    content = re.sub(r"<br ?/?>", "\n", (status["reblog"] or status)["content"]).replace("</p>", "\n\n")
    return html.unescape(re.sub("<[^>]*>", "", content)).strip()


def links_of(status):
    shown = status["reblog"] or status
    anchors = [
        tag for tag in re.findall("<a [^>]*>", shown["content"]) if not re.search('class="[^"]*(mention|hashtag)', tag)
    ]
    links = [html.unescape(re.search('href="([^"]*)"', tag)[1]) for tag in anchors]
    links += [shown["card"]["url"]] if shown["card"] else []
    return {link + "/" if link.count("/") == 2 else link for link in links}


def media_of(status):
    attachments = (status["reblog"] or status)["media_attachments"]
    return {media[key] for media in attachments for key in ("url", "remote_url") if media[key]}


def stand_in(name, path):
    """For the calls on the way to a recording."""
    first = statuses_in(name)[0]
    return first["account"] if "/accounts/" in path else first | {"id": THREAD, "replies_count": 2}


def read(strategy, target, name, **query):
    """Gives the request that the recording answers, and its page."""
    parse = PLATFORM.strategies[strategy].parse
    [request] = start(PLATFORM, strategy, target, **query).follow
    if strategy in ("hashtag", "timeline", "comments"):
        body = recording("mastodon", "instance_v2") if strategy == "hashtag" else stand_in(name, request.path)
        page = parse(request, reply(body))
        [request] = page.follow
        assert not page.gaps
    return request, parse(request, reply(recording("mastodon", name), **headers_of(name)))


@pytest.mark.parametrize(
    ("strategy", "target", "name"),
    [
        ("hashtag", "rstats", "tag_timeline"),
        ("hashtag", "rstats", "public_timeline_local"),
        *(("timeline", ACCOUNT, name) for name in PAGES),
        ("search", "halcy", "search_v2"),
        ("posts", QUOTE, "status_quote"),
        ("comments", THREAD, "status_context"),
    ],
)
def test_a_strategy_reads_every_post_and_finds_the_next_page(strategy, target, name):
    request, page = read(strategy, target, name)
    statuses = statuses_in(name)
    assert [(post.iri, post.author.iri, post.text, set(post.links)) for post in page.items] == [
        (status["uri"], status["account"]["uri"], text_of(status), links_of(status)) for status in statuses
    ]
    assert not page.gaps
    if strategy in ("posts", "comments"):
        assert (page.next, page.follow) == (None, [])
    else:
        assert (page.next.server, page.next.path) == (request.server, request.path)
        cursor = {"offset": "36"} if strategy == "search" else {"max_id": statuses[-1]["id"]}
        assert page.next.params == request.params | cursor


def test_a_profile():
    [account] = read("users", "@mastodonpy_test", "account_lookup")[1].items
    recorded = recorded_json("mastodon", "account_lookup")
    assert (account.iri, account.name) == (recorded["uri"], recorded["display_name"])
    assert account.description == recorded["note"].removeprefix("<p>").removesuffix("</p>")
    assert (account.handle, account.flags) == ("mastodonpy_test@mastodon.social", ["indexable"])


def test_a_boost_and_a_quote_point_to_the_original():
    [recorded] = [status["reblog"] for status in statuses_in(PAGES[2]) if status["reblog"]]
    [boosted] = [post.reposts for post in read("timeline", ACCOUNT, PAGES[2])[1].items if post.reposts]
    assert (boosted.iri, boosted.author_iri) == (recorded["uri"], recorded["account"]["uri"])
    recorded = statuses_in("status_quote")[0]["quote"]["quoted_status"]
    quoted = read("posts", QUOTE, "status_quote")[1].items[0].quotes
    assert (quoted.iri, quoted.text) == (recorded["uri"], text_of(recorded))


def test_a_reply_points_to_its_parent():
    first, second, third = read("comments", THREAD, "status_context")[1].items
    assert (first.reply_to, third.reply_to) == (f"https://mastodon.social/api/v1/statuses/{THREAD}", second.iri)


@pytest.mark.parametrize(
    ("strategy", "target", "name", "authors", "kept"),
    [
        ("hashtag", "rstats", "tag_timeline", "opted_in", [2, 4]),
        ("hashtag", "rstats", "tag_timeline", "not_opted_out", [0, 1, 2, 3, 4]),
        ("comments", THREAD, "status_context", "not_opted_out", []),
        ("comments", THREAD, "status_context", "opted_in", []),
    ],
)
def test_authors_are_filtered_on_request(strategy, target, name, authors, kept):
    parse, statuses = PLATFORM.strategies[strategy].parse, statuses_in(name)
    [request] = start(PLATFORM, strategy, target, options={"authors": authors}).follow
    [request] = parse(request, reply(stand_in(name, request.path))).follow
    page = parse(request, filtered(PLATFORM, reply(recording("mastodon", name)), {"authors": authors}))
    assert [post.iri for post in page.items] == [statuses[index]["uri"] for index in kept]
    assert parse(request, reply(recording("mastodon", name))).items == page.items  # as from a WARC of 0.1.0
    assert [gap.reason for gap in page.gaps] == ["author_opted_out"] * (len(kept) < len(statuses))


@pytest.mark.parametrize(
    ("strategy", "target", "path", "names"),
    [
        ("hashtag", "#rstats", "/api/v1/timelines/tag/rstats", ["tag_timeline"]),
        ("timeline", ACCOUNT, f"/api/v1/accounts/{ACCOUNT}/statuses", PAGES),
        ("search", "halcy", "/api/v2/search", ["search_v2"]),
        ("posts", QUOTE, f"/api/v1/statuses/{QUOTE}", ["status_quote"]),
        ("comments", THREAD, f"/api/v1/statuses/{THREAD}/context", ["status_context"]),
    ],
)
def test_recordings_come_out_as_valid_files(api, mastodon, strategy, target, path, names):
    cursors = [None, *(statuses_in(name)[-1]["id"] for name in names)]

    def replay(call):
        if call.path == "/api/v2/instance":
            return Answer(recording("mastodon", "instance_v2"))
        if call.path != path:
            return json_answer(stand_in(names[0], call.path))
        index = int("offset" in call.query) if strategy == "search" else cursors.index(call.query.get("max_id"))
        if name := [*names, None][index]:
            return Answer(recording("mastodon", name), headers={"Content-Type": "application/json"} | headers_of(name))
        return json_answer({"statuses": []} if strategy == "search" else [])

    mastodon.intercept = replay
    crawl = api.run("mastodon", strategy, target)
    archive = Archive(crawl).check(thoroughly=True)
    statuses = [status for name in names for status in statuses_in(name)]
    # Only the first pages of the account's 280 posts are recorded.
    expected_gaps = {"search": [("partial_index", target)], "timeline": [("posts_missing", target)]}
    assert gaps_of(crawl) == expected_gaps.get(strategy, [])
    assert archive.post_ids == sorted(status["uri"] for status in statuses)
    archived_bodies = {record.body for record in archive.responses}
    if strategy == "comments":  # the token's owner had favourited one of these replies
        assert b'"favourited":true' in recording("mastodon", names[0])
        assert not any(b'"favourited":true' in body for body in archived_bodies)
    else:
        assert {recording("mastodon", name) for name in names} <= archived_bodies
    for status in statuses:
        post = status["uri"]
        assert archive.values(post, "sioc:has_creator") == [status["account"]["uri"]]
        [created] = archive.values(post, "dcterms:created")
        assert datetime.fromisoformat(created) == datetime.fromisoformat(status["created_at"])
        assert archive.values(post, "sioc:content") == [text_of(status)]
        assert set(archive.values(post, "sioc:links_to")) == links_of(status)
    assert set(archive.outlinks) == {
        (link, status["url"] or status["uri"]) for status in statuses for link in links_of(status) | media_of(status)
    }
