"""Keyword and expression analysis: from documents to the cells of their rows. It is pure, for a second process."""

import time
from functools import lru_cache

import msgspec
from msgspec import Struct
from w3lib.encoding import html_to_unicode

from apicrawler.analysis.base import GOOD, Analysed, Document
from apicrawler.analysis.expressions import Expressions
from apicrawler.analysis.keywords import Keywords

_HTML_TYPES = ("text/html", "application/xhtml+xml")


class Question(Struct):
    method: str
    items: list[str]
    result_type: str


@lru_cache(maxsize=16)
def _prepared(packed: bytes) -> tuple[Question, Keywords | Expressions]:
    question = msgspec.msgpack.decode(packed, type=Question)
    return question, (Keywords if question.method == "keywords" else Expressions)(question.items)


def count_all(asked: tuple[bytes, list[Document]]) -> list[Analysed]:
    """The question comes packed, so that a long one is not read again for each batch."""
    question, counter = _prepared(asked[0])
    analysed = []
    for document in asked[1]:
        began, content_type = time.thread_time(), document.headers.get("content-type", "")
        source = html_to_unicode(content_type, document.content)[1]
        counts = counter.count(source, is_html=content_type.lower().startswith(_HTML_TYPES))
        analysed.append(Analysed(GOOD, _cells(question, counts), process_ms=(time.thread_time() - began) * 1000))
    return analysed


def _cells(question: Question, counts: dict[int, int]) -> bytes:
    pieces, written = [b"%d,%d" % (len(counts), sum(counts.values()))], 0
    if question.result_type != "unique_total":
        for column in sorted(counts):
            pieces += (b",0" * (column - written), b",%d" % (question.result_type == "boolean_array" or counts[column]))
            written = column + 1
        pieces.append(b",0" * (len(question.items) - written))
    return b"".join(pieces)
