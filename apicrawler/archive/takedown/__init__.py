"""Removes posts, accounts and pages from everything in a home."""
