"""`options.comments`: any strategy's posts lead on to their replies, which the platform's `comments` strategy reads."""

from msgspec.structs import replace

from apicrawler.model import Gap, Page, Post, Request, Response
from apicrawler.platforms.base import THEIR_TIME, CommentStrategy, Platform, Query
from apicrawler.platforms.headers import server_time
from apicrawler.platforms.reading import each

_WRONG_BY = 60
REPLY_GAP_PREFIX = "Replies to "


def read_page(platform: Platform, strategy: str, request: Request, response: Response) -> Page:
    """What any reply in a crawl with this strategy says. Like `Strategy.parse`, it is pure."""
    if not request.under:
        page = platform.strategies[strategy].parse(request, response)
        if window := request.state.get("window"):
            # A window ends in our future only on the word of an earlier reply, which may have had a wrong date.
            their_time = server_time(response)
            if max(their_time, window["until"]) > response.time + _WRONG_BY:
                page.learned = {**page.learned, THEIR_TIME: their_time}
        return page
    return _under(
        platform.strategies["comments"].parse(request, response), request.under, request.target, request.is_recheck
    )


def follow_replies(platform: Platform, page: Page, posts: list[Post], request: Request, query: Query) -> None:
    """Asks for the replies to the posts that a request brought. In a batch, each post has a target of its own."""
    by_id = {sent: target for target, sent in request.batch.items()}
    for post in posts:
        if post.counts.get("comments") != 0:
            request_replies(platform, page, post, request.target or by_id.get(post.id, ""), query)


def request_replies(
    platform: Platform, page: Page, post: Post, target: str, query: Query, *, is_recheck: bool = False
) -> None:
    """Add the first requests for the replies to `post`, and their gaps, to `page`."""
    comments = platform.strategies["comments"]
    assert isinstance(comments, CommentStrategy)
    for first_page in each([post], Post, lambda parent: comments.under(parent, query), page.gaps, target):
        reply_page = _under(first_page, post.url, target, is_recheck)
        page.follow += reply_page.follow
        page.gaps += reply_page.gaps


def about_replies(message: str, post_url: str) -> str:
    return f"{REPLY_GAP_PREFIX}{post_url}: {message}" if post_url else message


def _under(page: Page, post_url: str, target: str, is_recheck: bool) -> Page:
    """Files the work under the crawl's own target, whose mark then waits for it."""

    def filed(gap: Gap) -> Gap:
        return replace(gap, message=about_replies(gap.message, post_url), target=target)

    return Page(
        items=page.items,
        next=page.next and page.next.but(under=post_url, target=target, is_recheck=is_recheck),
        follow=[request.but(under=post_url, target=target, is_recheck=is_recheck) for request in page.follow],
        gaps=list(map(filed, page.gaps)),
        billed=page.billed,
        included=page.included,
    )
