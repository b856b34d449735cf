"""Facebook's Pages, posts, comments and ads in the common model."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated
from urllib.parse import parse_qsl

from msgspec import Meta, Struct, field

from apicrawler.dates import platform_date
from apicrawler.model import Account, Post, Reference
from apicrawler.platforms.markup import written_links
from apicrawler.platforms.reading import counts, web_links

SITE = "https://www.facebook.com/"

# Ids become paths of later calls.
_Id = Annotated[str, Meta(pattern=r"\A[0-9]{1,30}(_[0-9A-Za-z]{1,210})?\Z")]
_HASHTAGS_IN = re.compile(r"(?<!\S)#(\w+)").findall
_IS_SHIM = re.compile(r"https?://(?:l|lm|www)\.facebook\.com/l\.php\?").match


class Named(Struct):
    id: _Id | None = None
    name: str | None = None


class Picture(Struct):
    """Facebook has a different wrapping for each kind."""

    url: str | None = None
    src: str | None = None
    source: str | None = None
    image: Picture | None = None
    data: Picture | None = None


class Attachment(Struct):
    url: str | None = None
    unshimmed_url: str | None = None
    target: Picture | None = None
    media: Picture | None = None
    subattachments: Attachments | None = None


class Attachments(Struct):
    data: list[Attachment] = []


class Count(Struct):
    count: int | None = None
    total_count: int | None = None
    summary: Count | None = None


class Location(Struct):
    city: str | None = None
    country: str | None = None


class Profile(Struct):
    id: _Id
    name: str | None = None
    username: str | None = None
    link: str | None = None
    about: str | None = None
    description: str | None = None
    website: str | None = None
    location: Location | None = None
    picture: Picture | None = None
    cover: Picture | None = None
    fan_count: int | None = None
    followers_count: int | None = None
    is_published: bool | None = None


class Message(Struct, kw_only=True):
    message: str | None = None
    message_tags: list[Named] | None = None
    author: Named | None = field(default=None, name="from")
    created_time: str | None = None
    permalink_url: str | None = None


class PagePost(Message, kw_only=True):
    id: _Id
    story: str | None = None
    updated_time: str | None = None
    full_picture: str | None = None
    parent_id: _Id | None = None
    place: Named | None = None
    attachments: Attachments | None = None
    shares: Count | None = None
    comments: Count | None = None
    reactions: Count | None = None


class Comment(Message, kw_only=True):
    id: _Id | None = None
    parent: Named | None = None
    attachment: Attachment | None = None
    like_count: int | None = None
    comment_count: int | None = None


class Ad(Struct):
    id: _Id | None = None
    page_id: _Id | None = None
    page_name: str | None = None
    ad_creation_time: str | None = None
    ad_delivery_start_time: str | None = None
    ad_snapshot_url: str | None = None
    ad_creative_bodies: list[str] | None = None
    ad_creative_link_titles: list[str] | None = None
    languages: list[str] | None = None
    # The names of older versions.
    ad_creative_body: str | None = None
    ad_creative_link_title: str | None = None


def query_of(url: str | None) -> dict[str, str]:
    return dict(parse_qsl((url or "").partition("#")[0].partition("?")[2]))


def _links(text: str, more: Iterable[str | None] = ()) -> list[str]:
    links = [*written_links(text), *more]
    return web_links(query_of(link).get("u", link) if link and _IS_SHIM(link) else link for link in links)


def _addresses(picture: Picture | None) -> list[str | None]:
    if picture is None:
        return []
    return [picture.url, picture.src, picture.source, *_addresses(picture.image), *_addresses(picture.data)]


def _flattened(attachments: Attachments | None) -> Iterator[Attachment]:
    for attachment in attachments.data if attachments else ():
        yield attachment
        yield from _flattened(attachment.subattachments)


def _total(edge: Count | None) -> int | None:
    return edge.summary.total_count if edge and edge.summary else None


def _account(account_id: str, name: str | None) -> Account:
    return Account(account_id, SITE + account_id, SITE + account_id, name=name or "")


def to_profile(page: Profile) -> Account:
    account, place = _account(page.id, page.name), page.location or Location()
    account.url = web_links([page.link, account.iri])[0]
    account.handle = page.username or ""
    account.description = "\n\n".join(filter(None, [page.about, page.description]))
    account.location = ", ".join(filter(None, [place.city, place.country]))
    account.avatar = next(iter(web_links(_addresses(page.picture))), "")
    account.media = web_links([account.avatar, *_addresses(page.cover)])
    sites = [word for word in (page.website or "").replace(",", " ").split() if "." in word[1:-2]]  # free text
    account.links = _links(account.description, (site if "://" in site else "http://" + site for site in sites))
    account.counts = counts(followers=page.followers_count, likes=page.fan_count)
    return account


def _post(source: Message, post_id: str, iri: str, attachments: list[Attachment]) -> Post:
    text, author = source.message or "", source.author
    return Post(
        id=post_id,
        iri=iri,
        url=web_links([source.permalink_url, iri])[0],
        text=text,
        author=_account(author.id, author.name) if author and author.id else None,
        created=platform_date(source.created_time),
        links=_links(text, (a.unshimmed_url or a.url or (a.target.url if a.target else None) for a in attachments)),
        media=web_links(url for attachment in attachments for url in _addresses(attachment.media)),
        tags=list(dict.fromkeys(_HASHTAGS_IN(text))),
        mentions=[
            SITE + tag.id for tag in source.message_tags or () if tag.id and not (tag.name or "").startswith("#")
        ],
    )


def to_post(source: PagePost) -> Post:
    post = _post(source, source.id, SITE + source.id, list(_flattened(source.attachments)))
    post.text = post.text or source.story or ""
    post.thread = f"{post.iri}#thread"
    post.modified = platform_date(source.updated_time)
    post.location = (source.place.name or "") if source.place else ""
    post.media = web_links([source.full_picture, *post.media])
    post.quotes = Reference(SITE + source.parent_id) if source.parent_id else None
    shares = source.shares.count if source.shares else None
    post.counts = counts(likes=_total(source.reactions), comments=_total(source.comments), shares=shares)
    return post


def to_comment(source: Comment, post_id: str) -> Post:
    """On other people's Pages a comment has no id, and only its permalink names it and its parent."""

    def iri(comment_id: str) -> str:
        return f"{SITE}{post_id}?comment_id={int(comment_id.rpartition('_')[2])}"

    named = query_of(source.permalink_url)
    comment_id = source.id or f"{post_id.rpartition('_')[2]}_{named.get('reply_comment_id') or named['comment_id']}"
    parent = (source.parent and source.parent.id) or ("reply_comment_id" in named and named.get("comment_id"))
    comment = _post(source, comment_id, iri(comment_id), [source.attachment] if source.attachment else [])
    comment.reply_to = iri(parent) if parent else SITE + post_id
    comment.thread = f"{SITE}{post_id}#thread"
    comment.counts = counts(likes=source.like_count, comments=source.comment_count)
    return comment


def to_ad(ad: Ad) -> Post:
    """The snapshot's address is useless without a token, so the public one stands in for it."""
    ad_id = ad.id or str(int(query_of(ad.ad_snapshot_url)["id"]))
    url = f"{SITE}ads/library/?id={ad_id}"
    text = "\n\n".join(dict.fromkeys(ad.ad_creative_bodies or [ad.ad_creative_body or ""]))
    return Post(
        id=ad_id,
        iri=url,
        url=url,
        text=text,
        title="\n".join(dict.fromkeys(ad.ad_creative_link_titles or [ad.ad_creative_link_title or ""])),
        author=_account(ad.page_id, ad.page_name) if ad.page_id else None,
        created=platform_date(ad.ad_delivery_start_time or ad.ad_creation_time),
        language=ad.languages[0] if ad.languages else "",
        links=_links(text),
    )
