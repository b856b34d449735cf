"""Runs the requests for web pages: those of website crawls, and the links of posts."""
