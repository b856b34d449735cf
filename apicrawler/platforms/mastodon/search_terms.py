"""Search on GoToSocial, which looks for the whole query as one literal substring, quotes and spaces included.

The server is asked for the longest term, and the results are filtered by all the terms.
"""

import re

from apicrawler.model import Post

_CLAUSE = re.compile(r'(?P<sign>[-+]?)(?:"(?P<phrase>[^"]+)"|(?P<operator>\w+:(?!/)\S+)|(?P<word>[^\s"]+))')


def is_single_word(query: str) -> bool:
    """Return whether `query` means the same on every server."""
    return len(query.split()) == 1 and '"' not in query


def split_query(query: str) -> tuple[str, dict[str, list[str]]]:
    """Return the query to send to GoToSocial in place of Mastodon's `query`, and the terms for `matches_terms`."""
    operators = []
    terms: dict[str, list[str]] = {"required": [], "excluded": []}
    for clause in _CLAUSE.finditer(query):
        if clause["operator"]:
            operators.append(clause[0])
        else:
            terms["excluded" if clause["sign"] == "-" else "required"].append(clause["phrase"] or clause["word"])
    # A query that begins with # is answered with hashtags only.
    longest_term = max((term.lstrip("#") for term in terms["required"]), key=len, default="")
    return " ".join([longest_term, *operators]).strip() or query, terms


def matches_terms(post: Post, terms: dict[str, list[str]]) -> bool:
    text = _normalize_text(" ".join([post.title, post.text, *post.alt_texts, *post.poll_options]))
    has_required = all(_normalize_text(term) in text for term in terms["required"])
    return has_required and not any(
        re.search(rf"(?<!\w){re.escape(_normalize_text(term))}(?!\w)", text) for term in terms["excluded"]
    )


def _normalize_text(text: str) -> str:
    return " ".join(text.casefold().split())
