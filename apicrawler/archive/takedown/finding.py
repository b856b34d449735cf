"""Finds what URLs name in the archive, by reading its WARCs, and gives the keys by which that is forgotten."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from apicrawler.archive.selection import files_of
from apicrawler.archive.takedown.derived import DerivedFiles
from apicrawler.crawls.context import Context
from apicrawler.crawls.forgotten import Forgotten, items_in, key_of, page_key
from apicrawler.crawls.replay import Warc, exchanges
from apicrawler.model import WEB, Account, Item, Post, Reference, Request, Response, WebPage
from apicrawler.outputs.files import FileDamaged
from apicrawler.platforms.bluesky import targets as bluesky
from apicrawler.platforms.pruning import ACCOUNT, PAGE, POST
from apicrawler.platforms.twitter import targets as twitter
from apicrawler.store import outbox
from apicrawler.store.database import Record
from apicrawler.urls import clean_url

_SCHEME = re.compile(r"https?://(?:www\.)?")
_SAME_ADDRESS: list[tuple[re.Pattern[str], Callable[[str], str]]] = [
    (re.compile(r"(?:mobile\.)?(?:twitter|x)\.com/([^?#]*)"), lambda path: f"x.com/{path.lower()}"),
    (re.compile(r"x\.com/(?:\w+|i/web)/status(?:es)?/(\d+)"), "x.com/i/status/{}".format),
    (re.compile(r"flickr\.com/photos/[^/]+/(\d+)$"), "flickr.com/photo.gne?id={}".format),
    (re.compile(r"flickr\.com/photos/([^/]+)$"), "flickr.com/people/{}".format),
    (re.compile(r"youtu\.be/([\w-]+)"), "youtube.com/watch?v={}".format),
    (re.compile(r"youtube\.com/@([^/?#]+)$"), lambda handle: f"youtube.com/@{handle.lower()}"),
]
_QUOTED_NUMBER = re.compile(rb'"(\d+)(?=")')
_PROFILES = {
    "bluesky": "https://bsky.app/profile/",
    "youtube": "https://www.youtube.com/@",
    "facebook": "https://www.facebook.com/",
}


@dataclass
class Target:
    url: str
    #: The platform, kind and id of each thing that it names.
    named: set[tuple[str, str, str]] = field(default_factory=set)
    keys: set[int] = field(default_factory=set)
    redirect: str = ""

    @property
    def own_key(self) -> int:
        return key_of("", "asked", _plain(self.url))

    def problem(self, forgotten: Forgotten) -> str | None:
        if len({name for name in self.named if name[1] == ACCOUNT}) > 1:
            return "several accounts have had this name; give the address with the account's id"
        if self.named or self.own_key in forgotten.keys or forgotten.has_page(self.url):
            return None
        if self.redirect:
            return f"it only redirects to {self.redirect:.300}; give that address"
        return "nothing in the archive has this address"


def _plain(url: str) -> str:
    url = (url[found.end() :] if (found := _SCHEME.match(url)) else url).removesuffix("/")
    for pattern, plain in _SAME_ADDRESS:
        if found := pattern.match(url):
            url = plain(found[1])
    return url


def _replies(
    context: Context, report: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[Record, Request, Response, list[Item]]]:
    """For a spider with an unreadable WARC, call `report` and also yield an empty response per item in its triples."""
    with context.database.read() as db:
        warcs = [(c, file) for c in outbox.kept_crawls(db) for file in files_of(db, context.home, c, "warc")]
    damaged_spiders: dict[int, Record] = {}
    for crawl, file in warcs:
        try:
            for request, reply in exchanges(Warc(file.path, file.length), with_bodies=crawl.platform != WEB):
                items: list[Item] = []
                if request.depth is None and request.step != "robots":
                    platform = context.platforms[crawl.platform]
                    items = items_in(platform, crawl.spec["strategy"], request, reply.response)
                    with suppress(Exception):  # as in `items_in`: an error response, or one that was pruned earlier
                        items += platform.parse_context_items(request, reply.response)
                yield crawl, request, reply.response, items
        except OSError as error:
            report(str(error))
            damaged_spiders[file.row.spider_id] = crawl
    for spider_id, crawl in damaged_spiders.items():
        try:
            for item in DerivedFiles(context, crawl, spider_id).read_items():
                request = Request(item.url, depth=0 if isinstance(item, WebPage) else None)
                yield crawl, request, Response(200, b""), [item]
        except FileDamaged as error:
            report(str(error))


def _own_urls(post: Post | Reference) -> set[str]:
    """A repost may have its original's address."""
    if isinstance(post, Reference):
        return {post.iri, post.url} - {""}
    shared = _own_urls(post.reposts) if post.reposts else set()
    return {post.iri, post.url, post.alias} - {""} - shared


def _id_of(platform: str, post: Post | Reference) -> str:
    if isinstance(post, Post):
        return post.id
    if platform == "bluesky":
        return bluesky.post_uri(*bluesky.post(post.iri))
    return post.iri.rpartition("/")[2] if platform in ("twitter", "facebook") else post.iri


def _post_keys(platform: str, post: Post | Reference) -> set[int]:
    urls = _own_urls(post)
    return {key_of(platform, POST, name) for name in (_id_of(platform, post), *urls)} | set(map(page_key, urls))


def _account_keys(platform: str, account: Account) -> set[int]:
    """Not by a handle, which may pass to someone else."""
    return {key_of(platform, ACCOUNT, account.id), key_of(platform, ACCOUNT, account.iri), page_key(account.iri)}


def _addresses(platform: str, item: Post | Reference | Account) -> set[str]:
    if isinstance(item, Account):
        by_handle = [_PROFILES[platform] + item.handle] if item.handle and platform in _PROFILES else []
        return {item.iri, item.url, *by_handle}
    if platform == "bluesky" and isinstance(item, Post) and item.author and not item.reposts:
        return {*_own_urls(item), item.iri.replace(item.author.id, item.author.handle)}
    return _own_urls(item)


def _parts(items: list[Item]) -> Iterator[Post | Reference | Account]:
    for item in items:
        if isinstance(item, Post):
            yield from filter(None, (item, item.author, item.quotes, item.reposts))
        elif isinstance(item, Account):
            yield item


def find_targets(context: Context, urls: list[str], report: Callable[[str], None]) -> list[Target]:
    """Call `report` with the error of each file that cannot be searched."""
    targets = [Target(url) for url in dict.fromkeys(urls)]
    by_address, by_page, on_x = defaultdict(list), defaultdict(list), defaultdict(list)
    for target in targets:
        by_address[_plain(target.url)].append(target)
        by_page[page_key(clean_url(target.url) or target.url)].append(target)
        with suppress(ValueError):
            on_x[twitter.post_id(target.url)].append(target)
    for crawl, request, response, items in _replies(context, report):
        platform = crawl.platform
        for target in by_page.get(page_key(request.path), ()) if request.depth is not None else ():
            if response.status != 304 and 300 <= response.status < 400:
                target.redirect = response.headers.get("location", "")
            elif not urlsplit(target.url).fragment:  # which may name one comment on the page
                target.named.add((WEB, PAGE, request.path))
                target.keys.add(page_key(request.path))
        if platform == "twitter" and on_x:  # a parent may be included without being an item
            for post_id in map(bytes.decode, _QUOTED_NUMBER.findall(response.body)):
                for target in on_x.pop(post_id, ()):
                    target.named.add((platform, POST, post_id))
                    target.keys.add(key_of(platform, POST, post_id))
        for part in _parts(items):
            for target in (t for url in _addresses(platform, part) for t in by_address.get(_plain(url), ())):
                if isinstance(part, Account):
                    target.named.add((platform, ACCOUNT, part.id))
                    target.keys |= _account_keys(platform, part)
                else:
                    target.named.add((platform, POST, _id_of(platform, part)))
                    target.keys |= _post_keys(platform, part)
    return targets


def is_forgotten(forgotten: Forgotten, platform: str, item: Item | Reference | None) -> bool:
    """A repost goes with its original, since it has nothing else to say."""
    if isinstance(item, Account):
        return forgotten.has(platform, ACCOUNT, item.id)
    if isinstance(item, Reference):
        return forgotten.has(platform, POST, _id_of(platform, item)) or forgotten.has(
            platform, ACCOUNT, item.author_iri
        )
    return isinstance(item, Post) and (
        forgotten.has(platform, POST, item.id)
        or is_forgotten(forgotten, platform, item.author)
        or is_forgotten(forgotten, platform, item.reposts)
    )


def further_keys(context: Context, forgotten: Forgotten) -> set[int]:
    """Those of an account's posts, of reposts, and of the media files that nothing else shows."""
    keys: set[int] = set()
    media: set[str] = set()
    for crawl, _, _, items in _replies(context):
        for part in _parts(items):
            if is_forgotten(forgotten, crawl.platform, part):
                if not isinstance(part, Account):
                    keys |= _post_keys(crawl.platform, part)
                if isinstance(part, Account) or (isinstance(part, Post) and not part.reposts):
                    media.update(part.media)
    for crawl, _, _, items in _replies(context) if media else ():
        for part in _parts(items):
            if not isinstance(part, Reference) and not is_forgotten(forgotten, crawl.platform, part):
                media.difference_update(part.media)
    return keys | set(map(page_key, media))
