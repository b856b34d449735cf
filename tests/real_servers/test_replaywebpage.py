"""An exported WACZ in ReplayWeb.page, the format's reference viewer."""

from apicrawler.demo.simulator import Answer
from tests.support.replaywebpage import open_wacz
from tests.support.sites import LOOPBACK, Site, html

FRONT_PAGE = b"""<!DOCTYPE html><title>Front page</title><link rel="stylesheet" href="/site.css">
<h1>Helium</h1><img src="/logo.svg"><a href="/about">About</a>"""
LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" width="37" height="11"/>'


def test_wacz_lists_pages_and_replays_requisites_with_site_offline(serve, commands, tmp_path):
    api = serve(web=LOOPBACK)
    with Site() as site:
        site.pages = {
            "/": Answer(FRONT_PAGE, headers={"Content-Type": "text/html"}),
            "/about": html("/"),
            "/site.css": Answer(b"h1 { color: rgb(1, 2, 3) }", headers={"Content-Type": "text/css"}),
            "/logo.svg": Answer(LOGO, headers={"Content-Type": "image/svg+xml"}),
        }
        page_urls = [f"{site.origin}/", f"{site.origin}/about"]
        api.run("web", "pages", *page_urls, id="site", options={"interval": 0})
    wacz_path = tmp_path / "site.wacz"
    result = commands.run("export", "--crawl", "site", "--format", "wacz", "--output", wacz_path)
    assert result.returncode == 0, result.stderr

    with open_wacz(wacz_path) as viewer:
        assert sorted(viewer.list_page_urls()) == page_urls
        frame = viewer.replay_page(page_urls[0])
        assert frame.locator("h1").inner_text() == "Helium"
        assert frame.locator("h1").evaluate("heading => getComputedStyle(heading).color") == "rgb(1, 2, 3)"
        assert frame.locator("img").evaluate("image => image.naturalWidth") == 37
