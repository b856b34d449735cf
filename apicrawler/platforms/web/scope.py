"""Which links a website crawl lists and follows. Apart from seeds as typed, all URLs here are clean ones."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from apicrawler.platforms.web.options import WebOptions, compile_pattern
from apicrawler.redaction import quote_input
from apicrawler.urls import clean_url

if TYPE_CHECKING:
    from tldextract import TLDExtract

_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:(?!\d++(?:[/?#]|\Z))").match
_PORT = re.compile(r":\d+\Z")
_IS_ADDRESS = re.compile(r"[\d.]+|\[.*\]").fullmatch
# An index page or a sitemap stands for its folder.
_FOLDER_FILE = re.compile(r"/(?:(?:index|default)\.[a-z]+|[^/]*\.xml(?:\.gz)?)\Z", re.IGNORECASE)


def seed_url(text: str) -> str:
    """A URL or a bare host name, as a clean URL without fragment."""
    seed = text.strip()
    if _HAS_SCHEME(seed):
        url = clean_url(seed)
    elif seed.startswith(("/", "\\", ".")) or "@" in seed.partition("/")[0]:
        url = None
    elif url := clean_url(f"http://{seed}"):
        name = _without_port(host_of(url))
        has_port = _PORT.search(re.split("[/?#]", seed, maxsplit=1)[0])
        if not (has_port or name == "localhost" or _IS_ADDRESS(name)) or host_of(url).endswith(":443"):
            url = clean_url(f"https://{seed}")
    if url is None:
        raise ValueError(f"expected an http or https URL, or a host name such as example.org, got {quote_input(text)}")
    return url.partition("#")[0]


def host_of(url: str) -> str:
    """With the port, if the URL has one."""
    return url.split("/", 3)[2]


class Scope:
    """A link is in scope if one seed's scope holds both it and its page, so no URL need remember its seed."""

    def __init__(self, options: WebOptions, seeds: list[str]) -> None:
        self._kind = options.scope
        self._blocklist = options.blocklist
        self._preserve_query = options.preserve_query
        self._include = compile_pattern(options.include).search if options.include else None
        self._site_of = _SITES.get(options.scope, str)
        self._roots_by_host: dict[str, set[str]] = {}
        self._roots_by_name: dict[str, set[str]] = {}  # for the hosts that seeds redirect to
        if options.scope == "subtree":
            for seed in seeds:
                root = _FOLDER_FILE.sub("", _path_of(seed)).rstrip("/") + "/"
                self._roots_by_host.setdefault(host_of(seed), set()).add(root)
                self._roots_by_name.setdefault(_bare_name(host_of(seed)), set()).add(root)

    def blocks(self, url: str) -> bool:
        return any(part in url for part in self._blocklist)

    def listed(self, links: list[str]) -> list[str]:
        """The links that are reported as a page's."""
        if self._blocklist:
            links = [link for link in links if not self.blocks(link)]
        return links if self._preserve_query else list(dict.fromkeys(link.partition("?")[0] for link in links))

    def followed(self, page_url: str, links: list[str]) -> list[str]:
        """Those of a page's listed links that are to be fetched."""
        links = self._in_scope(page_url, links)
        return [link for link in links if self._include(link)] if self._include else links

    def allows_redirect(self, source: str, target: str, *, from_seed: bool) -> bool:
        if self.blocks(target):
            return False
        if self._in_scope(source, [target]):
            return True
        if not (from_seed and _is_other_form(source, target)):
            return False
        return self._kind != "subtree" or bool(self._in_subtree(source, [target]))

    def _in_scope(self, page_url: str, links: list[str]) -> list[str]:
        if self._kind == "all":
            return links
        host = host_of(page_url)
        site, same_origin = self._site_of(host), (f"https://{host}/", f"http://{host}/")
        links = [link for link in links if link.startswith(same_origin) or self._site_of(host_of(link)) == site]
        return self._in_subtree(page_url, links) if self._kind == "subtree" else links

    def _in_subtree(self, page_url: str, links: list[str]) -> list[str]:
        host = host_of(page_url)
        roots = self._roots_by_host.get(host) or self._roots_by_name.get(_bare_name(host), set())
        path = _path_of(page_url) + "/"
        for slash in re.finditer("/", path):
            if (root := path[: slash.end()]) in roots:  # the widest, which holds all the others
                return [link for link in links if (_path_of(link) + "/").startswith(root)]
        return []


def _is_other_form(source: str, target: str) -> bool:
    """Whether `www.` came or went, or http became https. Another port alone is another site."""
    old, new = _without_port(host_of(source)), _without_port(host_of(target))
    secured = source.startswith("http:") and target.startswith("https:")
    return _without_www(old) == _without_www(new) and (old != new or secured)


def _path_of(url: str) -> str:
    return url[url.index("/", 8) :].partition("?")[0]


def _without_port(host: str) -> str:
    return _PORT.sub("", host)


def _without_www(host: str) -> str:
    return host.removeprefix("www.")


def _bare_name(host: str) -> str:
    return _without_www(_without_port(host))


@cache
def _suffix_list() -> TLDExtract:
    from tldextract import TLDExtract  # slow to import

    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@lru_cache(maxsize=4096)
def _parent_domain(host: str) -> str:
    name = _without_port(host)
    if _IS_ADDRESS(name):
        return host
    labels = _suffix_list()(name).suffix.count(".") + 2  # an unknown suffix is one label, by the list's own rule
    return ".".join(name.rstrip(".").split(".")[-labels:]) + host[len(name) :]


_SITES: dict[str, Callable[[str], str]] = {"domain": _without_www, "parent_domain": _parent_domain}
