"""`options.match = "any"`: each parameter of a search is a query and a target of its own, with its own marks."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from apicrawler.model import Page
from apicrawler.platforms.base import Query, Strategy

# Between the term and the strategy's name of a mark. Validation removes line breaks from terms.
_SEPARATOR = "\n"


def start_queries(strategy: Strategy, query: Query) -> Page:
    """Return the first requests and gaps for all parameters of `query`."""
    if not strategy.has_separate_queries(query.options):
        return strategy.start(query)
    marks_by_term: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    shared_memory: dict[str, Any] = {}
    for name, value in query.memory.items():
        term, separator, mark_name = name.partition(_SEPARATOR)
        if separator:
            marks_by_term[term][mark_name] = value
        else:
            shared_memory[name] = value
    page = Page()
    for term in query.parameters:
        memory = ChainMap(marks_by_term[term], shared_memory)
        term_page = strategy.start(replace(query, parameters=[term], memory=memory))
        page.follow += term_page.follow
        page.gaps += term_page.gaps
    return page


def qualify_marks(term: str, marks: Mapping[str, Any]) -> dict[str, Any]:
    """Return `marks` under the names that `start_queries` reads for `term`."""
    return {f"{term}{_SEPARATOR}{name}": value for name, value in marks.items()}
