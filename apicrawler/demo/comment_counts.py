"""The comment totals that simulated platforms state for a post."""

from collections import Counter

from apicrawler.demo.world import World


def count_comments(world: World, *, include_non_public: bool = False) -> Counter[int]:
    """Return the number of existing comments at any depth, by the number of their root post."""
    comments = world.newest_first(lambda post: post.parent is not None and (post.public or include_non_public))
    return Counter(comment.root.number for comment in comments)
