"""Reads a twarc2 file a reply at a time: one raw page, or a run of flattened posts put back into the API's form."""

import gzip
import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from apicrawler.dates import platform_date
from apicrawler.errors import GiveUp, Retry
from apicrawler.model import LocalFile, Request
from apicrawler.platforms.reading import decode
from apicrawler.platforms.twitter.protected import without_protected_posts
from apicrawler.platforms.twitter.replies import Author, Reply, Tweet
from apicrawler.platforms.twitter.twarc import Reading

_Object = dict[str, Any]

_LINES_AT_ONCE = 100
_LONGEST_LINE = 64 * 2**20
_KEPT_OPEN = 8
_OF_A_MENTION = ("start", "end", "username", "id")
_OF_A_POSTS_GEO = ("place_id", "coordinates")

# Seeking in a gzip file unpacks it from its start, so a file stays open for the next request.
_open: dict[tuple[str, int, int], _Lines] = {}
_lock = threading.Lock()


def read_twarc(request: Request) -> LocalFile:
    offset, first = int(str(request.params["offset"])), int(str(request.params["line"]))
    try:
        version = os.stat(request.path).st_mtime_ns
        with _lock:
            file = _open.pop((request.path, version, offset), None)
        file = file or _Lines(request.path, offset)
    except (OSError, EOFError, zlib.error) as error:
        raise GiveUp(f"{request.path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    reply, reading = _next_reply(file, first)
    if reading.next:
        with _lock:
            _open[request.path, version, reading.next[0]] = file
            if len(_open) > _KEPT_OPEN:
                _open.pop(next(iter(_open))).close()
    else:
        file.close()
        if not (offset or reply):
            cause = "line {}: {}".format(*reading.bad_lines[0]) if reading.bad_lines else "it is empty"
            raise GiveUp(f"{request.path} holds no posts in the JSONL of twarc2; {cause}")
    public = None if request.state["private"] else without_protected_posts(msgspec.json.encode(reply), as_user=False)
    if public is not None:
        before, reply = len(reply["data"]), decode(public or b"{}", dict)
        reading.withheld = before - len(reply.get("data", ()))
        if not public:
            reading.bad_lines.append((reading.line, "its posts cannot be checked for protected ones, and are left out"))
    return LocalFile(
        msgspec.json.encode(reply | {"__import": reading}),
        f"file:///{quote(Path(request.path).name)}/{reading.line}" if reply else "",
        redactions=["non-public posts"] if public is not None else [],
        time=_retrieved(reply),
    )


class _Lines:
    def __init__(self, path: str, offset: int) -> None:
        with open(path, "rb") as start:
            is_packed = start.read(2) == b"\x1f\x8b"  # an upload's path has no ending
        self._file = gzip.open(path) if is_packed else open(path, "rb")  # noqa: SIM115
        self._file.seek(offset)
        #: A line that was put back.
        self.held = b""

    def tell(self) -> int:
        return self._file.tell() - len(self.held)

    def read(self) -> bytes:
        """Only the beginning of an overlong line."""
        line = rest = self.held or self._file.readline(_LONGEST_LINE + 2)
        self.held = b""
        while rest and not rest.endswith(b"\n"):
            rest = self._file.readline(_LONGEST_LINE)
        return line

    def close(self) -> None:
        self._file.close()


def _next_reply(file: _Lines, first: int) -> tuple[_Object, Reading]:
    reading, gathered = Reading(first), _Gathered()
    for number in range(first, first + _LINES_AT_ONCE):
        try:
            if not (line := file.read()):
                return gathered.reply(), reading
        except (OSError, EOFError, zlib.error) as error:
            reading.bad_lines.append((number, f"the file is damaged, and nothing from here on was read ({error})"))
            return gathered.reply(), reading
        try:
            if document := _document(line):
                if "text" not in document and not gathered.posts:
                    page = _raw_page(document)
                    reading.line, reading.next = number, (file.tell(), number + 1)
                    return page, reading
                if gathered.posts and ("text" not in document or document.get("__twarc") != gathered.origin):
                    file.held = line
                    reading.next = (file.tell(), number)
                    return gathered.reply(), reading
                reading.line = reading.line if gathered.posts else number
                gathered.add(document)
        except (ValueError, RecursionError) as error:
            reading.bad_lines.append((number, f"{error!s:.200}"))
        except TypeError, AttributeError, LookupError:
            reading.bad_lines.append((number, "its authors, references or attachments are not as twarc2 writes them"))
    reading.next = (file.tell(), first + _LINES_AT_ONCE)
    return gathered.reply(), reading


def _document(line: bytes) -> _Object | None:
    """None for a blank line. No message repeats the line, which may be a protected post."""
    if len(line.rstrip(b"\r\n")) > _LONGEST_LINE:
        raise ValueError(f"it is longer than {_LONGEST_LINE >> 20} MiB")
    try:
        if not line.decode("utf-8-sig").strip():
            return None
        document = decode(line, object)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; convert the file to that") from None
    except Retry:
        raise ValueError("it is not JSON; expected one whole object on each line") from None
    if isinstance(document, dict) and "id_str" in document:
        raise ValueError("it is from X's API 1.1, as the first twarc wrote it; only twarc2's form is read")
    if not isinstance(document, dict) or not document.keys() & {"data", "meta", "errors", "text"}:
        raise ValueError('expected a page with "data", or a post with "id" and "text"')
    return document


def _raw_page(page: _Object) -> _Object:
    data = page.get("data") or []
    page["data"] = data if isinstance(data, list) else [data]  # a stream gives one post at a time
    msgspec.json.decode(msgspec.json.encode(page), type=Reply)
    return page


def _retrieved(reply: _Object) -> float:
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        if moment := platform_date(reply["__twarc"]["retrieved_at"]):
            return max(moment.timestamp(), 0)
    return 0


class _Gathered:
    """Flattened posts, with what twarc2 put into them moved back to `includes`."""

    def __init__(self) -> None:
        self.posts: list[_Object] = []
        self.origin: object = None
        self._includes: dict[str, dict[str, _Object]] = {}

    def reply(self) -> _Object:
        includes = {kind: list(found.values()) for kind, found in self._includes.items()}
        return {"data": self.posts, "includes": includes, "__twarc": self.origin} if self.posts else {}

    def add(self, post: _Object) -> None:
        origin = post.pop("__twarc", None)
        self._lift(post)
        self.posts.append(post)
        self.origin = origin

    def _include(self, kind: str, found: _Object | None, key: str = "id") -> None:
        if found:
            known = self._includes.setdefault(kind, {}).setdefault(found[key], found)
            if found.get("protected"):
                known["protected"] = True

    def _user(self, user: _Object | None) -> None:
        if user:
            msgspec.convert(user, Author, strict=False)
            self._referenced(user.pop("pinned_tweet", None) or {})
            self._include("users", user)

    def _referenced(self, post: _Object) -> None:
        if "text" in post:
            self._lift(post)
            self._include("tweets", post)

    def _lift(self, post: _Object) -> None:
        msgspec.convert(post, Tweet, strict=False)
        if author := post.pop("author", None):
            post["author_id"] = post.get("author_id") or author["id"]
        self._user(author)
        self._user(post.pop("in_reply_to_user", None))
        for reference in post.get("referenced_tweets") or ():
            self._referenced(_take(reference, ("type", "id")) | {"id": reference["id"]})
        for mention in (post.get("entities") or {}).get("mentions") or ():
            if (user := _take(mention, _OF_A_MENTION)) and "id" in mention:
                self._user(user | {"id": mention["id"], "username": mention.get("username")})
        attachments = post.get("attachments") or {}
        for media in attachments.pop("media", None) or ():
            self._include("media", media, "media_key")
        self._include("polls", attachments.pop("poll", None))
        if (geo := post.get("geo")) and "id" in geo:
            self._include("places", _take(geo, _OF_A_POSTS_GEO))


def _take(expanded: _Object, own: tuple[str, ...]) -> _Object:
    """Removes and gives all but its own keys."""
    return {key: expanded.pop(key) for key in list(expanded) if key not in own}
