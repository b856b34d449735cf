"""A post's file in a Takeout export. Its format is not the API's, and any key may be absent."""

import re
from typing import Any
from urllib.parse import quote

from msgspec import Raw, Struct

from apicrawler.dates import platform_date
from apicrawler.model import Account, Gap, Post
from apicrawler.platforms.google_plus.common import PERMALINK, SITE, api_iri, fill, post_iri, read_content, to_account
from apicrawler.platforms.google_plus.replies import sharing
from apicrawler.platforms.odd_json import list_at, text_at
from apicrawler.platforms.reading import counts, each, rewrite, web_links

_POST_NAME = re.compile(r"users/[^/]+/posts/[^/]+")
_PUBLIC = "CIRCLE_TYPE_PUBLIC"


def is_post(document: Any) -> bool:
    """By its keys: folder names are translated, and photos' side files share the folder."""
    return isinstance(document, dict) and bool(
        "postAcl" in document
        or _POST_NAME.fullmatch(str(document.get("resourceName")))
        or ("author" in document and PERMALINK.match(str(document.get("url"))))
    )


def is_public(document: dict[str, Any]) -> bool:
    """Only if the file says so. It does not tell whether a community, a collection or an event was public."""
    match document.get("postAcl"):
        case {"isPublic": stated}:
            return stated is True
        case {"visibleToStandardAcl": {"circles": list(circles)}}:
            return any(isinstance(circle, dict) and circle.get("type") == _PUBLIC for circle in circles)
    return False


def without_private_audience(body: bytes) -> bytes | None:
    """A public post may also have been sent to people and circles, whose names only its author saw.

    The names of the voters in a poll are removed too.
    """

    def remove(document: dict[str, Any]) -> bool:
        audience = document["postAcl"].get("visibleToStandardAcl") or {}
        if not isinstance(audience, dict):
            return bool(document["postAcl"].pop("visibleToStandardAcl"))
        circles = audience.get("circles") or []
        standard = [each for each in list_at(circles) if text_at(each, "type") not in ("", "CIRCLE_TYPE_USER_CIRCLE")]
        audience["circles"] = standard
        return bool(audience.pop("users", None)) or standard != circles

    def remove_voters(document: dict[str, Any]) -> bool:
        choices = [choice for choice in list_at(document, "poll", "choices") if isinstance(choice, dict)]
        return bool([choice.pop("votes") for choice in choices if choice.get("votes")])

    return rewrite(body, lambda document: remove(document) | remove_voters(document))


def without_nulls(value: Any) -> Any:
    """A null says the same as an absent key, and must not cost the post."""
    if isinstance(value, dict):
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


class Person(Struct, frozen=True, rename="camel"):
    resource_name: str = ""
    display_name: str = ""
    profile_page_url: str = ""
    avatar_image_url: str = ""

    @property
    def id(self) -> str:
        return self.resource_name.removeprefix("users/") or self.profile_page_url.rstrip("/").rpartition("/")[2]

    def account(self) -> Account | None:
        return to_account(self.id, self.display_name, self.profile_page_url, self.avatar_image_url)


class Link(Struct, frozen=True, rename="camel"):
    url: str = ""
    image_url: str = ""
    description: str = ""


class Album(Struct, frozen=True):
    media: tuple[Link, ...] = ()


class Poll(Link, frozen=True):
    choices: tuple[Link, ...] = ()


class Place(Struct, frozen=True, rename="camel"):
    display_name: str = ""
    physical_address: str = ""


class Entry(Struct, rename="camel"):
    url: str = ""
    resource_name: str = ""
    creation_time: str = ""
    update_time: str = ""
    author: Person = Person()
    content: str = ""
    link: Link = Link()
    media: Link = Link()
    album: Album = Album()
    poll: Poll = Poll()

    def pictures(self) -> list[str]:
        previews = [part.image_url for part in (self.link, self.poll, *self.poll.choices)]
        return [part.url for part in (self.media, *self.album.media)] + previews

    def post(self, post_id: str, iri: str, url: str) -> Post:
        post = Post(post_id, iri, web_links([url, iri])[0], author=self.author.account())
        post.created, post.modified = platform_date(self.creation_time), platform_date(self.update_time)
        post.alt_texts = [image.description for image in (self.media, *self.album.media) if image.description]
        post.poll_options = [choice.description for choice in self.poll.choices if choice.description]
        return fill(post, read_content(self.content), [self.link.url], self.pictures())

    def named_iri(self) -> str:
        return self.resource_name and SITE + quote(self.resource_name)


class ExportedComment(Entry, rename="camel"):
    comment_activity_id: str = ""


class ExportedPost(Entry, rename="camel"):
    activity_id: str = ""
    reshared_post: Entry | None = None
    location: Place = Place()
    comments: list[Raw] = []
    plus_ones: list[Raw] = []
    reshares: list[Raw] = []


def to_posts(exported: ExportedPost, gaps: list[Gap], target: str) -> list[Post]:
    """The post, then its comments."""
    by_id = exported.activity_id and api_iri("activities", exported.activity_id)
    if not (iri := post_iri(exported.url, exported.author.id) or by_id or exported.named_iri()):
        raise ValueError('expected "url", "activityId" or "resourceName"')
    post = exported.post(exported.activity_id or exported.resource_name or iri, iri, exported.url)
    post.alias = by_id if by_id != iri else ""
    post.location = exported.location.display_name or exported.location.physical_address
    post.counts = counts(likes=len(exported.plus_ones), shares=len(exported.reshares), comments=len(exported.comments))
    if original := exported.reshared_post:
        content, author_id = read_content(original.content), original.author.id
        post.links = web_links([*post.links, *content.links, original.link.url])
        post.media = web_links([*post.media, *original.pictures()])
        sharing(post, post_iri(original.url, author_id) or original.named_iri(), original.url, content.text, author_id)

    places = iter(range(len(exported.comments)))

    def to_comment(comment: ExportedComment) -> Post:
        by_place = f"{iri}#comment-{next(places)}"
        api_id = comment.comment_activity_id
        own_iri = api_iri("comments", api_id) if api_id else comment.named_iri() or by_place
        own_id = api_id or comment.resource_name or by_place
        reply = comment.post(own_id, own_iri, f"{post.url}#{own_id.rpartition('/')[2]}")
        reply.reply_to = iri
        return reply

    return [post, *each(exported.comments, ExportedComment, to_comment, gaps, target)]
