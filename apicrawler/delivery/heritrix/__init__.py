"""Delivers outlinks to Heritrix."""

from apicrawler.delivery.heritrix.consumer import Heritrix

__all__ = ["Heritrix"]
