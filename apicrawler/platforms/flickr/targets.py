"""Accounts, groups, photos and search terms, as people paste them."""

import re

from apicrawler.model import Params
from apicrawler.platforms.terms import check_quotes, with_phrases

SITE = "https://www.flickr.com/"
_HOST = r"(?:https?://)?(?:(?:www\.|m\.|secure\.)?flickr\.com|flic\.kr)/"
_REST = r"(?:[/?#&].*)?"
_FLAGS = re.IGNORECASE | re.ASCII
_NSID = re.compile(r"\d+@N\d\d", _FLAGS)
_ACCOUNT_URL = re.compile(rf"{_HOST}(?:photos|people)/(?!tags\b)([\w@-]+){_REST}", _FLAGS)
_GROUP = re.compile(rf"([\w@-]+)|{_HOST}groups/([\w@-]+){_REST}", _FLAGS)
_PHOTO = re.compile(
    rf"(\d+)|{_HOST}(?:photos/(?!tags/)[\w@%-]+/|photo\.gne\?id=)(\d+){_REST}"
    r"|(?:https?://)?\w+\.static\.?flickr\.com/\d+/(\d+)_.*",
    _FLAGS,
)
_BASE58 = "123456789abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ"
_SHORT_PHOTO = re.compile(rf"(?:https?://)?flic\.kr/p/([{_BASE58}]{{1,11}}){_REST}")


def _id_or_url(name: str, folder: str) -> tuple[str, str]:
    return ("id", name.upper()) if _NSID.fullmatch(name) else ("url", f"{SITE}{folder}/{name.lower()}/")


def account(target: str) -> tuple[str, str]:
    """An "id", a "url" or a "username". The name in a URL is no username, and may be somebody else's."""
    if _NSID.fullmatch(target):
        return "id", target.upper()
    if found := _ACCOUNT_URL.fullmatch(target.replace("%40", "@")):
        return _id_or_url(found[1], "photos")
    if (name := target.removeprefix("@").strip()) and not re.match(rf"{_HOST}|https?://", name, _FLAGS):
        return "username", name
    raise ValueError(f"expected an account as a username, an id such as 12345678@N00, or {SITE}photos/name")


def group(target: str) -> tuple[str, str]:
    """An "id" or a "url"."""
    if found := _GROUP.fullmatch(target.replace("%40", "@")):
        return _id_or_url(found[1] or found[2], "groups")
    raise ValueError(f"expected a group as an id such as 12345678@N00, or {SITE}groups/name")


def photo_id(target: str) -> str:
    if found := _PHOTO.fullmatch(target):
        return found[1] or found[2] or found[3]
    if found := _SHORT_PHOTO.fullmatch(target):
        return str(sum(_BASE58.index(digit) * 58**place for place, digit in enumerate(reversed(found[1]))))
    raise ValueError(f"expected a photo as its numeric id, {SITE}photos/name/id or https://flic.kr/p/code")


def check_term(term: str) -> None:
    check_quotes(term)
    if not term.strip('#" '):
        raise ValueError("expected a word, a phrase or a #tag")


def search_params(terms: list[str]) -> Params:
    """All the terms must match. Flickr's text search covers tags too."""
    if all(re.fullmatch(r"#[^,]+", term) for term in terms):
        return {"tags": ",".join(term[1:] for term in terms), "tag_mode": "all"}
    return {"text": with_phrases([term.removeprefix("#") for term in terms])}
