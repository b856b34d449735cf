"""Search terms, for the platforms that take a phrase in double quotes."""

from collections.abc import Callable


def check_quotes(term: str) -> None:
    if term.count('"') % 2:
        raise ValueError("its quotes are not balanced")


def with_phrases(terms: list[str], has_operators: Callable[[str], object] = lambda term: '"' in term) -> str:
    """One query. Several plain words in one term are a phrase."""
    return " ".join(f'"{term}"' if len(term.split()) > 1 and not has_operators(term) else term for term in terms)
