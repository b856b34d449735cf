"""The media types of SPARQL results: asking for one, and picking one by an Accept header."""

import re

from apicrawler.errors import Error

#: The Accept header for each short name of a format. A graph and a table have different types.
RESULT_TYPES = {
    "json": "application/sparql-results+json, application/ld+json;q=0.9",
    "xml": "application/sparql-results+xml, application/rdf+xml;q=0.9",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "turtle": "text/turtle",
}

_QUALITY = re.compile(r";\s*q=([01]?\.\d+|[01])")


def choose_type(accept: str, offered: list[str]) -> str:
    """The most specific range sets a type's quality. Among equals a named type wins, then the first offered."""
    qualities = {}
    for part in (accept.strip() or "*/*").lower().split(","):
        qualities[part.partition(";")[0].strip()] = float(found[1]) if (found := _QUALITY.search(part)) else 1.0

    def rank(kind: str) -> tuple[float, bool]:
        ranges = (kind, kind.partition("/")[0] + "/*", "*/*")
        return next((qualities[r] for r in ranges if r in qualities), 0), kind in qualities

    best = max(offered, key=rank)
    if not rank(best)[0]:
        raise Error(f"this query's result can be had as {', '.join(offered)}", code="not_acceptable", status=406)
    return best
