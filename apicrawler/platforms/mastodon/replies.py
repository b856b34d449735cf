"""Mastodon's statuses and accounts as posts and accounts. A `uri` is global; an `id` holds on one server."""

from collections.abc import Iterable
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta, Raw, Struct

from apicrawler.dates import platform_date
from apicrawler.model import Account, Gap, Post, Reference, Request
from apicrawler.platforms.markup import Anchor, read_html
from apicrawler.platforms.mastodon.privacy import agrees
from apicrawler.platforms.odd_json import list_at, text_at
from apicrawler.platforms.reading import counts, each, web_links

_Name = Annotated[str, Meta(min_length=1)]
# Akkoma's id for a parent or a quoted post that it does not hold.
_UNKNOWN_ID = "_"


class Field(Struct):
    value: str | None = None


class Profile(Struct):
    id: _Name
    acct: _Name
    uri: str | None = None
    url: str | None = None
    display_name: str | None = None
    note: str | None = None
    avatar: str | None = None
    header: str | None = None
    created_at: str | None = None
    followers_count: int | None = None
    statuses_count: int | None = None
    fields: list[Field] | None = None
    bot: bool | None = None
    indexable: bool | None = None
    discoverable: bool | None = None
    noindex: bool | None = None
    suspended: Any = None
    #: The account to which this one has migrated.
    moved: Any = None


class Linked(Struct):
    """A mention, tag, card or attachment."""

    url: str | None = None
    remote_url: str | None = None
    name: str | None = None
    description: Any = None


class Quote(Struct):
    quoted_status: Status | None = None
    #: All that a nested quote gives.
    quoted_status_id: str | None = None
    #: On Akkoma and Fedibird, `quote` is the quoted status itself.
    uri: str | None = None
    url: str | None = None
    content: str | None = None
    account: Profile | None = None


class PleromaFields(Struct):
    quote: Quote | None = None
    quote_url: Any = None


class Status(Struct):
    id: _Name
    uri: _Name
    account: Profile
    url: str | None = None
    content: str | None = None
    spoiler_text: str | None = None
    created_at: str | None = None
    edited_at: str | None = None
    language: str | None = None
    in_reply_to_id: str | None = None
    reblog: Status | None = None
    quote: Quote | None = None
    card: Linked | None = None
    media_attachments: list[Linked] | None = None
    mentions: list[Linked] | None = None
    tags: list[Linked] | None = None
    replies_count: int | None = None
    reblogs_count: int | None = None
    favourites_count: int | None = None
    poll: Any = None
    pleroma: PleromaFields | None = None
    akkoma: Any = None


def status_path(status_id: str) -> str:
    return f"/api/v1/statuses/{quote(status_id, safe='')}"


def account_path(account_id: str) -> str:
    return f"/api/v1/accounts/{quote(account_id, safe='')}"


def to_author(profile: Profile, server: str) -> Account:
    iri = profile.uri or profile.url or server + account_path(profile.id)
    asked = {
        "bot": profile.bot,
        "indexable": profile.indexable,
        "discoverable": profile.discoverable,
        "noindex": profile.noindex,
    }
    return Account(
        id=iri,
        iri=iri,
        url=web_links([profile.url, iri, server + account_path(profile.id)])[0],
        handle=profile.acct if "@" in profile.acct else f"{profile.acct}@{server.partition('://')[2]}",
        name=profile.display_name or "",
        flags=[flag for flag, is_set in asked.items() if is_set],
    )


def to_profile(profile: Profile, server: str) -> Account:
    account = to_author(profile, server)
    account.description, anchors = read_html(profile.note or "")
    for field in profile.fields or ():
        anchors += read_html(field.value or "")[1]
    account.avatar = profile.avatar or ""
    account.created = platform_date(profile.created_at)
    account.links = web_links(_outward(anchors, set(), set()))
    account.media = web_links([profile.avatar, profile.header])
    account.counts = counts(followers=profile.followers_count, posts=profile.statuses_count)
    return account


def _outward(anchors: list[Anchor], mentioned: set[str | None], tags: set[str]) -> list[str | None]:
    """Other software leaves out the classes, so mentions and tags are also known by their URL and name."""
    return [
        anchor.href
        for anchor in anchors
        if "mention" not in anchor.classes
        and "hashtag" not in anchor.classes
        and anchor.href not in mentioned
        and not (anchor.text.startswith("#") and anchor.text[1:].lower() in tags)
    ]


def _is_wanted(status: Status, authors: str) -> bool:
    """A crawl has taken the others out of the reply, but the WARCs of version 0.1.0 hold them."""
    is_kept = agrees(authors, noindex=status.account.noindex, indexable=status.account.indexable)
    return is_kept and (status.reblog is None or _is_wanted(status.reblog, authors))


def _reference(status: Status, server: str) -> Reference:
    text = read_html(status.content or "")[0]
    return Reference(status.uri, status.url or "", text, to_author(status.account, server).iri)


def _quoted(quoting: Status, server: str, authors: str) -> Reference | None:
    pleroma = quoting.pleroma or PleromaFields()
    quote = quoting.quote or pleroma.quote or Quote()
    status = quote.quoted_status
    if status is None and quote.uri and quote.account:
        status = Status(quote.uri, quote.uri, quote.account, quote.url, quote.content)
    if status:
        return _reference(status, server) if _is_wanted(status, authors) else Reference(status.uri)
    if iri := text_at(quoting.akkoma, "quote_apid") or text_at(pleroma.quote_url):
        return Reference(iri)
    return Reference(server + status_path(quote.quoted_status_id)) if quote.quoted_status_id else None


def _get_parent_iri(status: Status, server: str) -> str:
    """Return the parent's `uri` where the server states it, else its alias, or "" for a post that is no reply."""
    if iri := text_at(status.akkoma, "in_reply_to_apid"):
        return iri
    parent_id = status.in_reply_to_id
    return server + status_path(parent_id) if parent_id and parent_id != _UNKNOWN_ID else ""


def to_post(status: Status, server: str, authors: str) -> Post:
    shown = status.reblog or status  # a boost is an empty wrapper
    text, anchors = read_html(shown.content or "")
    mentioned = [mention.url for mention in shown.mentions or () if mention.url]
    tags = [tag.name for tag in shown.tags or () if tag.name]
    links = _outward(anchors, set(mentioned), {tag.lower() for tag in tags})
    alias = server + status_path(status.id)
    return Post(
        id=status.uri,
        iri=status.uri,
        url=web_links([status.url, status.uri, alias])[0],
        alias=alias,
        local_id=status.id,
        text=text,
        title=shown.spoiler_text or "",
        author=to_author(status.account, server),
        created=platform_date(status.created_at),
        modified=platform_date(status.edited_at),
        language=shown.language or "",
        links=web_links([*links, shown.card.url if shown.card else None]),
        media=web_links(url for media in shown.media_attachments or () for url in (media.url, media.remote_url)),
        tags=tags,
        mentions=mentioned,
        reply_to=_get_parent_iri(status, server),
        quotes=_quoted(shown, server, authors),
        reposts=_reference(status.reblog, server) if status.reblog else None,
        counts=counts(likes=status.favourites_count, shares=status.reblogs_count, comments=status.replies_count),
        alt_texts=[alt for media in shown.media_attachments or () if (alt := text_at(media.description).strip())],
        poll_options=[title for option in list_at(shown.poll, "options") if (title := text_at(option, "title"))],
    )


def read_posts(raws: Iterable[Raw], request: Request, gaps: list[Gap]) -> list[Post]:
    authors = request.state["authors"]

    def convert(status: Status) -> Post | None:
        return to_post(status, request.server, authors) if _is_wanted(status, authors) else None

    posts = [post for post in each(raws, Status, convert, gaps, request.target) if post]
    by_alias = {post.alias: post.iri for post in posts}
    for post in posts:
        post.reply_to = by_alias.get(post.reply_to, post.reply_to)
    return posts
