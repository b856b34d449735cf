"""The posts that Bluesky can omit from each strategy without any indication."""

from apicrawler.model import CoverageLimit

SEARCH_MODERATION = CoverageLimit(
    "moderation",
    "Bluesky's search omits posts and authors that its moderation has tagged, and accounts that block the login or "
    "that the login blocks.",
)
SEARCH_LATE_INDEXING = CoverageLimit(
    "late_indexing",
    "Bluesky's search can miss posts that are backdated or indexed late: by more than six hours, or by more than ten "
    "minutes if the crawl ends before it reads their hour a second time.",
)
TIMELINE_LATE_INDEXING = CoverageLimit(
    "late_indexing",
    "A repeat finds backdated and late-indexed posts through the account's post count. It misses such reposts, which "
    "Bluesky does not count, and a post that arrives between the same two spiders as the deletion of an older one.",
)
TIMELINE_WITH_SINCE = CoverageLimit(
    "moderation",
    "Bluesky omits hidden posts from an account's feed. With `since` the feed is not read to its end, so the "
    "account's post count cannot reveal them.",
)
THREAD_LIMITS = (
    CoverageLimit("deleted_parent", "Bluesky neither lists nor counts the replies below a deleted reply."),
    CoverageLimit("moderation", "Bluesky neither lists nor counts replies that violate a thread's reply restrictions."),
)
