"""Crawls: their specification, their schedule, and the running of their spiders."""
