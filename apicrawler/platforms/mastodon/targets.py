"""Tags, accounts and posts, as people paste them."""

import re
import unicodedata
from typing import NamedTuple
from urllib.parse import unquote

from apicrawler.platforms.mastodon.ids import ULID_PATTERN
from apicrawler.platforms.terms import with_phrases
from apicrawler.urls import origin

_SERVER = r"(?P<server>https?://[^/@\s]++|[^/@\s.]++\.[^/@\s]++)"
_END = r"/?(?:[?#].*)?"
_NAME = r"(?P<name>\w[\w.-]*)(?:@(?P<domain>[\w.:-]+))?"
_HANDLE = re.compile(rf"(?:acct:)?@?{_NAME}")
_PROFILE = re.compile(rf"{_SERVER}/(?:(?:web/|deck/)?@|users/){_NAME}(?:/(?:with_replies|media))?{_END}")
_ACCOUNT_ID = re.compile(
    rf"(?:{_SERVER}/(?:ap/users|web/accounts)/|id:|(?=(?:\d+|{ULID_PATTERN})$))(?P<id>[A-Za-z0-9]{{1,64}}){_END}"
)
_HAS_OPERATORS = re.compile(r'"|(?:^|\s)(?:-|\w+:)\S').search
_POST = re.compile(
    rf"(?:{_SERVER}/(?:(?:web/|deck/)?@[^/]+/(?:statuses/)?|(?:[\w/.-]+/)?statuses/|notice/))?"
    rf"(?P<id>(?=[A-Za-z]*\d)[A-Za-z0-9]{{1,64}})(?:/activity|/embed)?{_END}"
)


class AccountTarget(NamedTuple):
    #: One of `id` and `acct` is set.
    id: str
    acct: str
    #: The server that the target itself names, if any.
    server: str


def tag(target: str) -> str:
    if found := re.fullmatch(rf"{_SERVER}/tags?/(?P<tag>[^/?#]+){_END}", target):
        target = unquote(found["tag"])
    name = unicodedata.normalize("NFC", target.lstrip("#\uff03"))
    if not name or not all(c in "_\u00b7\u30fb\u200c" or unicodedata.category(c)[0] in "LMN" for c in name):
        raise ValueError(
            "expected one hashtag of letters and digits, such as #opendata; give each as its own parameter"
        )
    return name


def account(target: str) -> AccountTarget:
    if found := _ACCOUNT_ID.fullmatch(target):
        return AccountTarget(found["id"], "", origin(found["server"]) if found["server"] else "")
    if found := _PROFILE.fullmatch(target):
        server = origin(found["domain"] or found["server"])
        return AccountTarget("", f"{found['name']}@{server.partition('://')[2]}", server)
    if found := _HANDLE.fullmatch(target):
        if found["domain"]:
            return AccountTarget("", f"{found['name']}@{found['domain'].lower()}", origin(found["domain"]))
        return AccountTarget("", found["name"], "")
    raise ValueError("expected an account as @name, @name@server, https://server/@name or id:ID")


def post(target: str) -> tuple[str, str]:
    """The id, and the server on which it holds if the target names one."""
    if found := _POST.fullmatch(target):
        return found["id"], origin(found["server"]) if found["server"] else ""
    raise ValueError("expected a post as its id or https://server/@name/id")


def search_query(terms: list[str]) -> str:
    return with_phrases(terms, _HAS_OPERATORS)
