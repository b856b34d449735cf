"""Analyses what is fetched: by keywords, by expressions, or by an app."""
