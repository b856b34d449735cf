"""Detects a crawl directory that this process may not write. Its spider waits, and other crawls go on."""

import os

from apicrawler.home import Home


def get_write_error(home: Home, crawl_directory: str) -> str | None:
    """Return why no file can be created or renamed in `crawl_directory` (relative to `home.crawls`), or None."""
    path = home.crawls / crawl_directory
    existing_path = next(candidate for candidate in (path, *path.parents) if os.path.exists(candidate))
    return None if os.access(existing_path, os.W_OK | os.X_OK) else f"the directory {existing_path} is not writable"
