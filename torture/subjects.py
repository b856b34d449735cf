"""The parsers that we wrote, each with input that it accepts, pieces of its grammar and the errors that it states."""

import gzip
import io
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from apicrawler.analysis.keywords import folded
from apicrawler.archive.scanning import scan_file
from apicrawler.crawls import ics
from apicrawler.crawls.periods import Timetable, parse_period
from apicrawler.crawls.seeds.reading import Choice, read_seeds
from apicrawler.dates import listed, parse_date, platform_date
from apicrawler.delivery.queries import check_query
from apicrawler.errors import Error, Setback
from apicrawler.fetch.exchanges import by_name
from apicrawler.fetch.fetcher import imported
from apicrawler.fetch.heads import reply_head, request_head
from apicrawler.model import Request, Response
from apicrawler.platforms.headers import http_date
from apicrawler.platforms.markup import read_html, written_links
from apicrawler.platforms.odd_json import repaired
from apicrawler.platforms.pruning import LAYOUTS, pruned
from apicrawler.platforms.web.documents import resolve
from apicrawler.platforms.web.replies import read_reply
from apicrawler.platforms.web.robots import Robots
from apicrawler.platforms.web.traps import trap, without_session_id
from apicrawler.redaction import Redactor
from apicrawler.result_types import choose_type
from apicrawler.server.downloads import _part
from apicrawler.tags import visible_text
from apicrawler.urls import MAX_URL_LENGTH, clean_url
from apicrawler.validation import read_json
from tests.support.strategies import NOW, start
from torture.recordings import platforms

PAGE = "https://example.org/a/b.html"
LONGEST_TARGET = 8192


@dataclass
class Subject:
    name: str
    parse: Callable[[str], object]
    examples: list[str]
    #: Divided by |.
    pieces: str = ""
    errors: tuple = ()
    #: Of its input, in characters: where it is refused unread, or else enough to show how the time grows.
    size: int = 32_000

    def __str__(self):
        return self.name


def raw(text):
    return text.encode(errors="surrogatepass")


_HTML = [
    '<!DOCTYPE html><meta charset="utf-8"><title>a &amp; b</title><base href="/c/"><header><a href="d?e=\u00e9">f</a>'
    '</header><img srcset="g.png 1x, h.png 2x" style="background:url(i.png)"><!-- j --><script>k</script>'
    '<meta http-equiv=refresh content="1; url=l"><style>@import "m.css";</style><link rel=stylesheet href=n>',
    '<p>a<br><a href="https://example.org/" class="mention">@<span>b</span></a></p><ul><li>c &lt;3</li></ul>',
]
_TAGS = "<div>|<p>|</p>|<a href=x>|<a |</a>|<b id=NUMBER><p>x| aNUMBER=b|<!--|<script>|<table>|<svg>|&#|&amp|<li>"
_CSS = ['@import "a.css"; /* b */ c { d: url( e\\20 f.png ) url("g.png") }']
_SITEMAP = (
    '<?xml version="1.0"?><!-- a --><urlset><url><loc>https://example.org/b</loc><loc><![CDATA[c]]></loc></urlset>'
)
_JSON_PIECES = '[|{"a":|]|}|null|1e999|\\ud83d|\\"|{"id":"1","text":"a"},|"id":{},'
_TWEET = {"id": "1", "text": "a", "author_id": "2", "referenced_tweets": [{"type": "retweeted", "id": "3"}]}
_AUTHOR = {"id": "2", "username": "b", "protected": True}
_TWARC = {"__twarc": {"retrieved_at": "2022-01-01T00:00:00+00:00"}}
_X_PAGE = json.dumps({"data": [_TWEET], "includes": {"users": [_AUTHOR], "media": [{"media_key": "4"}]}} | _TWARC)
_TAKEOUT = {
    "url": "https://plus.google.com/1/posts/a",
    "creationTime": "2015-01-01 00:00:00+0000",
    "author": {"resourceName": "users/1"},
    "content": "<b>a</b>",
    "comments": [{"content": "b"}],
    "postAcl": {"visibleToStandardAcl": {"circles": [{"type": "CIRCLE_TYPE_PUBLIC"}], "users": [{}]}},
}
_TURTLE = (
    '@prefix ac: <urn:apicrawler:> . [] ac:crawlId "a"; ac:parameters ("b" 1.5); ac:options [ ac:comments true ] .'
)
_JSON_LD = '{"@context": {"ac": "urn:apicrawler:"}, "ac:crawlId": "a", "parameters": {"@list": ["b", 1]}}'
_WARC = (
    "WARC/1.1\r\nWARC-Type: response\r\nContent-Type: application/http\r\nContent-Length: 20\r\n\r\n"
    "HTTP/1.1 200 OK\r\n\r\na\r\n\r\n"
)
_TARGETS = {
    "twitter": ["@a", "https://x.com/a/status/1?b", '"a b" (c OR d)', "https://twitter.com/intent/user?user_id=1"],
    "mastodon": ["@a@example.org", "https://example.org/@a/1", "https://example.org/users/a/statuses/1", "a.b/tags/c"],
    "bluesky": ["@a.bsky.social", "at://did:plc:a/app.bsky.feed.post/b", "https://bsky.app/profile/a.b/post/c"],
    "youtube": ["@a", "https://www.youtube.com/watch?a=b&v=aaaaaaaaaaa&list=PLaaaaaaaaaaaa", "youtube.com/user/a"],
    "flickr": ["1@N00", "https://www.flickr.com/photos/a/1/", "flic.kr/p/a", "https://a.staticflickr.com/1/2_b.jpg"],
    "facebook": ["1_2", "https://www.facebook.com/pages/a/12345/b", "facebook.com/a-12345", "fb.com/a/posts/b/1?id=2"],
    "google_plus": ["+a", "https://plus.google.com/u/0/1/posts", "https://example.org/activities/z1/comments"],
    "web": ["example.org/a", "https://b:c@\u00e9.example.org:8080/d?e#f"],
}


def _document(content_type, pack=raw):
    request = Request(PAGE, depth=0, state={"body_only": True})
    return lambda text: read_reply(request, Response(200, pack(text), {"content-type": content_type}))


def _of_the_web():
    yield Subject("HTML", _document("text/html"), _HTML, _TAGS)
    yield Subject("HTML without a type", _document(""), _HTML, _TAGS + '|<meta |<?xml |charset=|<meta charset="')
    yield Subject("visible text", visible_text, _HTML, _TAGS + "|<p hidden>|<noscript>|<li hidden><ul>")
    yield Subject("text for keywords", folded, ["Stra\u00dfe e\u0301"], "\u0301\u0316|\u0f73|\u00a0 ")
    types = ["text/html; charset=shift_jis", "text/css;charset=utf-16"]
    charsets = "|".join(f";charset={name};" for name in ("idna", "hex", "rot13", "undefined", "utf-7", "punycode"))
    yield Subject("Content-Type", lambda text: _document(text)(_HTML[0]), types, charsets + "|;charset=unicode_escape;")
    yield Subject("CSS", _document("text/css"), _CSS, "url(|@import|/*|\\1")
    pieces = "<loc>|<![CDATA[|<!--|<?|<a:|]]>|<!DOCTYPE"
    yield Subject("sitemap", _document("text/xml"), [_SITEMAP], pieces)
    yield Subject("packed sitemap", _document("", lambda text: gzip.compress(raw(text), 1)[:-3]), [_SITEMAP], pieces)
    robots = ["User-agent: *\nDisallow: /a*b$\nAllow: /%7Ec # d\nCrawl-delay: 1.5\n"]
    pieces = "*a|\nDisallow: /*a|\nUser-agent: *|$"
    yield Subject("robots.txt", lambda text: Robots(raw(text), "a").allows(PAGE + "a" * 2000), robots, pieces)
    urls = [
        PAGE + ";jsessionid=1?sid=a1&b=%41#c",
        "http://\u00e9.example.org:80/calendar/2077/03?year=2077",
        "//[::1]/",
    ]
    yield Subject("URLs", _follow, urls, "/..|/a|xn--|%2e|\u00df|sid=|cal|2077-", size=MAX_URL_LENGTH)
    yield Subject("Location", lambda text: read_reply(Request(PAGE), Response(302, b"", {"location": text})), urls)
    head = ["HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\n c\r\nA: d\r\n\r\n"]
    yield Subject(
        "reply heads", lambda text: reply_head(raw(text).splitlines(True)), head, "A: b\r\n| c\r\n", size=300_000
    )
    yield Subject("request heads", lambda text: request_head(text, "a", {"ETag": text}), urls, errors=(Setback,))
    yield Subject(
        "repeated headers", lambda text: by_name([("a", part) for part in text.split()]), ["a b"], "a ", size=300_000
    )


def _follow(text):
    for url in filter(None, (clean_url(text), resolve(PAGE, text), resolve(text, "../a"))):
        assert url.isascii() and not set(url) & set(' <>"{}|\\^`\t\n'), "a URL that is no IRI"
        trap(url, without_session_id(url), at_edge=True), trap(PAGE, url, at_edge=False)


def _of_dates():
    dates = ["2027-03-01T08:00:00.5+01:00", "2012-09-20_14:26:16", "2027-W09-1", "0001-01-01T00:00+23:59"]
    yield Subject("users' dates", lambda text: listed(parse_date(text)), dates, errors=(ValueError,))
    yield Subject("platforms' dates", platform_date, dates)
    yield Subject("HTTP dates", http_date, ["Mon, 01 Mar 2027 08:00:00 +0100", "Monday, 01-Mar-27 08:00:00 GMT"])
    yield Subject("periods", _plan, ["1.5 h", "1mo", "2w", "30s"], errors=(ValueError,))


def _plan(text):
    timetable = Timetable(NOW, NOW + 1e9, parse_period(text), "Europe/Paris")
    assert timetable.time_of(timetable.slots - 1) < timetable.end <= timetable.time_of(timetable.slots)


def _of_users(folder):
    check = platforms()["web"].strategies["site"].check

    def seeds(name, pack=raw):
        def read(text):
            (folder / name).write_bytes(pack(text))
            return read_seeds(folder / name, name, Choice(), check, is_search=False)

        return read

    lists = [
        'sep=;\nTitle\nname;URL\n"a b";https://example.org/\nc;="example.com"\n',
        "# a\nURL\nexample.org\n1,5E+17\n",
    ]
    pieces = 'a.b\n|a,|a.b,|\t|"|a.|a |1,|\u201c|PK\x03\x04'
    yield Subject("seed lists as CSV", seeds("a.csv"), lists, pieces, (Error,))
    yield Subject("seed lists as text", seeds("a.txt"), lists, pieces, (Error,))
    sheet = ['<row r="1"><c r="A1" t="inlineStr"><is><t>example.org</t></is></c><c t="str"><f>1</f><v></v></c></row>']
    yield Subject("workbooks", seeds("a.xlsx", workbook), sheet, '</f></c>|<c><v>1</v></c>|<row/>|t="str"', (Error,))
    query = ['PREFIX a: <urn:a> # b\nSELECT ?c { ?c a:d """e""", \'\\u0041\' FILTER(?c<1&&?c>0) }']
    yield Subject("SPARQL", check_query, query, "<a|<#|\"\"\"|'''|PREFIX |#\n|a:|\\u0022|a-", (Error,))
    yield Subject("JSON bodies", lambda text: read_json(raw(text)), [_X_PAGE], _JSON_PIECES, (Error,))
    yield Subject(
        "Turtle specifications", _specification(False), [_TURTLE], '[ ac:a |(|"b" |"""|ac:a 1;', (Error,), 12_000
    )
    yield Subject("JSON-LD specifications", _specification(True), [_JSON_LD], _JSON_PIECES + '|"b",', (Error,), 12_000)
    yield Subject("Range", lambda text: _part(text, 100), ["bytes=1-20", "bytes=-5"], "1-2,")
    accept = ["text/*;q=0.5, text/csv; q=1, */*;q=.1"]
    yield Subject("Accept", lambda text: choose_type(text, ["text/csv"]), accept, ";q=|; ", (Error,))
    for name, platform in platforms().items():
        yield Subject(f"{name} targets", _target(platform), _TARGETS[name], "a.|a-|/a|a@|&v=|?a", size=LONGEST_TARGET)


def workbook(rows):
    main, office = "http://schemas.openxmlformats.org/spreadsheetml/2006/main", "application/vnd.openxmlformats"
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return zipped(
        {
            "[Content_Types].xml": '<Types><Override PartName="/xl/workbook.xml" '
            f'ContentType="{office}-officedocument.spreadsheetml.sheet.main+xml"/></Types>',
            "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{relations}"><sheets>'
            '<sheet name="a" sheetId="1" r:id="a"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="a" Type="{relations}/worksheet" '
            'Target="worksheets/a.xml"/></Relationships>',
            "xl/worksheets/a.xml": f'<worksheet xmlns="{main}"><sheetData>{rows}</sheetData></worksheet>',
        }
    )


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in members.items():
            archive.writestr(name, raw(text))
    return content.getvalue()


def _specification(is_json):
    def read(text):
        graph = ics.read_document(raw(text), "a", is_json=is_json)
        return [ics.crawl_fields(graph, crawl) for crawl in graph.subjects(ics.ICS.crawlId, unique=True)]

    return read


def _target(platform):
    """What a strategy accepts, it must be able to start with."""

    def check(text):
        if target := " ".join(text.split()).encode(errors="ignore").decode():
            for name, strategy in platform.strategies.items():
                try:
                    strategy.check(target)
                except ValueError:
                    continue
                page = start(platform, name, target, options={"countries": ["FR"]} if name == "ads" else {})
                assert all(request.key for request in page.follow)

    return check


def _of_replies(folder):
    yield Subject("markup", read_html, _HTML, _TAGS)
    text = ["See (https://example.org/a_(b)[c]), www.example.org."]
    yield Subject("links in text", written_links, text, "www.|http://|http://(|www.a(|[a")
    yield Subject("odd JSON", lambda text: repaired(raw(text)), [_X_PAGE], _JSON_PIECES)
    for name in LAYOUTS:
        echoes = '{"nextLink":"a?key=b","id":"1","c":"access_token%3Dd%2525","access":{},"photo":{"ispublic":0}}'
        yield Subject(f"{name} redaction", _redaction(platforms()[name]), [_X_PAGE, echoes], _JSON_PIECES + "|%25|\\")
    lines = [f"{_X_PAGE}\n{_X_PAGE}\n", json.dumps(_TWEET | {"author": _AUTHOR, "geo": {"id": "5"}} | _TWARC) + "\n"]
    yield Subject("twarc lines", _import(folder, "twitter", "twarc", raw), lines, _JSON_PIECES)
    read = _import(folder, "google_plus", "takeout", lambda text: zipped({"Posts/a.json": text}))
    yield Subject("Takeout posts", read, [json.dumps(_TAKEOUT)], _JSON_PIECES)
    read = _import(folder, "google_plus", "takeout", lambda text: text.encode("latin-1", errors="replace"))
    yield Subject("Takeout zips", read, [zipped({"Posts/a.json": json.dumps(_TAKEOUT)}).decode("latin-1")], "\xff|PK")
    redactor = Redactor(["a-key-that-opens-nothing"])
    pieces = "\r\n|A: b\r\n|" + _WARC
    yield Subject("WARCs", lambda text: scan_file(io.BytesIO(raw(text)), "a.warc", redactor), [_WARC], pieces)
    packed = [gzip.compress(raw(_WARC), mtime=0).decode("latin-1")]
    yield Subject(
        "packed WARCs",
        lambda text: scan_file(io.BytesIO(text.encode("latin-1", errors="replace")), "a.warc.gz", redactor),
        packed,
        "\x1f\x8b\x08|\xff",
    )


def _redaction(platform):
    def redact(text):
        platform.withhold(platform.scrub(raw(text)))
        pruned(platform.name, raw(text), lambda kind, name: name in ("1", "2"))

    return redact


def _import(folder, platform_name, strategy, pack):
    platform, numbers = platforms()[platform_name], count()

    def read(text):
        path = folder / f"{strategy}-{next(numbers)}"  # what was read of a path is remembered
        path.write_bytes(pack(text))
        requests = start(platform, strategy, str(path)).follow
        while requests:
            request = requests.pop()
            with suppress(Setback):
                requests += (
                    platform.strategies[strategy].parse(request, imported(platform.read_file(request))[1]).follow
                )
        path.unlink()

    return read


def subjects(folder):
    return [*_of_the_web(), *_of_dates(), *_of_users(folder), *_of_replies(folder)]
