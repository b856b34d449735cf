"""Accounts, posts and search terms, as people paste them."""

import re

_SITE = r"(?:https?://)?(?:www\.|mobile\.|m\.)?(?:x|twitter)\.com/(?:#!/)?"
_NOT_ACCOUNTS = "i|intent|search|hashtag|home|explore|settings|messages|notifications|compose|share"
_NUMBER, _NAME = r"([1-9]\d{0,18})", r"@?(\w{1,15})"
_HAS_OPERATORS = re.compile(r'["()]|\bOR\b|(?:^|\s)(?:-\S|[a-z_]+:\S)').search


def _bare_or_in_url(bare: str, path: str) -> re.Pattern[str]:
    """Only a URL may go on after the value: AC/DC is not the account @AC."""
    return re.compile(rf"{bare}|{_SITE}{path}(?:[/?#&].*)?", re.IGNORECASE | re.ASCII)


_USER_ID = _bare_or_in_url(rf"(?:id:)?{_NUMBER}", rf"(?:i/user/|intent/user\?user_id=){_NUMBER}")
_USER_NAME = _bare_or_in_url(_NAME, rf"(?:intent/(?:user|follow)\?screen_name=|(?!(?:{_NOT_ACCOUNTS})\b)){_NAME}")
_POST_ID = _bare_or_in_url(_NUMBER, rf"(?:\w+|i/web)/status(?:es)?/{_NUMBER}")


def _id_in(pattern: re.Pattern[str], target: str) -> str | None:
    """Ids have 63 bits, and one bad value would fail the look-up of a hundred."""
    found = pattern.fullmatch(target)
    return number if found and int(number := found[1] or found[2]) < 2**63 else None


def account(target: str) -> tuple[str, str]:
    """("id", number) or ("name", handle). A handle made of digits needs its @."""
    if number := _id_in(_USER_ID, target):
        return "id", number
    if found := _USER_NAME.fullmatch(target):
        return "name", (found[1] or found[2]).lower()
    raise ValueError("expected an account as @name, a numeric id or https://x.com/name")


def post_id(target: str) -> str:
    if number := _id_in(_POST_ID, target):
        return number
    raise ValueError("expected a post as its numeric id or https://x.com/name/status/id")


def check_term(term: str) -> None:
    unquoted = re.sub(r'"[^"]*"', "", term)
    depth = 0
    for character in unquoted:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
    if depth or '"' in unquoted:
        raise ValueError("its quotes or parentheses are not balanced")


def search_query(terms: list[str]) -> str:
    """One query in which all the terms must match. Several plain words in one term are a phrase."""
    parts = []
    for term in terms:
        several = len(term.split()) > 1
        if term in ("OR", "AND") or (several and not _HAS_OPERATORS(term)):
            term = f'"{term}"'
        elif len(terms) > 1 and several and "OR" in term.split():
            term = f"({term})"
        parts.append(term)
    return " ".join(parts)
