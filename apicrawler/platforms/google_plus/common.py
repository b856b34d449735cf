"""What the API and Takeout share: addresses and the HTML of posts. The same post gets the same IRI from both."""

import re
from urllib.parse import quote

from msgspec import Struct

from apicrawler.model import Account, Post
from apicrawler.platforms.markup import read_html
from apicrawler.platforms.reading import web_links

SITE = "https://plus.google.com/"
PERMALINK = re.compile(r"https?://plus\.google\.com/([^/]+)/posts/([\w-]+)", re.ASCII)
_PROFILE = re.compile(r"https?://plus\.google\.com/(\d+)/?", re.ASCII)
_HASHTAG = re.compile(r"https?://plus\.google\.com/s/%23")


def account_iri(account_id: str) -> str:
    return SITE + quote(account_id, safe="")


def api_iri(collection: str, item_id: str) -> str:
    return f"https://www.googleapis.com/plus/v1/{collection}/{quote(item_id, safe='')}"


def post_iri(url: str, author_id: str) -> str:
    """The permalink, with the author's number in place of a name that could change. Empty if there is none."""
    found = PERMALINK.match(url)
    return f"{account_iri(author_id or found[1])}/posts/{found[2]}" if found else ""


def to_account(account_id: str, name: str, url: str, avatar: str) -> Account | None:
    if not account_id:
        return None
    iri = account_iri(account_id)
    url = web_links([url, iri])[0]
    handle = url.removeprefix(SITE) if url.startswith(SITE + "+") else ""
    return Account(account_id, iri, url, handle, name, avatar=next(iter(web_links([avatar])), ""))


class Content(Struct):
    text: str
    links: list[str]
    tags: list[str]
    mentions: list[str]


def read_content(html: str) -> Content:
    text, anchors = read_html(html)
    content = Content(text.rstrip("\ufeff"), [], [], [])  # the editor ended texts with this mark
    for anchor in anchors:
        if _HASHTAG.match(anchor.href):
            content.tags.append(anchor.text.lstrip("#"))
        elif "proflink" in anchor.classes and (profile := _PROFILE.fullmatch(anchor.href)):
            content.mentions.append(account_iri(profile[1]))
        else:
            content.links.append(anchor.href)
    return content


def fill(post: Post, own: Content, links: list[str], media: list[str]) -> Post:
    post.text, post.tags, post.mentions = own.text, list(dict.fromkeys(own.tags)), list(dict.fromkeys(own.mentions))
    post.links, post.media = web_links([*own.links, *links]), web_links(media)
    return post
