"""The v1 API's replies as posts and accounts."""

import re
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from apicrawler.dates import platform_date
from apicrawler.model import Account, Post, Reference
from apicrawler.platforms.google_plus.common import account_iri, api_iri, fill, post_iri, read_content, to_account
from apicrawler.platforms.odd_json import list_at, value_at
from apicrawler.platforms.reading import counts, rewrite, web_links
from apicrawler.redaction import REDACTED

_Id = Annotated[str, Meta(min_length=1)]
_ECHO = re.compile(rb'"(?:selfLink|nextLink)"\s*:\s*"(?:[^"\\]|\\.)*')
# Google wrote & and = in JSON as escapes, too.
_KEY = re.compile(rb"((?:[?&]|\\u0026)(?:key|access_token|oauth_token)(?:=|\\u003[dD]))(?:(?!\\u0026)[^&#])+")


class Address(Struct, frozen=True):
    url: str = ""


class Total(Struct, frozen=True, rename="camel"):
    total_items: int | None = None


class Actor(Struct, frozen=True, rename="camel"):
    id: str = ""
    display_name: str = ""
    url: str = ""
    image: Address = Address()

    def account(self) -> Account | None:
        return to_account(self.id, self.display_name, self.url, self.image.url)


class Thumbnail(Struct):
    url: str = ""
    image: Address = Address()
    description: str = ""


class Attachment(Thumbnail, rename="camel"):
    object_type: str = ""
    content: str = ""
    full_image: Address = Address()
    embed: Address = Address()
    thumbnails: list[Thumbnail] = []

    def get_image_descriptions(self) -> list[str]:
        """The `content` of an article or a video is the linked site's text, so only a photo's is included."""
        own = self.content if self.object_type == "photo" else ""
        return [text for text in (own, *(thumbnail.description for thumbnail in self.thumbnails)) if text]


class Body(Struct):
    id: str = ""
    url: str = ""
    content: str = ""
    actor: Actor = Actor()
    attachments: list[Attachment] = []
    replies: Total = Total()
    plusoners: Total = Total()
    resharers: Total = Total()


class Entry(Struct, rename="camel"):
    id: _Id
    object: Body
    actor: Actor = Actor()
    published: str = ""
    updated: str = ""


class Activity(Entry, rename="camel"):
    url: str = ""
    verb: str = "post"
    annotation: str = ""
    place_name: str = ""
    address: str = ""


class Parent(Struct):
    id: _Id
    url: str = ""


class Comment(Entry, rename="camel"):
    in_reply_to: list[Parent] = []
    plusoners: Total = Total()


class Value(Struct):
    value: str = ""


class Cover(Struct, frozen=True, rename="camel"):
    cover_photo: Address = Address()


class Person(Actor, frozen=True, rename="camel"):
    about_me: str = ""
    tagline: str = ""
    urls: list[Value] = []
    places_lived: list[Value] = []
    cover: Cover = Cover()
    circled_by_count: int | None = None


class Feed(Struct, rename="camel"):
    kind: str
    items: list[Raw] = []
    next_page_token: str = ""


def _post(entry: Entry, iri: str, url: str) -> Post:
    return Post(
        entry.id,
        iri,
        web_links([url, iri])[0],
        author=entry.actor.account(),
        created=platform_date(entry.published),
        modified=platform_date(entry.updated),
    )


def to_post(activity: Activity) -> Post:
    body, by_id = activity.object, api_iri("activities", activity.id)
    post = _post(activity, post_iri(activity.url, activity.actor.id) or by_id, activity.url)
    post.alias = by_id if post.iri != by_id else ""  # comments know their post only by this id
    post.location = activity.place_name or activity.address
    post.counts = counts(
        likes=body.plusoners.total_items, shares=body.resharers.total_items, comments=body.replies.total_items
    )
    parts = [part for attached in body.attachments for part in (attached, *attached.thumbnails)]
    links, media = [part.url for part in parts], [part.image.url for part in parts]
    media += [address.url for attached in body.attachments for address in (attached.full_image, attached.embed)]
    post.alt_texts = [text for attached in body.attachments for text in attached.get_image_descriptions()]
    content = read_content(body.content)
    if activity.verb != "share":
        return fill(post, content, links, media)
    fill(post, read_content(activity.annotation), content.links + links, media)
    original = post_iri(body.url, body.actor.id) or (body.id and api_iri("activities", body.id))
    return sharing(post, original, body.url, content.text, body.actor.id)


def sharing(post: Post, iri: str, url: str, text: str, author_id: str) -> Post:
    """A share with words of its own is a quote. One without them repeats the original's."""
    if iri:
        original = Reference(iri, web_links([url, iri])[0], text, author_id and account_iri(author_id))
        post.quotes, post.reposts = (original, None) if post.text else (None, original)
    post.text = post.text or text
    return post


def to_comment(comment: Comment) -> Post:
    parent = next(iter(comment.in_reply_to), None)
    # A comment had no page of its own.
    url = f"{parent.url}#{comment.id}" if parent and parent.url else ""
    post = _post(comment, api_iri("comments", comment.id), url)
    post.reply_to = api_iri("activities", parent.id) if parent else ""
    post.counts = counts(likes=comment.plusoners.total_items)
    return fill(post, read_content(comment.object.content), [], [])


def to_profile(person: Person) -> Account | None:
    if account := person.account():
        about = read_content(person.about_me)
        account.description = about.text or person.tagline
        account.location = next((place.value for place in person.places_lived), "")
        account.links = web_links([*(link.value for link in person.urls), *about.links])
        account.media = web_links([person.image.url, person.cover.cover_photo.url])
        account.counts = counts(followers=person.circled_by_count)
    return account


def without_echoed_keys(body: bytes) -> bytes:
    """A replayed reply repeats the query of whoever first asked for it, with their key."""
    return _ECHO.sub(lambda link: _KEY.sub(rb"\1" + REDACTED.encode(), link[0]), body)


def without_limited_posts(body: bytes) -> bytes | None:
    """A key sees only public posts, but a replay may hold what a signed-in user saw."""

    def is_limited(item: Any) -> bool:
        audience = value_at(item, "access", "items")
        return audience is not None and all(value_at(entry, "type") != "public" for entry in list_at(audience))

    def remove(feed: dict[str, Any]) -> bool:
        items = feed.get("items", [])
        feed["items"] = [item for item in items if not is_limited(item)]
        return len(feed["items"]) < len(items)

    return rewrite(body, remove) if b'"access"' in body else None
