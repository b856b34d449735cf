"""What a server can omit from a crawl without any indication."""

from apicrawler.model import CoverageLimit

FEDERATED_LISTING_LIMITS = (
    CoverageLimit("federation", "A server lists only those posts of other servers that have reached it."),
    CoverageLimit(
        "moderation",
        "A server omits the posts of accounts and servers that it has limited or suspended. With a token, it also "
        "omits those that the token's owner has muted or blocked.",
    ),
    CoverageLimit(
        "late_indexing",
        "A server lists a post that it fetches from another at the post's original date. Repeats and the option "
        "until allow for a delay of 6 hours, and can miss a post that arrives later.",
    ),
)
TIMELINE_LIMITS = (
    CoverageLimit(
        "moderation",
        "An account's post count includes followers-only posts, so it cannot reveal that a server withholds a few.",
    ),
)
THREAD_LIMITS = (
    CoverageLimit("federation", "A server neither shows nor counts the replies that have not reached it."),
    CoverageLimit("deleted_parent", "The replies under a deleted reply are no longer part of its thread."),
)
