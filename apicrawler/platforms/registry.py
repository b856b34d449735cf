"""Every platform, by the name that crawls use."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

from apicrawler.config import Settings
from apicrawler.platforms.base import Platform

_CLASSES = {
    "twitter": "twitter:Twitter",
    "mastodon": "mastodon:Mastodon",
    "bluesky": "bluesky:Bluesky",
    "youtube": "youtube:YouTube",
    "flickr": "flickr:Flickr",
    "facebook": "facebook:Facebook",
    "google_plus": "google_plus:GooglePlus",
    "web": "web.platform:Web",
}


def get_platform_class(name: str) -> type[Platform]:
    """Import and return the class of the platform `name`. Raise KeyError if there is none."""
    platform_class: type[Platform] = resolve_name(f"apicrawler.platforms.{_CLASSES[name]}")
    return platform_class


class Registry(Mapping[str, Platform]):
    """A platform is imported when it is first asked for, so that a command pays only for those that it uses."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loaded: dict[str, Platform] = {}
        self._lock = threading.Lock()

    def __getitem__(self, name: str) -> Platform:
        with self._lock:
            if name not in self._loaded:
                platform_class = get_platform_class(name)  # first, so that an unknown name is a KeyError
                settings: Any = self._settings.of_platform(name)  # its class depends on the platform
                self._loaded[name] = platform_class(settings)
            return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)

    def renew(self, settings: Settings, names: Iterable[str]) -> None:
        """These platforms are made anew. Whoever holds an old one goes on with it."""
        with self._lock:
            self._settings = settings
            for name in names:
                self._loaded.pop(name, None)

    def with_credentials(self) -> list[Platform]:
        """Those for which any is set, whole or not."""
        return [self[name] for name in self if self._settings.of_platform(name).secrets()]

    def secrets(self) -> list[str]:
        return [secret for platform in self.with_credentials() for secret in platform.secrets()]
