"""What a page says about itself."""

import json
from collections.abc import Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

from apicrawler.analysis.apps.builtin.pages import as_result, is_html, one_line, source_of
from apicrawler.analysis.apps.child import VERSION, Document

_DATES = ("article:published_time", "datepublished", "dcterms.issued", "dc.date.issued", "dc.date", "date")


class App:
    version = VERSION

    def process_document(self, document: Document) -> bytes | None:
        if not is_html(document):
            return None
        page = LexborHTMLParser(source_of(document))
        meta: dict[str, str] = {}
        for node in page.css("meta[content]"):
            for key in ("property", "name", "itemprop", "http-equiv"):
                if (name := node.attributes.get(key)) and (content := one_line(node.attributes["content"])):
                    meta.setdefault(name.lower(), content)
        title = page.css_first("title:not(svg title)")
        dates = [*map(meta.get, _DATES), *_linked_data_dates(page), _attribute(page, "time", "datetime")]
        language = _attribute(page, "html", "lang") or meta.get("content-language")
        return as_result(
            {
                "title": one_line(title.text() if title else "") or meta.get("og:title"),
                "language": language or document.headers.get("content-language"),
                "date": next(filter(None, dates), None),
                "description": meta.get("description") or meta.get("og:description"),
                "author": meta.get("author"),
                "canonical": _attribute(page, "link[rel~=canonical]", "href"),
                "open_graph": {name[3:]: value for name, value in meta.items() if name.startswith("og:")},
            }
        )


def _attribute(page: LexborHTMLParser, selector: str, name: str) -> str | None:
    node = page.css_first(f"{selector}[{name}]")
    return one_line(node.attributes[name]) or None if node else None


def _linked_data_dates(page: LexborHTMLParser) -> Iterator[str]:
    for script in page.css('script[type="application/ld+json"]'):
        with suppress(ValueError, RecursionError):
            things = [json.loads(script.text())]
            for thing in things:  # outermost first, so an article comes before its comments
                if isinstance(thing, list):
                    things += thing
                elif isinstance(thing, dict):
                    things += thing.values()
                    if isinstance(date := thing.get("datePublished"), str):
                        yield date
