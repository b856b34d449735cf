"""Mastodon, and other servers that speak its API."""

from apicrawler.platforms.mastodon.platform import Mastodon

__all__ = ["Mastodon"]
