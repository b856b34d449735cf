"""Bluesky, through the AT Protocol's XRPC calls."""

from apicrawler.platforms.bluesky.platform import Bluesky

__all__ = ["Bluesky"]
