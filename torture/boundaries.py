"""Each stated limit, with a way to ask the daemon or the command for exactly so much."""

import gzip
import io
import json
import socket
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from urllib.parse import urlsplit

from apicrawler.demo.simulator import Answer, json_answer
from tests.support.archive import Archive
from tests.support.daemons import TOKEN, Api
from tests.support.sites import LOOPBACK, Site, html, redirect
from torture.subjects import workbook, zipped

KIB, MIB = 2**10, 2**20
#: Limits that are settings, and whose defaults would take gigabytes or minutes.
SETTINGS = {
    "uploads": {"max_code_mb": 1, "max_data_mb": 80},
    "web": {"max_file_mb": 60, **LOOPBACK},
    "triple_store": {"query_seconds": 5, "max_result_mb": 0.5},
    "apps": {"document_seconds": 3},
}
_CRAWL = {"platform": "mastodon", "strategy": "hashtag", "parameters": ["a"]}
_QUERY, _AS_CSV = {"Content-Type": "application/sparql-query"}, {"Accept": "text/csv"}
_APP = "class App:\n    version = '80App_1.2'\n    def process_document(self, document):\n        {}\n"


@dataclass
class Limit:
    #: As in docs/limits.md.
    name: str
    most: int
    #: Gives what was said against so much, or nothing.
    attempt: Callable[[int], str]
    #: What the refusal must say.
    named: str
    #: The daemon's processor time for the refusal.
    seconds: float = 2
    is_slow: bool = False

    def __str__(self):
        return self.name


def _refusal(reply):
    return "" if reply.ok else f"{reply.status_code} {reply.text:.2000}"


def _gaps(crawl):
    return " ".join(gap["message"] for spider in crawl["spiders"] for gap in spider["gaps"])


class Asker:
    def __init__(self, api, site, commands):
        self.api, self.site, self.commands, self._numbers = api, site, commands, count()

    def send(self, method, path, body=b"", **options):
        return _refusal(self.api.session.request(method, self.api.url + path, data=body, timeout=600, **options))

    def plan(self, **fields):
        return self.send("POST", "/crawls?dry_run=true", json.dumps(_CRAWL | fields))

    def plan_site(self, **options):
        return self.plan(platform="web", strategy="site", parameters=[self.site.origin], options=options)

    def head_of(self, size):
        address = urlsplit(self.api.url)
        head = f"GET /health HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {TOKEN}\r\nA: "
        with socket.create_connection((address.hostname, address.port), 30) as line, line.makefile("rb") as reply:
            line.sendall(head.ljust(size - 4, "a").encode() + b"\r\n\r\n")
            status = reply.readline()
            length = next(int(header[15:]) for header in reply if header.lower().startswith(b"content-length:"))
            next(header for header in reply if header == b"\r\n")
            return "" if b" 200 " in status else reply.read(length).decode()

    def query(self, text):
        return self.send("POST", "/sparql", text, headers=_QUERY)

    def queries_at_once(self, number):
        """Each runs until it is cut off."""
        values = " ".join(f"VALUES ?{name} {{ {' '.join(map(str, range(300)))} }}" for name in "abcde")
        with ThreadPoolExecutor(number) as threads:
            said = threads.map(self.query, [f"SELECT (COUNT(*) AS ?n) {{ {values} }}"] * number)
            return " ".join(each for each in said if "query_timeout" not in each)

    def seed_list(self, content, name="seeds.txt", **fields):
        crawl = {"platform": "twitter", "strategy": "posts", "parameters": None, "seed_list": name}
        return self.send("PUT", f"/uploads/seedlists/{name}", content) or self.plan(**crawl | fields)

    def takeout(self, *sizes):
        post = json.dumps({"url": "https://plus.google.com/1/posts/a", "postAcl": {"isPublic": True}})
        members = {f"{number}.json": post.ljust(size) for number, size in enumerate(sizes)}
        assert not self.send("PUT", "/uploads/data/takeout.zip", zipped(members))
        return _gaps(self._finished("google_plus", "takeout", "takeout.zip"))

    def twarc(self, size):
        lines = ('{"id": "1", "text": "a"}'.ljust(size), '{"id": "2", "text": "b"}', "")
        assert not self.send("PUT", "/uploads/data/lines", gzip.compress("\n".join(lines).encode(), 1))
        return _gaps(self._finished("twitter", "twarc", "lines"))

    def replies(self, answer, **fields):
        """`answer` is given the number of the page of a listing."""
        tag, pages = f"t{next(self._numbers)}", count()
        self.site.otherwise = lambda call: answer(next(pages)) if call.path.endswith(tag) else json_answer({})
        return _gaps(self._finished("mastodon", "hashtag", tag, **fields))

    def empty_pages(self, number):
        def answer(page):
            link = {"Link": f'<{self.site.origin}/?max_id={10**6 - page}>; rel="next"'}
            return json_answer([], headers=link if page < number else {})

        return self.replies(answer)

    def crawl_site(self, pages, must_fetch="", **options):
        """`pages` is given the path of a folder of their own. The first is the seed."""
        self.site.pages = pages(f"/s{next(self._numbers)}/")
        self.site.otherwise = Answer(b"a", headers={"Content-Type": "image/png"})
        self.site.calls.clear()
        options = {"interval": 0, "connections_per_host": 8} | options
        self.crawl = self._finished("web", "site", self.site.origin + next(iter(self.site.pages)), options=options)
        is_whole = any(path.endswith(must_fetch) for path in self.site.fetched)
        return _gaps(self.crawl) or ("" if is_whole else f"{must_fetch} was not fetched")

    def link_of(self, length):
        def pages(folder):
            return {folder: html(f"{self.site.origin}{folder}".ljust(length - 3, "a") + "end")}

        return self.crawl_site(pages, "end")

    def outlink_of(self, length):
        link = f"{self.site.origin}/".ljust(length, "a")
        said = self.crawl_site(lambda folder: {folder: html(link)}, max_depth=0)
        return said or ("" if link in dict(Archive(self.crawl).outlinks) else "left out")

    def segments(self, number):
        return self.crawl_site(lambda at: {at: html("".join(f"p{n}/" for n in range(number - 2)) + "end")}, "end")

    def redirects(self, number):
        def pages(at):
            return {f"{at}{n}": redirect(f"{at}{n + 1}" if n + 1 < number else f"{at}end") for n in range(number)}

        return self.crawl_site(pages, "end")

    def requisites(self, number):
        images = "".join(f'<img src="{n}.png">' for n in range(1, number + 1))
        return self.crawl_site(lambda at: {at: html(head=images)}, f"/{number}.png")

    def nested_requisites(self, depth):
        def pages(at):
            css = {"Content-Type": "text/css"}
            sheets = {f"{at}{n}.css": Answer(f'@import "{n + 1}.css";'.encode(), headers=css) for n in range(1, depth)}
            return {at: html(head='<link rel="stylesheet" href="1.css">')} | sheets

        return self.crawl_site(pages, f"/{depth}.css")

    def sitemap(self, size):
        packed = gzip.compress(b"<urlset>" + b"<loc>end</loc></urlset>".rjust(size - 8), 1)
        return self.crawl_site(lambda at: {f"{at}sitemap.xml.gz": Answer(packed)}, "end")

    def robots(self, size):
        """Its last rule forbids the seed. The site is new, since a robots.txt is remembered."""
        with Site() as site:
            site.pages = {"/robots.txt": Answer(b"User-agent: *\n" + b"\nDisallow: /".rjust(size - 14)), "/": html()}
            self._finished("web", "site", site.origin, options={"interval": 0})
            return "the rule was ignored" if site.fetched else ""

    def sandbox(self, number):
        account = {"id": "1", "acct": "a"}
        posts = [{"id": str(n), "uri": f"https://example.org/{n}", "account": account} for n in range(number)]
        said = self.replies(lambda page: json_answer([] if page else posts), environment="sandbox")
        return said if "within this page" in said else ""  # at the bound it ends too, but with the whole page

    def file_of(self, size):
        return self.crawl_site(lambda at: {at: Answer(bytes(size), headers={"Content-Type": "image/png"})})

    def app(self, line="pass", more=()):
        path = self.commands.home / "app.zip"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("app.py", _APP.format(line).ljust(1000))
            for number, size in enumerate(more):
                archive.writestr(str(number), bytes(size))
        done = self.commands.run("code", "test", path, self.commands.home / "config" / "apicrawler.toml")
        return "" if "status: GOOD" in done.stdout else done.stdout[:1000] + done.stderr[-1000:]

    def _finished(self, *crawl, **fields):
        return self.api.wait(self.api.create(*crawl, **fields), seconds=300)


def _of_requests(ask):
    def body(size):
        return ask.send("POST", "/crawls?dry_run=true", json.dumps(_CRAWL).ljust(size))

    def nesting(depth):
        said = ask.plan(package=json.loads("[" * (depth - 1) + "1" + "]" * (depth - 1)))
        return said if "too_deep" in said else ""  # no field takes so deep a value

    def keys(number):
        said = ask.plan(options=dict.fromkeys(map(str, range(number))))
        return "" if "unknown key" in said else said

    def crawls(number):
        return ask.send("POST", "/crawls?dry_run=true", json.dumps([_CRAWL] * number))

    def takedown(number):
        urls = [f"https://x.com/a/status/{n + 1}" for n in range(number)]
        said = ask.send("POST", "/forget", json.dumps({"urls": urls}))
        return "" if "not_archived" in said else said  # they were all looked for

    def result(size):
        """In CSV, five bytes come with the value."""
        return ask.send("POST", "/sparql", f'SELECT ("{"a" * (size - 5)}" AS ?a) {{}}', headers=_QUERY | _AS_CSV)

    def sessions(number):
        browsers = [Api(ask.api.url) for _ in range(number)]
        for browser in browsers:
            browser.session.headers.update({"Authorization": None, "Connection": "close"})
            signed_in = browser.call("POST", "/dashboard/session", {"token": TOKEN})
            browser.session.headers["X-CSRF-Token"] = signed_in.json()["csrf"]
        return _refusal(browsers[0].call("GET", "/crawls?limit=1"))

    def listing(limit):
        crawl_id = ask.api.create("mastodon", "hashtag", "a", start_date="8000-01-01")
        return ask.send("GET", f"/crawl/{crawl_id}/gaps?limit={limit}")

    yield Limit("A request's body", 4 * MIB, body, "4,194,304 bytes")
    yield Limit("A request's line and headers", 64 * KIB, ask.head_of, "64 KiB")
    yield Limit("Nesting in a request's JSON", 32, nesting, "32 levels")
    yield Limit("Crawls in one request", 10_000, crawls, "10,000")
    yield Limit("Keys in a crawl or its `options`", 100, keys, "100 keys")
    yield Limit("`limit` in a listing", 10_000, listing, "10,000")
    yield Limit("URLs in one takedown", 10_000, takedown, "10000", is_slow=True)
    yield Limit("Dashboard sessions of a token", 100, sessions, "401")
    yield Limit("A query's result", 500_000, result, "max_result_mb")
    yield Limit("A SPARQL query", MIB, lambda size: ask.query("ASK {}".ljust(size)), "1,048,576")
    yield Limit("SPARQL queries at once", 8, ask.queries_at_once, "8", is_slow=True)


def _of_crawls(ask):
    def analysis(method, items):
        return ask.plan(analysis={"method": method, "items": items})

    yield Limit("`id`, `campaign_id`", 200, lambda size: ask.plan(id="a" * size, campaign_id="b" * size), "200")
    yield Limit("A search term or target", 8192, lambda size: ask.plan(parameters=["a" * size]), "8192")
    yield Limit("`period`", 3660, lambda days: ask.plan(period=f"{days}d"), "10 years")
    yield Limit("`period`", -1000, lambda less: ask.plan(period=f"{-less / 1000}s"), "1 second")
    yield Limit("The year of a date", 9000, lambda year: ask.plan(start_date=f"{year}-12-31"), "9000")
    yield Limit("The year of a date", -1900, lambda year: ask.plan(options={"since": f"{-year}-01-01"}), "1900")
    yield Limit("Items in a sandbox crawl", 100, ask.sandbox, "The trial ended within")
    yield Limit("`max_urls`", 10**7, lambda number: ask.plan_site(max_urls=number), "10000000")
    yield Limit("`connections_per_host`", 64, lambda number: ask.plan_site(connections_per_host=number), "64")
    yield Limit("Keywords", 100_000, lambda n: analysis("keywords", [f"k{i}" for i in range(n)]), "100,000")
    yield Limit("Expressions", 1000, lambda n: analysis("regex", [f"k{i}+" for i in range(n)]), "1,000")
    yield Limit("A keyword or expression", 4096, lambda size: analysis("keywords", ["k" * size]), "4096")


def _of_files(ask):
    def seeds(number):
        return ask.seed_list("".join(f"{n + 1}\n" for n in range(number)))

    def line(size):
        return ask.seed_list("1".ljust(size) + "\n2\n")

    def columns(number):
        return ask.seed_list("1" + ",a" * (number - 1) + "\n", "seeds.csv", seed_column=1)

    def unpacked(size):
        content = io.BytesIO(workbook("<row><c><v>1</v></c></row>"))
        with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("picture", bytes(size - sum(member.file_size for member in archive.infolist())))
        return ask.seed_list(content.getvalue(), "seeds.xlsx")

    def sleep(steps):
        return ask.app(f"import time; time.sleep({3 * steps - 2})")

    def with_memory(megabytes):
        return ask.send("PUT", f"/uploads/code/a?memory_mb={megabytes}", "a")

    yield Limit("An upload", 10**6, lambda size: ask.send("PUT", "/uploads/code/a", bytes(size)), "max_code_mb")
    yield Limit("An upload's name", 200, lambda size: ask.send("PUT", "/uploads/data/" + "a" * size, "a"), "200")
    yield Limit("Targets in a seed list", 5_000_000, seeds, "5,000,000", 120, is_slow=True)
    yield Limit("A line of a seed list", MIB, line, "1,048,576")
    yield Limit("Columns in a seed list", 16_384, columns, "16,384")
    yield Limit("A workbook, unpacked", 512 * MIB, unpacked, "512 MiB", is_slow=True)
    yield Limit("An app's time", 1, sleep, "TIMEOUT", is_slow=True)
    yield Limit("A line of a twarc2 file", 64 * MIB, ask.twarc, "64 MiB", 5, is_slow=True)
    yield Limit("A JSON file in a Takeout zip", 16 * MIB, lambda size: ask.takeout(0, size), "16 MB")
    yield Limit(
        "A Takeout zip's JSON, unpacked",
        64 * MIB,
        lambda size: ask.takeout(*[8 * MIB] * 7, size - 56 * MIB),
        "100 times",
        is_slow=True,
    )
    yield Limit("An app's memory", 2048, with_memory, "2048")
    yield Limit("An app's zip", 5000, lambda files: ask.app(more=[0] * (files - 1)), "5,000 files", is_slow=True)
    yield Limit("An app's zip", 200 * 10**6, lambda size: ask.app(more=[size - 1000]), "200 MB", is_slow=True)
    yield Limit("An app's result", 1024, lambda size: ask.app(f"return b'a' * {size}"), "TRUNCATED", is_slow=True)


def _of_strangers(ask):
    def reply(size):
        packed = gzip.compress(b"[]".ljust(size), 1)
        return ask.replies(lambda _: Answer(packed, headers={"Content-Encoding": "gzip"}))

    yield Limit("A platform's reply, unpacked", 32 * 10**6, reply, "max_body_mb", 5)
    yield Limit("Empty pages in a row", 500, ask.empty_pages, "500 empty pages", 20, is_slow=True)
    yield Limit("A file on a website", 60 * 10**6, ask.file_of, "max_file_mb", 10, is_slow=True)
    yield Limit("A sitemap, unpacked", 50 * MIB, ask.sitemap, "50 MiB", 10, is_slow=True)
    yield Limit("robots.txt", 512 * KIB, ask.robots, "ignored")
    yield Limit("A URL that is followed", 2048, ask.link_of, "2,048")
    yield Limit("A URL among the outlinks", 8192, ask.outlink_of, "left out")
    yield Limit("Segments in a path that is followed", 40, ask.segments, "40")
    yield Limit("Redirects in a row", 20, ask.redirects, "more than 20")
    yield Limit("Requisites of a page", 2000, ask.requisites, "2,000", 30, is_slow=True)
    yield Limit("Nesting of requisites", 5, ask.nested_requisites, "5 deep")


def every_limit(ask):
    return [*_of_requests(ask), *_of_crawls(ask), *_of_files(ask), *_of_strangers(ask)]
