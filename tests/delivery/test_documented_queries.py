import re
from datetime import UTC, datetime

from tests.support.archive import Archive
from tests.support.reference import ROOT

MANUAL = (ROOT / "docs/queries.md").read_text()
PREFIXES = re.search(r"```sparql\n(.*?)```", MANUAL, re.S)[1]
QUERIES = dict(re.findall(r"^### ([^\n]+).*?```sparql\n(.*?)```", MANUAL, re.S | re.M))


def test_the_page_has_the_dashboards_queries(serve):
    assert serve().get("/dashboard/queries.json") == {"prefixes": PREFIXES, "queries": QUERIES}


def test_the_queries_are_right_when_two_crawls_hold_the_same_posts(api, world):
    busy, quiet = world.accounts[:2]
    noon = world.clock() // 86400 * 86400 - 43200
    first = world.add(at=noon - 86400, author=busy)
    world.add(at=noon, author=busy, parent=first)
    world.add(at=noon + 1, author=quiet, parent=first).links = first.links
    world.add("neon", at=noon + 2, author=busy)
    everything = Archive(api.run("twitter", "search", "synthetic", id="all"))
    world.posts[2].parent = None  # the platform's count of replies has fallen since
    helium = Archive(api.run("twitter", "search", "helium", id="helium"))
    assert not any(api.call("POST", "/outputs/deliver").json()[0]["backlog"].values())

    def rows(query):
        headers = {"Accept": "application/sparql-results+json"}
        reply = api.call("GET", "/sparql", params={"query": PREFIXES + query}, headers=headers)
        assert reply.ok, reply.text
        result = reply.json()
        return [tuple(row[name]["value"] for name in result["head"]["vars"]) for row in result["results"]["bindings"]]

    def day(moment):
        return datetime.fromtimestamp(moment, UTC).date().isoformat()

    answers = {title: rows(query) for title, query in QUERIES.items()}
    posts = sorted(everything.posts, key=lambda post: everything.values(post, "dcterms:created"))
    urls = [everything.values(post, "schema:url")[0] for post in posts]

    comments = answers.pop("The most comments, as last reported")
    assert comments[0] == (urls[0], "1") and sorted(comments[1:]) == sorted((url, "0") for url in urls[1:])
    walked = answers.pop("From a post to its WARC record")
    assert [(name, record, file) for name, record, _, file in walked] == [
        (one.crawl["id"], one.responses[0].fields["WARC-Record-ID"].strip("<>"), one.warcs[0].name)
        for one in (everything, helium)
    ]
    assert answers == {
        "Posts in each crawl": [("all", "4"), ("helium", "3")],
        "Posts each day": [(day(first.time), "1"), (day(noon), "3")],
        "Posts with a phrase": [(urls[3], everything.values(posts[3], "sioc:content")[0])],
        "The busiest accounts": [(busy.handle, "3"), (quiet.handle, "1")],
        "The most used tags": [("helium", "3"), ("neon", "1")],
        "The most shared links": [
            ("https://example.org/helium/1", "2"),
            ("https://example.org/helium/2", "1"),
            ("https://example.org/neon/4", "1"),
        ],
        "The most replies collected": [(urls[0], "2")],
        "Posts that several crawls hold": [(url, "2") for url in sorted(urls[:3])],
    }
