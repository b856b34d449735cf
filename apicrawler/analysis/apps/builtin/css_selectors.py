"""For each property, the text or an attribute of what its CSS selector matches."""

import re

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from apicrawler.analysis.apps.builtin.pages import as_result, is_html, one_line, source_of
from apicrawler.analysis.apps.child import VERSION, Document

_ATTRIBUTE = re.compile(r"::attr\(([^()\s]+)\)$")


class App:
    version = VERSION

    def initialize(self, properties: dict[str, str], data: bytes) -> None:
        if not properties:
            raise ValueError('the app "css" needs a selector for each field in properties, such as {"heading": "h1"}')
        self._fields: dict[str, tuple[str, str | None]] = {}
        for name, given in properties.items():
            selector, attribute, *_ = [*_ATTRIBUTE.split(given.strip()), ""]
            try:
                LexborHTMLParser("<p>").css(selector)
            except SelectolaxError:
                raise ValueError(f'the property "{name}" is not a CSS selector: {given!r}') from None
            self._fields[name] = selector, attribute.lower()

    def process_document(self, document: Document) -> bytes | None:
        if not is_html(document):
            return None
        page = LexborHTMLParser(source_of(document))
        found = {name: _values(page, *field) for name, field in self._fields.items()}
        return as_result(found) if any(found.values()) else None


def _values(page: LexborHTMLParser, selector: str, attribute: str | None) -> list[str]:
    if attribute:
        return [node.attributes[attribute] or "" for node in page.css(selector) if attribute in node.attributes]
    return [one_line(node.text()) for node in page.css(selector)]
