"""An analysis that is ready for documents, whichever its method."""

from collections.abc import Sequence
from typing import Any

import msgspec

from apicrawler.analysis.base import Analysed, Analyser, Document
from apicrawler.analysis.expressions import compile_expression
from apicrawler.analysis.spec import PINNED, AnalysisSpec, as_given
from apicrawler.config import Settings
from apicrawler.home import Home
from apicrawler.workers import Worker

_COUNTED_AT_ONCE = 64


class Analysis:
    def __init__(self, home: Home, settings: Settings, checked: dict[str, Any]) -> None:
        self.spec = spec = AnalysisSpec.model_validate(as_given(checked))
        self._types = tuple(kind.strip().lower().removesuffix("*").removesuffix("*/") for kind in spec.mime_types)
        self._urls = compile_expression(spec.url_pattern) if spec.url_pattern else None
        self._question = msgspec.msgpack.encode(spec.model_dump(include={"method", "items", "result_type"}))
        self._counter: Worker[tuple[bytes, list[Document]], list[Analysed]]
        self._counter = Worker("apicrawler.analysis.counting:count_all")
        self._app: Analyser | None = None
        if spec.method == "code":
            from apicrawler.analysis.apps import AppRef, open_app

            self._app = open_app(home, settings, msgspec.convert(checked[PINNED], AppRef), spec.properties)
        #: How many documents are worth passing together.
        self.batch_size = 1 if self._app else _COUNTED_AT_ONCE

    def wants(self, url: str, content_type: str) -> bool:
        if not content_type.lower().startswith(self._types):
            return False
        return self._urls is None or bool(self._urls.search(url.encode(errors="replace")))

    def analyse(self, documents: Sequence[Document]) -> list[Analysed]:
        if self._app:
            return list(map(self._app.analyse, documents))
        return self._counter((self._question, list(documents))) if documents else []

    def close(self) -> None:
        self._counter.close()
        if self._app:
            self._app.close()
