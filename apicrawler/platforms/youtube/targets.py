"""Channels, videos, playlists and search terms, as people paste them."""

import re
from urllib.parse import unquote

from apicrawler.platforms.terms import with_phrases

_SITE = r"(?i:(?:https?://)?(?:(?:www|m|music)\.)?youtube(?:-nocookie)?\.com)/"
_SHORT_SITE = r"(?i:(?:https?://)?youtu\.be)/"
_REST = r"(?:[/?#&].*)?"
_IN_QUERY = r"[^?#]*\?(?:[^#]*&)?"
_CHANNEL, _VIDEO, _PLAYLIST = r"(UC[\w-]{22})", r"([\w-]{11})", r"((?:PL|UU|OL|FL)[\w-]{10,62})"
_HANDLE = r"([^\s/?#&@,:\x00-\x1f\ud800-\udfff]{1,100})"

_CHANNELS = {
    "id": re.compile(rf"{_CHANNEL}|{_SITE}channel/{_CHANNEL}{_REST}", re.ASCII),
    "forUsername": re.compile(rf"{_SITE}user/{_HANDLE}{_REST}"),
    "forHandle": re.compile(rf"@?{_HANDLE}|{_SITE}@{_HANDLE}{_REST}"),
}
_VIDEOS = re.compile(
    rf"{_VIDEO}|(?:{_SHORT_SITE}|{_SITE}(?:(?:shorts|live|v|embed)/(?!videoseries)|{_IN_QUERY}v=)){_VIDEO}{_REST}",
    re.ASCII,
)
_PLAYLISTS = re.compile(rf"{_PLAYLIST}|(?:{_SITE}|{_SHORT_SITE}){_IN_QUERY}list={_PLAYLIST}{_REST}", re.ASCII)
_HAS_OPERATORS = re.compile(r'["|]|(?:^|\s)-\S').search


def _value(pattern: re.Pattern[str], target: str) -> str | None:
    found = pattern.fullmatch(target)
    return next(filter(None, found.groups())) if found else None


def channel(target: str) -> tuple[str, str]:
    """The parameter of `channels` that finds it, and its value."""
    for parameter, pattern in _CHANNELS.items():
        if value := _value(pattern, unquote(target)):
            return parameter, value if parameter == "id" else value.lower()
    raise ValueError(
        "expected a channel as @handle, its id (UC...), or a youtube.com URL with /@handle, /channel/ or /user/ "
        "(the API cannot look up /c/ addresses)"
    )


def video_id(target: str) -> str:
    if value := _value(_VIDEOS, target):
        return value
    raise ValueError("expected a video as its id of 11 characters or https://www.youtube.com/watch?v=id")


def playlist_id(target: str) -> str:
    if value := _value(_PLAYLISTS, target):
        return value
    raise ValueError("expected a playlist as its id (PL...) or https://www.youtube.com/playlist?list=id")


def search_query(terms: list[str]) -> str:
    return with_phrases(terms, _HAS_OPERATORS)
