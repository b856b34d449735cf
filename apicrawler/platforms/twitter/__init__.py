"""Twitter/X, through API v2."""

from apicrawler.platforms.twitter.platform import Twitter

__all__ = ["Twitter"]
