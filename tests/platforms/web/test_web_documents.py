import gzip
import html
from urllib.parse import urljoin

import can_ada
import html5lib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.web import documents
from apicrawler.platforms.web.documents import Found, decoded_text, read_document, resolve
from apicrawler.urls import clean_url
from tests.support.reference import reference

SITE = "https://example.org"
PAGE = f"{SITE}/a/b/page.html"
SITEMAP = b"""<?xml version="1.0"?><!-- made --><urlset><url><loc> https://example.org/?a&amp;b </loc>
<image:loc>/i.png</image:loc></url><!-- <loc>/old</loc> --><url><loc><![CDATA[/c?d&e]]></loc></url></urlset>"""


def read(text, **options):
    return read_document(PAGE, "text/html", text.encode(), **options)


def names(urls):
    return " ".join(url.rpartition("/")[2] for url in urls)


def test_real_pages_agree_with_an_independent_parser():
    pages = list(reference("web/samples/pages").glob("*.html"))
    assert pages
    for page in pages:
        body = page.read_bytes()
        tree = html5lib.parse(decoded_text(body, None), namespaceHTMLElements=False)
        base = urljoin(PAGE, next((tag.get("href") for tag in tree.iter("base") if tag.get("href")), ""))

        def absolute(sources, tree=tree, base=base):
            values = [tag.get(sources[tag.tag]) for tag in tree.iter() if tag.tag in sources]
            urls = [clean_url(urljoin(base, value.strip()).partition("#")[0]) for value in values if value is not None]
            return {url for url in urls if url}

        found = read_document(PAGE, "text/html", body)
        assert set(found.links) == absolute({"a": "href", "area": "href", "iframe": "src"}), page.name
        assert set(found.requisites) >= absolute({"img": "src", "script": "src"}) - {base}, page.name
        assert found.title == " ".join(tree.find(".//title").text.split())


def test_links_and_requisites_are_told_apart():
    found = read("""<title>A &amp;\n B</title><meta http-equiv=Refresh content="0; URL='next'">
        <link rel="Shortcut Icon" href=icon><link rel=canonical href=no><script src=js>"<a href=no>"</script>
        <style>@import "css"; /* url(no) */ p { background: URL( bg ); fill: url(#no) }</style><!-- <a href=no> -->
        <A title='>' HREF=one#x href=no><a href="http://[bad"><a href="mailto:x"><p title="<a href=no>">
        <img src="" srcset="s,1 1x, s2, s3 2x"><p style="background:url(&quot;p&quot;)"><iframe src=f></iframe>
        <video poster=v></video><a href="one"><a href="q?a&copy=1&amp;b"><a href="cut""")
    assert names(found.links) == "next one f q?a&copy=1&b"
    assert names(found.requisites) == "icon js css bg s,1 s2 s3 p f v"
    assert found.title == "A & B"


def test_header_and_footer_lose_their_links_but_not_their_images():
    page = '<header><header></header><a href="no"><img src=logo></header><a href=yes><footer><a href=no>'
    found = read(page, exclude_header_footer=True)
    assert (names(found.links), names(found.requisites)) == ("yes", "logo")


def test_base_encoding_and_international_hosts():
    page = '<meta charset=latin1><a href="é?é&#26085;"><base href=".."><a href="//bücher.example">'
    assert read_document(PAGE, "", page.encode("latin-1")).links == [
        f"{SITE}/a/%C3%A9?%E9%26%2326085%3B",
        "https://xn--bcher-kva.example/",
    ]


def test_style_sheets_and_other_types():
    css = rb"""@import url("a"); p { content: "url(no)"; src: url(b\)\63 ), url(data:x) }"""
    assert names(read_document(PAGE, "text/css", css).requisites) == "a b)c"
    assert read_document(PAGE, "text/plain", b"<a href=x>") == Found()


@pytest.mark.parametrize("body", [SITEMAP, gzip.compress(SITEMAP, mtime=0)], ids=["plain", "gzipped"])
def test_sitemaps_and_their_cap(body, monkeypatch):
    entries = [f"{SITE}/?a&b", f"{SITE}/c?d&e"]
    assert read_document(PAGE, "text/html", body) == Found(entries=entries, is_sitemap=True)
    monkeypatch.setattr(documents, "MAX_SITEMAP_BYTES", SITEMAP.index(b"d&e"))
    assert read_document(PAGE, "", body) == Found(entries=entries[:1], is_sitemap=True, cut_short=True)


LINKS = st.text("ab/.?#:@%2e &'\\é\t", max_size=12)


@given(LINKS)
def test_shortcuts_agree_with_the_url_standard(link):
    valid = can_ada.can_parse(link, PAGE)
    expected = clean_url((can_ada.parse(PAGE) + link).href.partition("#")[0]) if valid else None
    assert resolve(PAGE, link) == expected
    assert read(f'<a href="{html.escape(link)}">').links == ([expected] if expected else [])


PIECES = ["<a href=", "<img src=", "<base href=", "<style>", "url(", "<!--", "<urlset>", "<loc>", *"\"'<>&#\\ /é\0"]


@given(st.lists(st.sampled_from(PIECES) | LINKS).map("".join), st.sampled_from(["", "text/html", "text/css"]))
def test_any_body_gives_clean_distinct_urls(text, content_type):
    found = read_document(PAGE, content_type, text.encode())
    for urls in (found.links, found.requisites, found.entries):
        assert len(set(urls)) == len(urls)
        assert all(clean_url(url) == url and "#" not in url for url in urls)
