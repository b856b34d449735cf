"""Tells receivers what has happened. An event is queued in its own transaction, and the daemon sends it."""
