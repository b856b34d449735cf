"""Flickr, through its REST API."""

from apicrawler.platforms.flickr.platform import Flickr

__all__ = ["Flickr"]
