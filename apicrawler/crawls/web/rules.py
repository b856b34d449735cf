"""What one crawl may fetch and follow on the web."""

from functools import lru_cache
from typing import Any

from sqlalchemy import Connection

from apicrawler.model import REQUISITE, WEB, Request
from apicrawler.platforms.web.options import WebOptions
from apicrawler.platforms.web.scope import Scope, host_of, seed_url
from apicrawler.store import crawls
from apicrawler.store.database import Record

#: For `follow_links`, unless it says otherwise.
LINKED_DEFAULTS: dict[str, Any] = {"max_depth": 0, "max_urls": 10_000}


def hostname(url: str) -> str:
    authority = url.split("/", 3)[2]
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]


def _subtrees(db: Connection, crawl: Record, options: WebOptions) -> Scope:
    """A seed list's scope is kept, since every slice asks for it and a million seeds take seconds."""
    kept = _kept_scope(crawl.suffix) if crawl.spec.get("seed_list") else []
    if not kept:
        kept.append(Scope(options, [seed_url(seed) for seed in crawls.terms(db, crawl.id)]))
    return kept[0]


@lru_cache(maxsize=8)
def _kept_scope(suffix: str) -> list[Scope]:
    return []


class Rules:
    def __init__(self, db: Connection, crawl: Record) -> None:
        #: Whether the seeds are the links of a social crawl's posts.
        self.linked: bool = crawl.platform != WEB
        self.only_seeds: bool = crawl.spec["strategy"] == "pages"
        given = LINKED_DEFAULTS | crawl.spec["follow_links"] if self.linked else crawl.spec["options"]
        self.options = WebOptions.model_validate(given | ({"max_depth": 0} if self.only_seeds else {}))
        #: The hosts that the operator typed as seeds, which the address rule does not hold back.
        self.typed_hosts = set(crawl.spec.get("typed_hosts", ()))
        by_seed = self.options.scope == "subtree" and not self.linked
        self.scope = _subtrees(db, crawl, self.options) if by_seed else Scope(self.options, [])

    def scope_of(self, target: str) -> Scope:
        return Scope(self.options, [target]) if self.linked and self.options.scope == "subtree" else self.scope

    def is_of_seeds_site(self, request: Request) -> bool:
        """Whether it is a page on its seed's host, `www.` or not."""
        if self.linked or request.depth == REQUISITE:
            return False
        return host_of(request.path).removeprefix("www.") == host_of(seed_url(request.target)).removeprefix("www.")

    def allows_redirect(self, source: str, destination: str, target: str, depth: int) -> bool:
        """A requisite may be anywhere, and a link or a single page is wanted wherever it has moved to."""
        if depth < 0 or (depth == 0 and (self.linked or self.only_seeds)):
            return True
        return self.scope_of(target).allows_redirect(source, destination, from_seed=depth == 0)
