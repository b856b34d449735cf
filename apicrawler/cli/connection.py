"""Gives a command its client: for the home's daemon, or for the one at --url."""

import json
from contextlib import suppress

from apicrawler.client import Client, NoDaemon
from apicrawler.client.wire import environment_token, split_url
from apicrawler.home import Home


def connect(home: Home, url: str | None = None) -> Client:
    """Raises NoDaemon if no URL is given and none is running on the home."""
    if url is None:
        return Client.find(home.root)
    address, token = split_url(url)
    # The home's token is for its own live daemon alone, so it is sent to the address that this daemon wrote down.
    if not (token or environment_token()) and _is_of(home, address):
        with suppress(NoDaemon):
            return Client.find(home.root)
    return Client(url)


def running_daemon(home: Home, url: str | None = None) -> Client | None:
    """For the commands that can do without one."""
    try:
        return connect(home, url)
    except NoDaemon:
        return None


def _is_of(home: Home, address: str) -> bool:
    try:
        own = json.loads(home.daemon_address.read_text())["url"]
    except OSError:
        return False
    return address in (own, own.replace("//127.0.0.1:", "//localhost:"))
