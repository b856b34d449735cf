"""Collects the replies that are posted after their parent was fetched, in repeating crawls with `options.comments`."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from sqlalchemy import Connection

from apicrawler.crawls.final_pass import get_query_time
from apicrawler.crawls.forgotten import key_of
from apicrawler.dates import DAY
from apicrawler.model import Page, Post, Reference, Request
from apicrawler.platforms.base import Platform, Query
from apicrawler.platforms.pruning import POST
from apicrawler.platforms.replies import REPLY_GAP_PREFIX, request_replies
from apicrawler.store import reply_checks, spiders
from apicrawler.store.database import Record
from apicrawler.store.reply_checks import ReplyCheck

MAX_POST_AGE_DAYS = 7
# A check starts this long before the previous one, for replies that the platform indexed late.
_OVERLAP_SECONDS = 600


class _ParentPost(msgspec.Struct, omit_defaults=True):
    """The stored fields that `CommentStrategy.under` needs. It holds no text."""

    id: str
    iri: str
    url: str
    alias: str = ""
    local_id: str = ""
    thread: str = ""
    reply_to: str = ""
    reposts: str = ""


def collects_late_replies(platform: Platform, crawl: Record) -> bool:
    """Return whether later spiders of `crawl` need stored checks to request a post's replies again."""
    strategy_name = crawl.spec["strategy"]
    return bool(
        crawl.spec["options"].get("comments")
        and crawl.spec["period"] is not None
        and strategy_name != "comments"
        and not platform.strategies[strategy_name].observes
    )


def create_checks(platform_name: str, posts: Iterable[Post], request: Request, query_time: float) -> list[ReplyCheck]:
    """Return a check for each of the `posts` that is younger than MAX_POST_AGE_DAYS."""
    checks = []
    for post in posts:
        created_at = min(post.created.timestamp(), query_time) if post.created else query_time
        if (expires_at := created_at + MAX_POST_AGE_DAYS * DAY) > query_time:
            reposts = post.reposts.iri if post.reposts else ""
            parent = _ParentPost(
                post.id, post.iri, post.url, post.alias, post.local_id, post.thread, post.reply_to, reposts
            )
            key = key_of(platform_name, POST, post.id)
            checks.append(ReplyCheck(key, request.target, msgspec.json.encode(parent), query_time, expires_at))
    return checks


def plan_checks(db: Connection, platform: Platform, crawl: Record, spider: Record) -> Iterator[Page]:
    """Yield the requests and gaps of the checks that are due for `spider`, in batches."""
    query_time, options, context = get_query_time(spider), crawl.spec["options"], platform.context()
    for rows in reply_checks.read_due_batches(db, crawl.id, query_time, include_all=_is_last_run(crawl, spider)):
        page = Page()
        for row in rows:
            parent = msgspec.json.decode(row.post, type=_ParentPost)
            reposts = Reference(parent.reposts) if parent.reposts else None
            fields: dict[str, Any] = msgspec.structs.asdict(parent) | {"reposts": reposts}
            since = max(spider.since or 0, row.checked_at - _OVERLAP_SECONDS)
            query = Query([], options, query_time, since, spider.until, {}, context)
            request_replies(platform, page, Post(**fields), row.target, query, is_recheck=True)
        yield page


def complete_checks(db: Connection, crawl: Record, spider: Record) -> None:
    """Record the checks that `spider` finished. Call this before its unfinished requests are dropped."""
    spiders.delete_repeated_gaps(db, crawl.id, spider.id, REPLY_GAP_PREFIX)
    reply_checks.reschedule_checks(
        db, crawl.id, spider.id, get_query_time(spider), include_all=_is_last_run(crawl, spider)
    )


def _is_last_run(crawl: Record, spider: Record) -> bool:
    return crawl.end_at is not None and get_query_time(spider) >= crawl.end_at
