"""What X charges for the objects in a response, and the upper bound of that for a request and for a crawl."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from apicrawler.config import TwitterSettings
from apicrawler.fetch.budgets import Price
from apicrawler.model import Page, Response
from apicrawler.platforms.base import Estimate, Plan
from apicrawler.platforms.reading import decode, each
from apicrawler.platforms.twitter.fields import POST_PARAMETERS, USER_PARAMETERS
from apicrawler.platforms.twitter.replies import Reply, SoundPosts

SMALLEST_SEARCH_PAGE = 10
#: The kind, in `Page.included`, of the posts on a page that was requested without expansions.
UNEXPANDED_POSTS = "unexpanded_posts"

# A post can reply to one post and quote another. It can have 4 media objects and be edited 5 times.
_MAX_REFERENCES, _MAX_MEDIA, _MAX_EDITS = 2, 4, 5
# A reply can address 50 accounts, and 280 characters hold fewer than 100 further mentions.
_MAX_MENTIONS = 150
#: By expansion: the kind of object that it adds to `includes`, and the maximum number for one item.
_EXPANSION_BOUNDS = {
    "author_id": ("users", 1),
    "in_reply_to_user_id": ("users", 1),
    "entities.mentions.username": ("users", _MAX_MENTIONS),
    "referenced_tweets.id": ("posts", _MAX_REFERENCES),
    "referenced_posts": ("posts", _MAX_REFERENCES),
    "referenced_tweets.id.author_id": ("users", _MAX_REFERENCES),
    "referenced_tweets.id.attachments.media_keys": ("media", _MAX_REFERENCES * _MAX_MEDIA),
    "attachments.media_keys": ("media", _MAX_MEDIA),
    "attachments.media_source_tweet": ("posts", _MAX_MEDIA),
    "attachments.poll_ids": ("polls", 1),
    "geo.place_id": ("places", 1),
    "article.cover_media": ("media", 1),
    "edit_history_tweet_ids": ("posts", _MAX_EDITS),
    "edit_history_post_ids": ("posts", _MAX_EDITS),
    **dict.fromkeys(("pinned_tweet_id", "pinned_post_id", "most_recent_tweet_id", "most_recent_post_id"), ("posts", 1)),
}


class _Identified(Struct):
    id: str


def get_unfiltered_reply(reply: Reply | SoundPosts, response: Response) -> Reply | SoundPosts:
    """Return `reply` as X sent it, with any protected posts. No item may be derived from the result."""
    return decode(response.unfiltered, Reply) if response.unfiltered else reply


def billed_page(kind: str, reply: Reply | SoundPosts, response: Response) -> Page:
    """An empty page that says what the reply holds. Posts that were withheld are paid for too."""
    sent = get_unfiltered_reply(reply, response)
    page = Page(billed={kind: len(sent.data or ())})
    if includes := sent.includes:
        # A post's edit history includes the post itself, and X bills an object once.
        posts = {*get_ids(includes.tweets or includes.posts)} - {*get_ids(sent.data if kind == "posts" else None)}
        page.included = {
            "posts": len(posts),
            "users": len(includes.users or ()),
            "media": len(includes.media or ()),
            "polls": len(includes.polls or ()),
            "places": len(includes.places or ()),
        }
    return page


def get_ids(posts: list[Any] | None) -> list[str]:
    """Return the ids of the `posts` that have one, in order."""
    return each(posts, _Identified, lambda post: post.id)


def price(settings: TwitterSettings, kind: str, most: int, *, is_expanded: bool = True) -> Price:
    """Return the price of up to `most` items of `kind`, reserving for the most that their expansions can include."""
    item_prices = {"posts": settings.price_per_post, "users": settings.price_per_user}
    included_prices = dict.fromkeys(("media", "polls", "places"), settings.price_per_media)
    included_prices |= item_prices if settings.includes_are_billed else dict.fromkeys(item_prices, 0.0)
    parameters = POST_PARAMETERS | settings.post_parameters
    if kind == "users":
        parameters = USER_PARAMETERS | settings.user_parameters
    expansions = parameters["expansions"].split(",") if is_expanded else []
    reserve = sum(_get_max_expansion_cost(name.strip(), included_prices) for name in expansions if name)
    return Price(0, item_prices[kind], most, included_prices | {UNEXPANDED_POSTS: settings.price_per_post}, reserve)


def _get_max_expansion_cost(expansion: str, prices: Mapping[str, float]) -> float:
    """Return the most that `expansion` adds to one item's cost. One without a known bound gets the largest bound."""
    if expansion not in _EXPANSION_BOUNDS:
        return max(prices.values()) * _MAX_MENTIONS
    kind, max_count = _EXPANSION_BOUNDS[expansion]
    return prices[kind] * max_count


def most_cost(settings: TwitterSettings, plan: Plan) -> Estimate:
    bounds = [plan.max_items] if plan.max_items else []
    has_pages = plan.strategy not in ("users", "posts") or bool(plan.options.get("comments"))
    if has_pages:  # a short page may leave less room than the smallest page that X gives
        bounds = [bound + SMALLEST_SEARCH_PAGE - 1 for bound in bounds]
    elif plan.spiders:
        bounds.append(len(plan.parameters) * plan.spiders)
    if not bounds:
        return Estimate(None, "Nothing bounds this crawl. Give it max_items, or set a budget.")
    objects = min(bounds)
    post_price = price(settings, "posts", 1)
    post, user = post_price.most, price(settings, "users", 1).most
    profiles = 0
    # A timeline may have to read each account's profile in each spider.
    if plan.strategy == "users" or (plan.strategy == "timeline" and user > post):
        profiles = min(len(plan.parameters) * (plan.spiders or objects), objects)
    posts = objects - profiles
    amount = posts * post + profiles * user
    basis = f"{posts:,} posts at {post:g} USD and {profiles:,} profiles at {user:g} USD"
    if post_price.reserve and posts:
        basis += (
            f", if each post brings all that its expansions can include; a post alone is {post_price.per_item:g} USD"
        )
    basis += "."
    if has_pages and post_price.reserve and (settings.daily_budget is not None or settings.monthly_budget is not None):
        read_count = objects + _get_max_listing_count(plan, objects) * SMALLEST_SEARCH_PAGE
        amount += read_count * post_price.per_item
        basis += f" Near the end of a budget, up to {read_count:,} posts are also read once without expansions."
    return Estimate(amount, basis)


def _get_max_listing_count(plan: Plan, post_count: int) -> int:
    """Return how many listings can be open at once. Each can hold one page that max_items leaves unexpanded."""
    target_count = plan.query_count if plan.strategy == "search" else len(plan.parameters)
    return target_count + (post_count if plan.options.get("comments") else 0)
