"""What an analysis is given, and what it gives back."""

from typing import Protocol

from msgspec import Struct

GOOD, NO_PROCESS, TIMEOUT, ERROR, TRUNCATED = "GOOD", "NO_PROCESS", "TIMEOUT", "ERROR", "TRUNCATED"


class Document(Struct):
    """A page, or a post as its permalink and its text."""

    content: bytes
    url: str
    #: Names in lower case.
    headers: dict[str, str]
    status_line: str
    depth: int


class Analysed(Struct):
    #: The document's process status.
    status: str
    #: An app's result, or the cells after the URL in a row of counts. None for no row.
    result: bytes | None = None
    #: The links that an app wants followed in place of the page's own.
    links: list[str] | None = None
    links_ms: float = 0
    process_ms: float = 0
    #: What went wrong, by the names of a spider's counters.
    incidents: dict[str, int] = {}
    #: What the app printed, and its tracebacks.
    printed: str = ""


class Analyser(Protocol):
    def analyse(self, document: Document) -> Analysed:
        """Safe to call from several threads. Whatever an app does costs only this document, and raises nothing."""

    def close(self) -> None: ...
