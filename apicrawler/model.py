"""The small model that every platform maps to. Outputs know only this and the raw exchange."""

import hashlib
from datetime import datetime
from typing import Any, Self

import msgspec
from msgspec import Struct

Params = dict[str, str | list[str]]
Headers = list[tuple[str, str]]
#: A triple of two IRIs, joined by a term such as `ac:redirectsTo`.
Note = tuple[str, str, str]

#: The platform of websites, and the partition that holds any spider's requests for web pages.
WEB = "web"
SANDBOX = "sandbox"
#: The depth of what a page needs in order to be replayed.
REQUISITE = -1
#: How often a listing is begun anew before its refused cursor becomes a gap.
MOST_RESTARTS = 3


def hash64(text: bytes) -> int:
    """A stable key that fits a signed 64-bit column."""
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)


class Request(Struct, frozen=True, omit_defaults=True):
    """What to fetch. It is plain JSON, holds no credential, and is the cursor that a restart carries on from."""

    path: str
    params: Params = {}
    step: str = ""
    #: The crawl's parameter that this request serves, as the user wrote it.
    target: str = ""
    #: In place of `target`, for a look-up of several at once: each target and what was sent for it.
    batch: dict[str, str] = {}
    #: Empty for the platform's configured base URL.
    server: str = ""
    #: False where a platform answers without the credential, and with less that is private.
    signed: bool = True
    #: What the strategy wants back with the reply.
    state: dict[str, Any] = {}
    #: The post whose replies this asks for, where `options.comments` led to it. The runner sets it.
    under: str = ""
    #: With `under`: an earlier spider has requested this post's replies before. The runner sets it.
    is_recheck: bool = False
    #: Makes it a request for a web page, whose URL is `path`: how many links from a seed it is, or REQUISITE.
    depth: int | None = None
    #: How many pages in a row before this one were empty. The runner counts them.
    empty_pages: int = 0
    #: How often its listing was begun anew after a refused cursor. It keeps the pages from counting as asked before.
    restarts: int = 0

    @property
    def key(self) -> int:
        """Equal for two requests that ask the same thing."""
        if self.depth is not None:
            return hash64(self.path.encode())
        asked = (self.server, self.path, self.params, self.step, self.signed, sorted(self.batch.values()))
        return hash64(msgspec.json.encode((*asked, self.restarts) if self.restarts else asked, order="sorted"))

    @property
    def targets(self) -> list[str]:
        return [self.target] if self.under or not self.batch else list(self.batch)

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def with_params(self, **changes: str | list[str] | None) -> Self:
        """None removes a parameter."""
        return self.but(params={name: v for name, v in {**self.params, **changes}.items() if v is not None})

    def with_state(self, **changes: Any) -> Self:
        return self.but(state={**self.state, **changes})


class Response(Struct):
    """A reply as a strategy reads it: decompressed, and with credentials removed."""

    status: int
    body: bytes
    #: Names in lower case.
    headers: dict[str, str] = {}
    #: When the request was sent, in seconds since 1970. This is a strategy's only clock.
    time: float = 0.0
    #: The body before anything was withheld, if anything was. No item may come from it.
    unfiltered: bytes | None = None


class Exchange(Struct):
    """A request and its reply as they go into the WARC."""

    record_id: str
    url: str
    time: float
    request_line: str
    request_headers: Headers
    status_line: str
    response_headers: Headers
    #: Without chunk framing, and still compressed if the headers say so.
    body: bytes
    address: str = ""
    #: A value of WARC-Truncated, if the body is not whole.
    truncated: str = ""
    request_redactions: list[str] = []
    response_redactions: list[str] = []
    #: Set for an imported file, which has a body but no HTTP heads.
    file_type: str = ""
    #: In place of a large `body`: an open temporary file that holds it.
    body_file: Any = None
    #: The body's WARC-Payload-Digest, where it was worked out while reading.
    digest: str = ""
    #: Makes it a revisit record: the body is that of an earlier capture.
    same_as: EarlierCapture | None = None


class EarlierCapture(Struct, frozen=True):
    record_id: str
    time: float
    digest: str


class LocalFile(Struct):
    """What a request reads where it imports a file in place of calling a server."""

    body: bytes
    #: Its address in the WARC. Empty for what must not be archived, such as a listing or a private post.
    url: str = ""
    content_type: str = "application/json"
    #: What was taken out of it, such as "non-public posts".
    redactions: list[str] = []
    #: When it was got from the platform, if the file says so.
    time: float = 0


class Account(Struct, gc=False, array_like=True, tag=True):
    id: str
    #: Built from ids that never change, so that two crawls agree on it.
    iri: str
    url: str = ""
    handle: str = ""
    name: str = ""
    description: str = ""
    location: str = ""
    avatar: str = ""
    created: datetime | None = None
    links: list[str] = []
    media: list[str] = []
    #: By kind: followers, posts.
    counts: dict[str, int] = {}
    #: What the owner asked for, such as `noindex`.
    flags: list[str] = []


class Reference(Struct, gc=False, array_like=True):
    """A post that another one quotes or reposts. It is not collected in its own right."""

    iri: str
    url: str = ""
    text: str = ""
    author_iri: str = ""


class Post(Struct, gc=False, array_like=True, tag=True):
    """A post, video, photo or comment."""

    id: str
    #: Built from ids that never change, so that two crawls agree on it.
    iri: str
    url: str
    text: str = ""
    title: str = ""
    author: Account | None = None
    created: datetime | None = None
    modified: datetime | None = None
    language: str = ""
    location: str = ""
    links: list[str] = []
    media: list[str] = []
    tags: list[str] = []
    #: Accounts' IRIs.
    mentions: list[str] = []
    #: The parent's IRI, or its `alias` where the reply does not give the IRI.
    reply_to: str = ""
    thread: str = ""
    #: A second IRI, by which replies may refer to this post.
    alias: str = ""
    quotes: Reference | None = None
    reposts: Reference | None = None
    #: By kind: likes, shares, comments, views.
    counts: dict[str, int] = {}
    #: The id that the platform's calls take, where that is not `id`.
    local_id: str = ""
    #: The author's descriptions of attached images and videos, in attachment order, without empty values.
    alt_texts: list[str] = []
    poll_options: list[str] = []


class WebPage(Struct, gc=False, array_like=True, tag=True):
    url: str
    title: str = ""
    content_type: str = ""
    modified: datetime | None = None
    #: Hyperlinks.
    links: list[str] = []
    requisites: list[str] = []

    @property
    def iri(self) -> str:
        return self.url


Item = Post | Account | WebPage


class Gap(Struct, frozen=True):
    """Something that was not collected, and why."""

    reason: str
    message: str
    target: str = ""
    #: The dates of the posts concerned, where known.
    since: float | None = None
    until: float | None = None


class CoverageLimit(Struct, frozen=True):
    """A class of posts that a platform can omit without any indication, so that no `Gap` can report them."""

    #: A stable code, such as `moderation` or `late_indexing`.
    reason: str
    message: str


class Page(Struct):
    """What a strategy makes of a reply, or starts a spider with."""

    items: list[Item] = []
    #: The same listing's next page. One that was asked for before is a cursor loop.
    next: Request | None = None
    #: Further work. What was asked for before is dropped.
    follow: list[Request] = []
    gaps: list[Gap] = []
    #: Facts for later spiders that hold at once, such as the id behind a name.
    learned: dict[str, Any] = {}
    #: Facts for later spiders that hold only when all the requests for this target are done.
    marks: dict[str, Any] = {}
    #: How many objects the platform returned, where it bills for each.
    billed: dict[str, int] = {}
    #: And how many it returned beside those, such as their authors. They cost money, but no share of max_items.
    included: dict[str, int] = {}
