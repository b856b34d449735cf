"""A campaign from Bluesky's reference servers to Fuseki and ReplayWeb.page."""

from apicrawler.demo.simulator import Answer
from tests.support.archive import Archive
from tests.support.bluesky_network import BlueskyNetwork, build_png
from tests.support.daemons import eventually, gaps_of
from tests.support.fuseki import Fuseki
from tests.support.replaywebpage import open_wacz
from tests.support.sites import LOOPBACK, Site

ARTICLE = b"""<!DOCTYPE html><title>Helium shortage</title><link rel="stylesheet" href="/site.css">
<h1>Helium shortage</h1><img src="/chart.png">"""
POST_IDS_QUERY = """PREFIX sioc: <http://rdfs.org/sioc/ns#>
SELECT ?id {{ GRAPH <{graph}> {{ ?post a sioc:Post ; sioc:id ?id }} }}"""


def test_campaign_reaches_fuseki_and_replays(serve, commands, tmp_path):
    (tmp_path / "fuseki").mkdir()
    with BlueskyNetwork() as network, Fuseki(tmp_path / "fuseki") as fuseki, Site() as site:
        site.pages = {
            "/article": Answer(ARTICLE, headers={"Content-Type": "text/html"}),
            "/site.css": Answer(b"h1 { color: rgb(1, 2, 3) }", headers={"Content-Type": "text/css"}),
            "/chart.png": Answer(build_png(size=24), headers={"Content-Type": "image/png"}),
        }
        article_url = f"{site.origin}/article"
        author, commenter, operator = (network.create_account() for _ in range(3))
        root = author.create_post("We lack helium", links=[article_url], alt_texts=["A balloon"])
        posts = [root, *author.create_posts("Argon", 120)]
        reply = commenter.create_post("More on helium", parent=root)
        author.delete_record(author.create_post("A deleted post on helium"))
        network.wait_until_indexed()

        platforms = {"bluesky": network.create_login_settings(operator)}
        api = serve(platforms=platforms, triple_store=fuseki.settings(), web=LOOPBACK)
        timeline = {"strategy": "timeline", "parameters": [author.handle], "options": {"comments": True}}
        crawls = {
            "timeline": {"platform": "bluesky", **timeline, "follow_links": {"interval": 0}},
            "search": {"platform": "bluesky", "strategy": "search", "parameters": ["helium"]},
        }
        response = api.call("POST", "/campaigns", {"id": "gases", "crawls": crawls})
        assert response.ok, response.text

        for name, expected_posts in {"timeline": [*posts, reply], "search": [root, reply]}.items():
            crawl, expected_ids = api.wait(f"gases-{name}"), sorted(post["uri"] for post in expected_posts)
            assert (Archive(crawl).check().post_ids, gaps_of(crawl)) == (expected_ids, [])
            query = POST_IDS_QUERY.format(graph=crawl["graph"])
            eventually(lambda q=query, ids=expected_ids: sorted(row["id"] for row in fuseki.select(q)) == ids, 120)
        archive = Archive(api.show("gases-timeline"))
        [image_url] = [url for url, _ in archive.outlinks if "/img/" in url]

        wacz_path = tmp_path / "gases.wacz"
        result = commands.run("export", "--campaign", "gases", "--format", "wacz", "--output", wacz_path)
        assert result.returncode == 0, result.stderr

    with open_wacz(wacz_path) as viewer:
        frame = viewer.replay_page(article_url)
        assert frame.locator("h1").inner_text() == "Helium shortage"
        assert frame.locator("h1").evaluate("heading => getComputedStyle(heading).color") == "rgb(1, 2, 3)"
        assert frame.locator("img").evaluate("image => image.naturalWidth") == 24
        post_image = viewer.replay_page(image_url).locator("img")
        assert post_image.evaluate("image => image.naturalWidth") == 1000, "the AppView's full-size rendition"
