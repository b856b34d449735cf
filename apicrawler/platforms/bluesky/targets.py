"""Accounts, posts and search terms, as people paste them, and the addresses that we give them."""

import re
from urllib.parse import unquote

from apicrawler.platforms.terms import with_phrases

_SITE = r"(?i:(?:https?://)?(?:www\.)?bsky\.app)/profile/"
_DID = r"did:[a-z]+:(?:[\w.:-]|%[0-9A-Fa-f]{2}){1,2000}(?<!:)"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_ACTOR = rf"@?({_DID}|(?:{_LABEL}\.)+(?=[A-Za-z]){_LABEL})"
_KEY = r"((?!\.\.?(?:$|[/?#]))[\w.:~-]{1,512})"
_REST = r"(?:[/?#].*)?"
_ACCOUNT = re.compile(rf"(?:at://)?{_ACTOR}|{_SITE}{_ACTOR}{_REST}", re.ASCII)
_POST = re.compile(rf"at://{_ACTOR}/app\.bsky\.feed\.post/{_KEY}|{_SITE}{_ACTOR}/post/{_KEY}{_REST}", re.ASCII)
_LONGEST_HANDLE = 253
_HAS_OPERATORS = re.compile(r'["()|]|\bOR\b|(?:^|\s)(?:[-#@]\S|[a-z]+:\S)').search


def is_did(actor: str) -> bool:
    return actor.startswith("did:")


def _parts(pattern: re.Pattern[str], target: str, expected: str) -> list[str]:
    """Strict, because one bad value would fail the look-up of 25."""
    if found := pattern.fullmatch(unquote(target) if "/did%3a" in target.lower() else target):
        actor, *rest = filter(None, found.groups())
        if is_did(actor):
            return [actor, *rest]
        if len(actor) <= _LONGEST_HANDLE:
            return [actor.lower(), *rest]
    raise ValueError(f"expected {expected}")


def account(target: str) -> str:
    """A DID, or a handle in lower case."""
    expected = "an account as its whole handle (@name.bsky.social), its DID or https://bsky.app/profile/HANDLE"
    return _parts(_ACCOUNT, target, expected)[0]


def post(target: str) -> tuple[str, str]:
    """The account and the record key."""
    actor, key = _parts(_POST, target, "a post as its at:// URI or https://bsky.app/profile/HANDLE/post/KEY")
    return actor, key


def post_uri(did: str, key: str) -> str:
    return f"at://{did}/app.bsky.feed.post/{key}"


def account_iri(actor: str) -> str:
    return f"https://bsky.app/profile/{account(actor)}"


def post_iri(uri: str) -> str:
    """An at:// URI is no legal IRI: the colons of its DID read as a port."""
    did, key = post(uri)
    return f"{account_iri(did)}/post/{key}"


def search_query(terms: list[str]) -> str:
    return with_phrases(terms, _HAS_OPERATORS)
