"""Spoils one value at a time in each recorded reply, and follows the page to the outputs and the database."""

import gzip
import io
import json
import math
import random
import traceback
from contextlib import ExitStack, closing, suppress
from email.utils import formatdate

import msgspec
import pyoxigraph
from warcio.archiveiterator import ArchiveIterator

from apicrawler.addresses import AddressRule
from apicrawler.crawls.intake import item_key, within_dates
from apicrawler.dates import DAY, listed
from apicrawler.errors import Retry, Setback, Wait
from apicrawler.fetch.exchanges import new_record_id
from apicrawler.model import Exchange, Page, Post, Request, Response
from apicrawler.outputs.base import Capture, Source
from apicrawler.outputs.item_rows import item_row
from apicrawler.outputs.outlinks import Outlinks
from apicrawler.outputs.triples import to_nquads
from apicrawler.outputs.warcs import to_records
from apicrawler.platforms.pruning import POST, pruned
from apicrawler.platforms.replies import follow_replies, read_page
from apicrawler.store import spiders, work
from apicrawler.store.sqlite import SqliteDatabase
from tests.store.rows import add_spider, open_at
from tests.support.servers import Postgres
from tests.support.strategies import NOW
from torture.recordings import ITEMS_KEPT, PRIVATE, SINCE, at, cases, with_a_private_post

MISSING = None
_TEXTS = (
    *("", " ", "0", "-1", "9" * 19, "9" * 5000, "x" * 20_000, "a\0b", "\ud83d", "\u0663\u00b2", '<a> "b"\n\t\\'),
    *("0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z", "1970-01-01T00:00:00Z"),
    *("http://[", "https://l.facebook.com/l.php?u=http://[", "../../..", "nan", "1e999"),
)
_DEEP = ("[" * 600 + "]" * 600, "[" * 1600 + "]" * 1600, '{"a":' * 1100 + "1" + "}" * 1100)
_OTHERS = ("null", "true", "[]", "{}", "[null]", "[[1]]", '{"id":{}}', "0", "-1", "0.5", "1e999", "1e300", "9" * 30)
ODD_VALUES = [MISSING, *map(json.dumps, _TEXTS), *_DEEP, *_OTHERS, "9" * 5000, "253402300799"]
#: If none of these changes the page, the value is not read, and a few others will do.
_PROBES = [MISSING, '"odd"', "[[1]]"]
_HOLE = "the odd value goes here"

_HEADERS = (
    *("date", "retry-after", "link", "location", "x-app-usage", "x-business-use-case-usage"),
    *(f"{prefix}-{name}" for prefix in ("x-rate-limit", "x-ratelimit", "ratelimit") for name in ("reset", "remaining")),
)
_ODD_HEADERS = (
    *(text for text in _TEXTS if text.isascii()),
    *("Fri, 31 Dec 9999 23:59:59 -2359", "Mon, 01 Jan 0100 00:00:00 +2359", formatdate(0), "<>; rel", '<;rel="next"'),
    *(
        f'{{"{figure}":{number}}}'
        for figure in ("call_count", "estimated_time_to_regain_access")
        for number in ("NaN", "-Infinity", "Infinity", "-5", "9" * 400)
    ),
)


def run(folder, seed, short):
    chance, faults, tried, stored, every = random.Random(seed), {}, 0, 0, list(cases())
    with ExitStack() as stack:
        databases = [stack.enter_context(closing(SqliteDatabase(folder / "replies.db")))]
        if not short:
            databases.append(stack.enter_context(closing(open_at(stack.enter_context(Postgres()).new_database()))))
        for case in every:
            trial = _Trial(case, faults)
            trial.spoil_values(chance, 12 if short else None)
            trial.spoil_headers(chance, 10 if short else None)
            for database in databases:
                trial.commit(database)
            tried, stored = tried + trial.tried, stored + len(trial.pages)
    assert not faults, "\n".join(f"{kind}\n    {example}" for kind, example in faults.items())
    names = " and ".join(["SQLite", "PostgreSQL"][: len(databases)])
    return (
        f"{tried:,} spoilt forms of {len(every)} replies cost no other item and no cursor; "
        f"the {stored:,} different outcomes were committed to {names}"
    )


def _paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from _paths(child, (*path, key))


def _spoilt(document, path, odd):
    parent, key = at(document, path[:-1]), path[-1]
    before = parent.copy()
    if odd is MISSING:
        del parent[key]
    else:
        parent[key] = _HOLE
    text = json.dumps(document)
    parent.clear()
    (parent.update if isinstance(parent, dict) else parent.extend)(before)
    return text.replace(f'"{_HOLE}"', odd or "").encode()


def _differ(one, other):
    return one != other if isinstance(one, Page) else repr(one) != repr(other)


def _brought(page):
    """Its items, and whatever it asks for."""
    asked = {
        (request.path, part)
        for request in page.follow
        for value in ("", *request.params.values(), *request.batch.values())
        for part in value.split(",")
    }
    return {item.iri for item in page.items} | asked


class _Trial:
    def __init__(self, case, faults):
        self._case, self._faults, self._strategy = case, faults, case.platform.strategies[case.strategy]
        self._source = Source("c", "c", "s", case.platform.name, case.platform.site, case.strategy, 1, NOW, NOW)
        self._sound = self._read(json.dumps(case.document).encode())
        self._written, self._without = set(), {}
        self.tried, self.pages = 0, {}
        assert isinstance(self._sound, Page) or case.items_at is None, f"{case}: {self._sound}"

    def spoil_values(self, chance, most):
        plain, private = self._case.document, with_a_private_post(self._case)
        paths = list(_paths(plain))
        chance.shuffle(paths)
        # Of the same place in several items, one; but both ends of the list, which paging looks at.
        by_shape = {(self._is_in_last(path), *(key for key in path if isinstance(key, str))): path for path in paths}
        for path in list(by_shape.values())[:most]:
            is_read = any(_differ(self._try(plain, path, odd), self._sound) for odd in _PROBES)
            can_hide = private and (self._item_of(path) or len(path) > 3)  # else it may be what shows the privacy
            for odd in chance.sample(ODD_VALUES, 1 if not is_read else 8 if most else 24):
                self._try(private if can_hide and chance.random() < 0.4 else plain, path, odd)

    def spoil_headers(self, chance, most):
        pairs = [(name, odd) for name in _HEADERS for odd in _ODD_HEADERS]
        body = json.dumps(self._case.document).encode()
        for name, odd in chance.sample(pairs, most or (len(pairs) if self._case.status != 200 else 30)):
            spent = {header: "0" for header in _HEADERS if header.endswith("remaining")}
            self.tried += 1
            try:
                self._read(body, spent | {name: odd})
            except Exception as error:
                self._note(error, f"{name}: {odd:.60}")

    def commit(self, database):
        with database.write() as db:
            claim = add_spider(db, name=f"{self._case} {id(self)} {new_record_id()}")
            for page in self.pages.values():
                work.add_requests(db, claim.spider_id, map(work.Task.of, filter(None, [page.next, *page.follow])))
                work.add_seen(db, claim.crawl_id, 0, map(item_key, page.items))
                spiders.add_gaps(db, claim.spider_id, page.gaps)
                spiders.learn(db, claim.crawl_id, page.learned)
                spiders.stage_marks(db, claim.spider_id, self._case.request.target, page.marks)
                spiders.add_counts(db, claim.crawl_id, claim.spider_id, {"counted": sum(page.billed.values())})
            work.due_requests(db, claim, NOW, len(self.pages))
            spiders.recall(db, claim.crawl_id)

    def _item_of(self, path):
        """The place of the item in which the path ends, if it does."""
        start = self._case.items_at
        return path[: len(start) + 1] if start is not None and path[: len(start)] == start != path else None

    def _is_in_last(self, path):
        return bool(item := self._item_of(path)) and item[-1] == len(at(self._case.document, item[:-1])) - 1

    def _try(self, document, path, odd):
        self.tried += 1
        try:
            body = _spoilt(document, path, odd)
            page = self._read(body)
            if self.tried % 5 == 0:  # it takes as long as all the rest
                self._check_takedown(body)
            if item := self._item_of(path):
                self._check_the_others(page, item, is_removed=odd is MISSING and path == item)
            if isinstance(page, Page) and (page != self._sound or not self._written):
                self._check_sequel(page)
                self._check_outputs(page, body)
        except Exception as error:
            return self._note(error, f"{'.'.join(map(str, path))} = {odd!s:.40}")
        return page

    def _note(self, error, change):
        place = traceback.extract_tb(error.__traceback__)[-1]
        kind = error if isinstance(error, AssertionError) else f"{type(error).__name__} in {place.name}"
        said = f"{self._case.name}, {change}" + ("" if kind is error else f": {error!s:.100}")
        self._faults.setdefault(f"{self._case.platform.name} {self._case.strategy}: {kind!s:.100}", said)

    def _read(self, body, headers=None):
        """A page or a Setback, by the steps of a slice."""
        case, platform = self._case, self._case.platform
        response = Response(case.status, platform.scrub(body), headers or {}, NOW)
        if not self._strategy.reads_files and (public := platform.withhold(response.body)) is not None:
            response.body, response.unfiltered = public, response.body
        assert PRIVATE.encode() not in response.body, "a private post was kept"
        if allowance := platform.allowance(response):
            assert 0 <= allowance.seconds <= 2 * DAY + 1, "an absurd pause"
        try:
            page = read_page(platform, case.strategy, case.request, response)
        except Setback as setback:
            assert not isinstance(setback, Wait | Retry) or 0 <= setback.seconds <= 2 * DAY + 1, "an absurd pause"
            assert len(str(setback)) < 2000, "an endless message"
            return setback
        if case.strategy != "comments" and "comments" in platform.strategies and not self._strategy.reads_files:
            posts = [item for item in within_dates(page.items, SINCE, None) if isinstance(item, Post)]
            under = Page()
            follow_replies(platform, under, posts, case.request, case.query({}))
            page.gaps += [gap for gap in under.gaps if gap.reason == "malformed_item"]
            [request.key for request in under.follow]
        return page

    def _check_takedown(self, body):
        posts = [item for item in getattr(self._sound, "items", ()) if isinstance(item, Post)]
        gone = {post.id for post in posts[:1]}
        pruned(self._case.platform.name, body, lambda kind, name: kind == POST and name in gone)

    def _check_the_others(self, page, item, is_removed):
        if item not in self._without:
            self._without[item] = self._read(_spoilt(self._case.document, item, MISSING))
        others, sound = self._without[item], self._sound
        assert isinstance(page, Page), "one item cost the page"
        assert _brought(others) & _brought(sound) <= _brought(page), "one item cost another"
        if len(page.items) + len(page.follow) < len(sound.items) + len(sound.follow) and not is_removed:
            assert page.gaps or len(page.items) > len(others.items), "an item was lost without a gap"
        if sound.next and others.next:
            assert page.next, "one item cost the cursor"
            assert page.next.params in (sound.next.params, others.next.params) or self._is_near(
                page.next, sound.next
            ), "one item bent the cursor"

    def _is_near(self, request, sound):
        """Where an item's id is the cursor, no check can tell a wrong one that looks like its neighbours."""
        ours, theirs = request.params.get("max_id", ""), sound.params.get("max_id", "")
        return ours.isdecimal() and len(ours) == len(theirs)

    def _check_sequel(self, page):
        platform = self._case.platform
        for request in filter(None, [page.next, *page.follow]):
            assert msgspec.json.decode(msgspec.json.encode(request), type=Request).key == request.key
            platform.limit(request), platform.price(request), platform.narrow(request, ITEMS_KEPT)
            with suppress(Setback):
                platform.sign(request)
        for gap in page.gaps:
            listed(gap.since), listed(gap.until)
        state = page.next.state if page.next else {}
        for mark in (*page.marks.values(), state.get("newest"), state.get("window", {}).get("newest")):
            # The next spider would skip all that is posted until then.
            assert not isinstance(mark, int | float) or (math.isfinite(mark) and mark <= NOW), "a mark in the future"
        if page.marks or page.learned:
            self._strategy.start(self._case.query(json.loads(json.dumps(page.learned | page.marks))))
        keys = [item_key(item) for item in page.items]
        self.pages.setdefault(repr((page.next, page.follow, page.gaps, page.learned, page.marks, keys)), page)

    def _check_outputs(self, page, body):
        if not (items := [item for item in page.items if repr(item) not in self._written]):
            return
        self._written.update(map(repr, items))
        url, head = "https://example.org/", [("Content-Length", str(len(body)))]
        exchange = Exchange(new_record_id(), url, NOW, "GET / HTTP/1.1", [], "HTTP/1.1 200 OK", head, body)
        capture = Capture(self._source, self._case.request, exchange, items, exchange.record_id)
        captures = msgspec.msgpack.decode(msgspec.msgpack.encode([capture]), type=list[Capture])  # as to a worker
        triples = to_nquads(captures)
        quads = list(pyoxigraph.parse(gzip.decompress(triples.content), pyoxigraph.RdfFormat.N_QUADS))
        assert len(quads) == triples.count, "the triples are miscounted"
        (links,) = Outlinks(AddressRule([])).encode(captures)
        lines = gzip.decompress(links.content).decode().splitlines()
        assert [line.count("\t") for line in lines] == [1] * links.count, "a broken line of outlinks"
        records = ArchiveIterator(io.BytesIO(to_records(captures)[0].content))
        assert body in [record.content_stream().read() for record in records], "the WARC does not hold the reply"
        msgspec.json.encode([item_row(self._case.platform.name, item) for item in items])
