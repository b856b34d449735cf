"""Pages and posts, as people paste them."""

import re
from urllib.parse import parse_qsl, urlsplit

_FLAGS = re.ASCII | re.IGNORECASE
_ON_SITE = re.compile(r"(?:https?://)?((?:[a-z-]+\.)?(?:facebook|fb)\.com/.*)", _FLAGS).fullmatch
_NAME = r"[a-z0-9][a-z0-9.]{0,99}"
_POST = r"\d{1,30}|pfbid[a-z0-9]{1,200}"
_PAGE_PATH = re.compile(
    rf"/(?:(?:pages|people)/.+?/|(?:p/)?[^/]+-)(\d{{5,30}})(?:/.*)?|/(?:pg/)?({_NAME})(?:/.*)?", _FLAGS
)
# "me" and "app" would be the token's owner.
_NOT_PAGES = (
    "me",
    "app",
    "groups",
    "events",
    "share",
    "watch",
    "reel",
    "photo",
    "pages",
    "people",
    "p",
    "ads",
    "search",
)


def _address(target: str) -> tuple[str, dict[str, str]] | None:
    found = _ON_SITE(target)
    if not found:
        return None
    url = urlsplit("//" + found[1])
    return url.path, dict(parse_qsl(url.query))


def _is_page(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name, _FLAGS)) and name not in _NOT_PAGES and not name.endswith(".php")


def page(target: str) -> str:
    """Its id or its user name."""
    name = target.removeprefix("@")
    if address := _address(target):
        path, query = address
        found = _PAGE_PATH.fullmatch(path)
        name = query.get("id", "") if path == "/profile.php" else (found[1] or found[2]) if found else ""
    if not _is_page(name.lower()):
        raise ValueError("expected a Page as @name, a numeric id or https://www.facebook.com/name")
    return name.lower()


def post(target: str) -> tuple[str, str]:
    """Its Page's id or user name, and its own part of the id."""
    owner, _, number = target.partition("_")
    if address := _address(target):
        path, query = address
        if found := re.fullmatch(r"/([^/_]+)(?:/posts/(?:[^/]+/)?|_)([^/]+)/?", path):
            owner, number = found.groups()
        else:
            owner, number = query.get("id", ""), query.get("story_fbid", "")
    if not (_is_page(owner.lower()) and re.fullmatch(_POST, number, _FLAGS)):
        raise ValueError("expected a post as PAGEID_POSTID or https://www.facebook.com/name/posts/id")
    return owner.lower(), number
