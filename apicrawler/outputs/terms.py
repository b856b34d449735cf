"""RDF terms as N-Quads text. One bad term makes a store refuse a whole batch, so all text passes through here."""

import re
from datetime import datetime
from functools import lru_cache
from urllib.parse import quote

import msgspec

from apicrawler.urls import clean_url, whole_characters

AC = "urn:apicrawler:"
PREFIXES = {
    "ac": AC,
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "schema": "http://schema.org/",
    "sioc": "http://rdfs.org/sioc/ns#",
    "sioct": "http://rdfs.org/sioc/types#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}

_PLAIN_NAME = re.compile(r"(?:urn|did|tag):(?:[A-Za-z0-9\-._~:,=@]|%[0-9A-F]{2})+").fullmatch
# The grammar needs only the first four escaped; the rest end a line for some readers, or a string for C.
_SPECIAL = re.compile(r'["\\\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]')
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_json = msgspec.json.Encoder().encode


def term(short_name: str) -> str:
    """A term of the vocabulary, from a name such as `sioc:Post`."""
    prefix, _, name = short_name.partition(":")
    return f"<{PREFIXES[prefix]}{name}>"


DATE_TIME, INTEGER = term("xsd:dateTime"), term("xsd:integer")


@lru_cache(maxsize=64)  # an item names its author, its thread and what it reposts more than once
def iri(text: str) -> str:
    """Any text as a valid IRI. What is neither a web address nor a plain URN is wrapped in a URN of ours."""
    return f"<{clean_url(text) or (text if _PLAIN_NAME(text) else f'{AC}id:{segment(text)}')}>"


@lru_cache(maxsize=4096)
def segment(text: str) -> str:
    """Text as one part of a URN."""
    return quote(whole_characters(text), safe="")


def literal(text: str) -> str:
    """A character of the result stands for a byte of UTF-8; `encoded` makes them bytes.

    With one emoji in it, Python would hold a whole page of lines at four bytes a character.
    """
    try:  # a JSON string is a literal too, and far quicker to make
        if not (
            "\x7f" in text or "\x85" in text or "\u2028" in text or "\u2029" in text or "\b" in text or "\f" in text
        ):
            return _json(text).decode("latin-1")
    except UnicodeError:
        pass
    return f'"{_SPECIAL.sub(_escape, text).encode().decode("latin-1")}"'


def encoded(lines: str) -> bytes:
    return lines.encode("latin-1")


def _escape(found: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(found[0]) or f"\\u{ord(whole_characters(found[0])):04X}"


def date_time(moment: datetime) -> str:
    return f"{_json(moment).decode()}^^{DATE_TIME}"  # RFC 3339 in quotes, several times faster


def graph_iri(crawl_id: str, suffix: str) -> str:
    return f"{AC}crawl:{segment(crawl_id)}-{suffix}"
