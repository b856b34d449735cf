"""What the running slices have reserved of their crawls' max_items. A reservation ends with its claim."""

import msgspec
from sqlalchemy import Connection

from apicrawler.store import claims, crawls, facts
from apicrawler.store.claims import Claim

_FACT = "reserved_items"


def reserve(db: Connection, claim: Claim, wanted: int, at_least: int) -> int:
    """Replaces the slice's reservation, which covers its items that are not committed yet, and gives the new one.

    `at_least` is what is left of its earlier one. It gets no more than half of what is free beyond that.
    """
    stored = dict(msgspec.convert(facts.get(db, _FACT) or [], list[tuple[Claim, int]]))
    reserved = {other: stored[other] for other in claims.still_held(db, stored) - {claim}}
    crawl = crawls.get(db, claim.crawl_id)
    of_others = sum(items for other, items in reserved.items() if other.crawl_id == claim.crawl_id)
    free = max(crawl.max_items - crawl.counted - of_others - at_least, 0)
    granted: int = max(min(wanted, at_least + (free + 1) // 2), at_least)
    facts.put(db, _FACT, msgspec.to_builtins(list((reserved | {claim: granted}).items())))
    return granted
