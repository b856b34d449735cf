"""YouTube's resources, and how they map to posts and accounts."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qs, quote, urlsplit

from msgspec import Raw, Struct, field

from apicrawler.dates import platform_date
from apicrawler.model import Account, Post
from apicrawler.platforms.markup import read_html, written_links
from apicrawler.platforms.reading import counts, web_links

SITE = "https://www.youtube.com/"

_REDIRECT = re.compile(r"https?://(?:www\.|m\.)?youtube\.com/redirect\?").match
_TIME_STAMP_OR_HASHTAG = re.compile(r"\d+(?::\d\d)+|#.*").fullmatch


class _Shape(Struct, rename="camel"):
    pass


class _PageInfo(_Shape):
    total_results: int | None = None


class Reply(_Shape):
    #: Required, so that a stranger's JSON is not taken for an empty list.
    kind: str
    items: list[Raw] | None = None
    next_page_token: str | None = None
    page_info: _PageInfo = field(default_factory=_PageInfo)


class _Image(_Shape):
    url: str = ""
    width: int = 0


class _Snippet(_Shape):
    published_at: str | None = None
    title: str = ""
    description: str = ""
    channel_id: str = ""
    channel_title: str = ""
    custom_url: str = ""
    country: str = ""
    default_language: str = ""
    default_audio_language: str = ""
    tags: list[str] = []
    thumbnails: dict[str, _Image] = {}

    @property
    def picture(self) -> list[str]:
        """The largest one, if there is any."""
        return web_links(image.url for image in sorted(self.thumbnails.values(), key=lambda image: image.width)[-1:])


class _Statistics(_Shape):
    view_count: int | None = None
    like_count: int | None = None
    comment_count: int | None = None
    subscriber_count: int | None = None
    video_count: int | None = None


class _VideoPointer(_Shape):
    video_id: str = ""
    video_published_at: str | None = None


class SearchResult(_Shape):
    id: _VideoPointer
    snippet: _Snippet


class _EntrySnippet(_Shape):
    resource_id: _VideoPointer
    #: When the video was added to the playlist.
    published_at: str | None = None


class Entry(_Shape):
    snippet: _EntrySnippet
    content_details: _VideoPointer = field(default_factory=_VideoPointer)


class _Recording(_Shape):
    location_description: str = ""


class Video(_Shape):
    id: str
    snippet: _Snippet
    statistics: _Statistics = field(default_factory=_Statistics)
    recording_details: _Recording = field(default_factory=_Recording)


class VideoStatistics(_Shape):
    statistics: _Statistics


class _ChannelDetails(_Shape):
    related_playlists: dict[str, str] = {}


class _Branding(_Shape):
    image: dict[str, object] = {}


class Channel(_Shape):
    id: str
    snippet: _Snippet
    statistics: _Statistics = field(default_factory=_Statistics)
    content_details: _ChannelDetails = field(default_factory=_ChannelDetails)
    branding_settings: _Branding = field(default_factory=_Branding)

    @property
    def uploads(self) -> str:
        return self.content_details.related_playlists.get("uploads") or "UU" + self.id[2:]


class _CommentSnippet(_Shape):
    text_display: str = ""
    text_original: str = ""
    author_display_name: str = ""
    author_profile_image_url: str = ""
    author_channel_id: dict[str, str] = {}
    image_url: str = ""
    parent_id: str = ""
    like_count: int | None = None
    published_at: str | None = None
    updated_at: str | None = None


class Comment(_Shape):
    id: str
    snippet: _CommentSnippet


class _ThreadSnippet(_Shape):
    top_level_comment: Comment
    total_reply_count: int = 0


class Thread(_Shape):
    snippet: _ThreadSnippet
    replies: dict[str, list[Raw]] = {}


def seconds(text: str | None) -> float | None:
    moment = platform_date(text)
    return moment.timestamp() if moment else None


def watch_url(video_id: str, comment_id: str = "") -> str:
    return f"{SITE}watch?v={quote(video_id, safe='')}" + (f"&lc={quote(comment_id, safe='')}" if comment_id else "")


def outlinks(text: str, more: Iterable[str] = ()) -> list[str]:
    """The links in plain text and any others, with YouTube's redirects unwrapped."""
    links = [*written_links(text), *more]
    return web_links(parse_qs(urlsplit(link).query).get("q", [link])[0] if _REDIRECT(link) else link for link in links)


def _account(channel_id: str, name: str, pictures: Iterable[str] = ()) -> Account:
    url = f"{SITE}channel/{quote(channel_id, safe='')}"
    return Account(channel_id, url, url, name=name, avatar=next(iter(web_links(pictures)), ""))


def to_profile(channel: Channel) -> Account:
    snippet, numbers = channel.snippet, channel.statistics
    account = _account(channel.id, snippet.title, snippet.picture)
    account.handle = snippet.custom_url.removeprefix("@")
    account.description, account.location = snippet.description, snippet.country
    account.created = platform_date(snippet.published_at)
    account.links = outlinks(snippet.description)
    account.media = web_links([account.avatar, str(channel.branding_settings.image.get("bannerExternalUrl", ""))])
    account.counts = counts(followers=numbers.subscriber_count, posts=numbers.video_count, views=numbers.view_count)
    return account


def to_post(video: Video) -> Post:
    snippet, numbers, url = video.snippet, video.statistics, watch_url(video.id)
    return Post(
        video.id,
        url,
        url,
        snippet.description,
        snippet.title,
        _account(snippet.channel_id, snippet.channel_title) if snippet.channel_id else None,
        platform_date(snippet.published_at),
        language=snippet.default_language or snippet.default_audio_language,
        location=video.recording_details.location_description,
        links=outlinks(snippet.description),
        media=snippet.picture,
        tags=snippet.tags,
        thread=url,
        counts=counts(views=numbers.view_count, likes=numbers.like_count, comments=numbers.comment_count),
    )


def to_comment(comment: Comment, video_id: str, replies: int | None = None) -> Post:
    snippet, url = comment.snippet, watch_url(video_id, comment.id)
    shown, anchors = read_html(snippet.text_display)
    author = snippet.author_channel_id.get("value")
    return Post(
        comment.id,
        url,
        url,
        snippet.text_original or shown,
        author=_account(author, snippet.author_display_name, [snippet.author_profile_image_url]) if author else None,
        created=platform_date(snippet.published_at),
        modified=platform_date(snippet.updated_at) if snippet.updated_at != snippet.published_at else None,
        links=outlinks(snippet.text_original, [a.href for a in anchors if not _TIME_STAMP_OR_HASHTAG(a.text)]),
        media=web_links([snippet.image_url]),
        tags=[anchor.text[1:] for anchor in anchors if anchor.text.startswith("#") and anchor.text[1:]],
        reply_to=watch_url(video_id, snippet.parent_id),
        thread=watch_url(video_id),
        counts=counts(likes=snippet.like_count, comments=replies),
    )
