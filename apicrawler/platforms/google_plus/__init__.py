"""Google+: Takeout exports, and replays of the closed API v1."""

from apicrawler.platforms.google_plus.platform import GooglePlus

__all__ = ["GooglePlus"]
