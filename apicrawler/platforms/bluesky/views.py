"""Bluesky's views of posts and profiles, as our model. A post's record is whatever its author's client wrote."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

from apicrawler.dates import platform_date
from apicrawler.model import Account, Post, Reference
from apicrawler.platforms.bluesky.targets import account_iri, post_iri
from apicrawler.platforms.markup import written_links
from apicrawler.platforms.odd_json import list_at, text_at, value_at
from apicrawler.platforms.reading import counts, web_links

View = dict[str, Any]
_LOGGED_IN_ONLY = "!no-unauthenticated"


class Listed(NamedTuple):
    post: Post
    #: "sortAt", by which Bluesky sorts and filters: the earlier of the claimed time and `indexed`.
    #: Both are None for the odd post that is dated to the year 0.
    sorted_at: float | None
    indexed: float | None


def _date(value: Any, *path: str) -> datetime | None:
    return platform_date(text_at(value, *path))


def _counts(view: View, **names: str) -> dict[str, int]:
    return counts(**{kind: view[name] for kind, name in names.items() if isinstance(view.get(name), int)})


def _iri(build: Callable[[str], str], name: str) -> str:
    """Empty for what names something else, such as a quoted feed."""
    try:
        return build(name) if name else ""
    except ValueError:
        return ""


def _distinct(values: list[Any]) -> list[str]:
    return list(dict.fromkeys(value for value in values if value and isinstance(value, str)))


def to_author(view: View) -> Account:
    iri, handle = account_iri(view["did"]), text_at(view, "handle")
    asked = any(text_at(label, "val") == _LOGGED_IN_ONLY and not label.get("neg") for label in list_at(view, "labels"))
    return Account(
        view["did"],
        iri,
        url=web_links([iri])[0],
        handle="" if handle == "handle.invalid" else handle,
        name=text_at(view, "displayName"),
        flags=[_LOGGED_IN_ONLY] if asked else [],
    )


def to_profile(view: View) -> Account:
    account = to_author(view)
    account.description, account.created = text_at(view, "description"), _date(view, "createdAt")
    account.avatar = "".join(web_links([text_at(view, "avatar")]))
    profile_links = [text_at(link, "url") for link in list_at(view, "links")]
    account.links = web_links([*profile_links, text_at(view, "website"), *written_links(account.description)])
    account.media = web_links([account.avatar, text_at(view, "banner")])
    account.counts = _counts(view, followers="followersCount", posts="postsCount")
    return account


def _get_images(embed: Any) -> list[Any]:
    return list_at(embed, "images") + list_at(embed, "items")


def _get_alt_texts(embed: Any) -> list[str]:
    """A video embed has its own `alt`."""
    return [alt_text for source in (*_get_images(embed), embed) if (alt_text := text_at(source, "alt")).strip()]


def _normalize_link(link: str) -> str:
    return unquote(link).lower().split("://", 1)[-1].removeprefix("www.").rstrip("/")


def _find_plain_links(text: str, declared_links: list[str]) -> list[str]:
    """Return the URLs in `text`, except the display forms of `declared_links`: without a scheme, or truncated."""
    links = written_links(text)
    if not links or not declared_links:
        return links
    declared, normalized_text = set(map(_normalize_link, declared_links)), unquote(text).lower()

    def is_display_form(link: str) -> bool:
        return link in declared or (
            any(full_link.startswith(link) for full_link in declared)
            and re.search(rf"{re.escape(link)}[^\w\s]{{0,3}}(?:\.\.\.|\u2026)", normalized_text) is not None
        )

    return [link for link in links if not is_display_form(_normalize_link(link))]


def _media(embed: Any) -> list[str]:
    pictures = [text_at(picture, "fullsize") for picture in _get_images(embed)]
    return [*pictures, text_at(embed, "playlist"), text_at(embed, "thumbnail"), text_at(embed, "external", "thumb")]


def _quoted(view: View) -> Reference | None:
    for quoted in (value_at(source, "embed", *path) for source in (view, view["record"]) for path in _QUOTE_PATHS):
        if iri := _iri(post_iri, text_at(quoted, "uri")):
            author = _iri(account_iri, text_at(quoted, "author", "did"))
            return Reference(iri, web_links([iri])[0], text_at(quoted, "value", "text"), author)
    return None


_QUOTE_PATHS = (("record",), ("record", "record"))


def to_post(view: View) -> Post:
    iri, record = post_iri(view["uri"]), view["record"]
    features = [feature for facet in list_at(record, "facets") for feature in list_at(facet, "features")]
    # Clients misspell `$type`, so features and embeds are known by their fields.
    embeds = [value_at(source, "embed", *path) for source in (view, record) for path in ((), ("media",))]
    text = text_at(record, "text")
    links = web_links([*(text_at(f, "uri") for f in features), *(text_at(e, "external", "uri") for e in embeds)])
    return Post(
        view["uri"],
        iri,
        web_links([iri])[0],
        text,
        author=to_author(view["author"]),
        created=_date(record, "createdAt") or _date(view, "indexedAt"),
        modified=_date(view, "editedAt"),
        language=next(iter(_distinct(list_at(record, "langs"))), ""),
        links=list(dict.fromkeys(links + web_links(_find_plain_links(text, links)))),
        media=web_links(url for embed in embeds[:2] for url in _media(embed)),
        tags=_distinct([text_at(feature, "tag") for feature in features] + list_at(record, "tags")),
        mentions=_distinct([_iri(account_iri, text_at(feature, "did")) for feature in features]),
        reply_to=_iri(post_iri, text_at(record, "reply", "parent", "uri")),
        thread=f"{_iri(post_iri, text_at(record, 'reply', 'root', 'uri')) or iri}#thread",
        quotes=_quoted(view),
        counts=_counts(view, likes="likeCount", shares="repostCount", comments="replyCount"),
        alt_texts=[alt_text for embed in embeds[2:] for alt_text in _get_alt_texts(embed)],
    )


def _listed(post: Post, indexed: datetime | None) -> Listed:
    times = [moment.timestamp() for moment in (post.created, indexed) if moment]
    return Listed(post, min(times), times[-1]) if times else Listed(post, None, None)


def search_result(view: View) -> Listed:
    return _listed(to_post(view), _date(view, "indexedAt"))


def feed_item(item: View) -> Listed:
    if not text_at(item, "reason", "$type").endswith("#reasonRepost"):
        return search_result(item["post"])
    original, reason = to_post(item["post"]), item["reason"]
    by = to_author(reason["by"])
    # Not every reply gives the repost's own URI, so the IRI does without it.
    iri = f"{original.iri}#repost-{by.id}"
    repost = Post(
        text_at(reason, "uri") or iri,
        iri,
        original.url,
        original.text,
        author=by,
        created=_date(reason, "indexedAt"),
        language=original.language,
        links=original.links,
        media=original.media,
        alt_texts=original.alt_texts,
        reposts=Reference(original.iri, original.url, original.text, account_iri(item["post"]["author"]["did"])),
    )
    return _listed(repost, repost.created)
