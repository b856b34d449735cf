"""Reconciles an author feed with the `postsCount` of the account's profile.

The feed is sorted by the time that a post claims, so a backdated or late-indexed post appears behind a timeline's mark.
It still raises `postsCount`. Each spider therefore stores how many posts lie behind a boundary, and the next spider
reads past that boundary if their number has grown.
"""

from collections.abc import Sequence

from msgspec import Struct

from apicrawler.model import Gap
from apicrawler.platforms.bluesky.views import Listed


class Checkpoint(Struct, frozen=True):
    """What one spider stores for the next."""

    boundary: float
    #: `postsCount` minus the posts that the feed listed from `boundary` on.
    older_count: int
    #: The posts that `postsCount` includes and the feed does not list, which a gap has already reported.
    unlisted_count: int


class PostCounter(Struct):
    """One spider's counts for one account, carried in the request state. Like `postsCount`, they exclude reposts."""

    stated_count: int
    previous: Checkpoint | None = None
    boundary: float = 0
    listed_count: int = 0
    count_from_boundary: int = 0
    count_from_previous_boundary: int = 0
    reached_feed_end: bool = False

    def add_page(self, results: Sequence[Listed], entry_count: int, boundary: float) -> None:
        """`entry_count` includes the entries that could not be parsed. `boundary` is fixed by the first post."""
        if not self.listed_count:
            self.boundary = boundary
        self.listed_count += entry_count - sum(1 for result in results if result.post.reposts)
        times = [result.sorted_at for result in results if not result.post.reposts and result.sorted_at is not None]
        self.count_from_boundary += sum(time >= self.boundary for time in times)
        if self.previous:
            self.count_from_previous_boundary += sum(time >= self.previous.boundary for time in times)

    def get_stop_time(self, since: float | None) -> float | None:
        """Return how far back the feed must be read, given the pages so far. None means to its end."""
        return self.previous.boundary if self.previous and self._get_surplus() <= 0 else since

    def needs_recount(self) -> bool:
        """Return whether a post written or deleted while the feed was read could explain a mismatch."""
        return self.stated_count != self._get_expected_count()

    def apply_recount(self, stated_count: int) -> None:
        """Take the value between the two readings of `postsCount` that is closest to the expected one."""
        self.stated_count = sorted([self.stated_count, stated_count, self._get_expected_count()])[1]

    def build_checkpoint(self) -> Checkpoint:
        stated_count = max(self.stated_count, self.listed_count)
        if self.reached_feed_end:
            unlisted_count = stated_count - self.listed_count
        else:  # a post that left the total may have been an unlisted one
            unlisted_count = max(0, self._get_reported_count() + min(0, self._get_surplus()))
        return Checkpoint(self.boundary, stated_count - self.count_from_boundary, unlisted_count)

    def build_gaps(self, target: str) -> list[Gap]:
        """Return a gap if the feed omits more posts than earlier spiders reported."""
        if self.build_checkpoint().unlisted_count <= self._get_reported_count():
            return []
        message = (
            f"Bluesky counts {self.stated_count:,} posts for this account, but its feed lists {self.listed_count:,}. "
            "The others are hidden, or the count is out of date."
        )
        return [Gap("posts_missing", message, target)]

    def _get_surplus(self) -> int:
        """Return the change in the number of posts behind the previous boundary."""
        if self.previous is None:
            return 0
        return self.stated_count - self.count_from_previous_boundary - self.previous.older_count

    def _get_reported_count(self) -> int:
        return self.previous.unlisted_count if self.previous else 0

    def _get_expected_count(self) -> int:
        if self.reached_feed_end:
            return self.listed_count + self._get_reported_count()
        return self.stated_count - min(0, self._get_surplus())
