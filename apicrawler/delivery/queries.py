"""Refuses SPARQL that would change a store or make it fetch something.

Stores disagree on where some tokens end, so a query is split into tokens in every way that one of them might,
and must be harmless in each. The rest of its syntax is left to the store.
"""

import re
from collections.abc import Iterator

from apicrawler.errors import Error

_LONGEST = 1 << 20
_GAP = r"(?:\s|#[^\r\n]*+)*+"
_IRI = r'<[^<>"{}|^`\x00-\x20]*+>'
_LETTER = r"[^\x00-/:-@\[-^`{-\x7f]"  # \w and all beyond ASCII; a range up to U+10FFFF is slow to compile
_NAME = rf"{_LETTER}(?:{_LETTER}|-)*+"
_LOCAL = rf"(?:{_LETTER}|[:%]|\\[^\s\w\"])(?:{_LETTER}|[:%-]|\\[^\s\w\"])*+"
_STRING = "|".join(rf"{q * 3}(?:[^{q}\\]|\\.|{q}(?!{q}{q}))*+{q * 3}|{q}(?:[^{q}\\\r\n]|\\.)*+{q}" for q in "\"'")
_TOKEN = re.compile(
    rf"{_GAP}(?:(?P<iri>{_IRI})|(?P<string>{_STRING})|(?P<variable>[?$]{_LETTER}++)"
    rf"|(?P<name>(?:{_NAME})?:(?:{_LOCAL})?)|(?P<word>{_NAME})|(?P<sign>\\.|.)|\Z)",
    re.DOTALL | re.ASCII,
)
_FORM = re.compile(
    rf"(?:{_GAP}(?:BASE|PREFIX{_GAP}(?:{_LETTER}|[.-])*+:){_GAP}{_IRI}|{_GAP}VERSION{_GAP}(?:{_STRING}))*+{_GAP}([a-z]*)",
    re.IGNORECASE | re.ASCII,
)
_HEX = "[0-9A-Fa-f]"
_WELL_ESCAPED = re.compile(
    rf"""(?:[^\\]|\\[tbnrf"'\\]|\\(?:u|U0000)(?![Dd][89A-Fa-f]){_HEX}{{4}}|\\U00(?:0(?!0){_HEX}|10){_HEX}{{4}})*+"""
)
_ESCAPE = re.compile(r"\\u[0-9A-Fa-f]{4}|\\U00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4}")
# No expression can go on like this, so here "<" cannot mean "less than".
_SURELY_IRI = re.compile(r"<[\w+.-]+://")
_UPDATE = re.compile("insert|delete|load|clear|drop|create|copy|move|modify|^(?:add|with)$", re.IGNORECASE)
# Virtuoso's way to call SQL procedures. Its text search is harmless.
_PROCEDURE = re.compile(r"<?(?:sql:|bif:(?!contains>?$))", re.IGNORECASE)


def update_refused() -> Error:
    return Error("only queries are taken: SELECT, ASK, CONSTRUCT or DESCRIBE, and no update", code="update_refused")


def check_query(text: str) -> None:
    """Raises Error unless this is a query that only reads the store."""
    if len(text) > _LONGEST:
        raise Error(f"the query is longer than {_LONGEST:,} characters", code="too_large", status=413)
    # Some stores undo \u escapes before they parse, and some only within strings and IRIs.
    for spelling in dict.fromkeys([text, _ESCAPE.sub(lambda found: chr(int(found[0][2:], 16)), text)]):
        query_form(spelling)
        for token in _tokens(spelling):
            _check_token(token)


def query_form(text: str) -> str:
    """SELECT, ASK, CONSTRUCT or DESCRIBE."""
    word = found[1].upper() if (found := _FORM.match(text)) else ""
    for form in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE"):
        if word.startswith(form):
            return form
    if _UPDATE.search(word):
        raise update_refused()
    raise Error("expected SELECT, ASK, CONSTRUCT or DESCRIBE, after any PREFIX and BASE", code="bad_query")


def _tokens(text: str) -> Iterator[re.Match[str]]:
    """Those of every reading, in no order."""
    starts, seen, effort = [0], set(), 0
    while starts:
        start = starts.pop()
        if start in seen or not (token := _TOKEN.match(text, start)):
            continue
        seen.add(start)
        effort += token.end() - start
        if effort > 20 * len(text):
            raise Error('the query can be read in too many ways; put a space after each "less than"', code="bad_query")
        yield token
        starts.append(token.end())
        if token["iri"] and not _SURELY_IRI.match(token["iri"]):
            starts.append(token.start("iri") + 1)


def _check_token(token: re.Match[str]) -> None:
    word, name = token["word"] or "", token["name"] or ""
    if token["sign"] == "\0":
        raise Error("the query holds a NUL character", code="bad_query")
    if token["string"] and not _WELL_ESCAPED.fullmatch(token["string"]):  # a store may take it for several strings
        raise Error("a string in the query has a backslash that begins no valid escape", code="bad_query")
    if word and token.string.startswith((">", "/"), token.end()):  # part of a relative IRI; no keyword ends so
        return
    # A keyword needs no space around it, as in "1SERVICE" and "SERVICE:name{".
    if "service" in (word or name.partition(":")[0]).lower():
        raise Error("SERVICE is refused, even in a prefix: a query may read only this store", code="service_refused")
    if _UPDATE.search(word):
        raise update_refused()
    if _PROCEDURE.match(token["iri"] or name):
        raise Error("calls of a store's own procedures (sql: and bif:) are refused", code="bad_query")
