"""What the built-in apps share."""

import json
from typing import Any

from w3lib.encoding import html_to_unicode

from apicrawler.analysis.apps.child import Document


def source_of(document: Document) -> str:
    return html_to_unicode(document.headers.get("content-type"), document.content)[1]


def is_html(document: Document) -> bool:
    return "html" in document.headers.get("content-type", "text/html").lower()


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def as_result(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, ensure_ascii=False).encode(errors="replace")
