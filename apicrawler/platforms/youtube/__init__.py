"""YouTube, through the Data API v3."""

from apicrawler.platforms.youtube.platform import YouTube

__all__ = ["YouTube"]
