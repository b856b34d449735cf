"""A page's main text, as trafilatura finds it."""

import trafilatura

from apicrawler.analysis.apps.builtin.pages import as_result, is_html, source_of
from apicrawler.analysis.apps.child import VERSION, Document


class App:
    version = VERSION

    def process_document(self, document: Document) -> bytes | None:
        text: str | None = None
        if is_html(document):
            text = trafilatura.extract(source_of(document), url=document.url, include_comments=False)
        elif document.headers["content-type"].lower().startswith("text/plain"):
            text = source_of(document)
        return as_result({"text": text}) if text else None
