"""Facebook, through the Graph API."""

from apicrawler.platforms.facebook.platform import Facebook

__all__ = ["Facebook"]
