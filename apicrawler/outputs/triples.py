"""Posts and accounts as N-Quads in the crawl's graph. Lines are written directly: rdflib is too slow for this."""

import io
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from apicrawler.dates import utc
from apicrawler.model import Account, Post, Reference, WebPage
from apicrawler.outputs.base import Capture, Chunk, Source, write_gzip_member
from apicrawler.outputs.provenance import about_record, about_spider
from apicrawler.outputs.terms import AC, INTEGER, date_time, encoded, graph_iri, iri, literal, segment, term
from apicrawler.workers import Worker

A = term("rdf:type")
_IS_POST, _IS_ACCOUNT, _IS_TAG, _IS_THREAD, _IS_POSTING = (
    f"{A} {term(kind)}"
    for kind in ("sioc:Post", "sioc:UserAccount", "sioct:Tag", "sioc:Thread", "schema:SocialMediaPosting")
)
_ID, _URL, _SPACE = term("sioc:id"), term("schema:url"), term("sioc:has_space")
_CONTENT, _TITLE, _LANGUAGE = term("sioc:content"), term("dcterms:title"), term("schema:inLanguage")
_CREATED, _MODIFIED = term("dcterms:created"), term("dcterms:modified")
_CREATOR, _MENTIONS, _TOPIC = term("sioc:has_creator"), term("sioc:mentions"), term("sioc:topic")
_LINKS_TO, _ATTACHMENT = term("sioc:links_to"), term("sioc:attachment")
_REPLY_OF, _CONTAINER, _SAME_AS = term("sioc:reply_of"), term("sioc:has_container"), term("schema:sameAs")
_QUOTES, _REPOSTS, _SHARED_BY = term("schema:sharedContent"), term("ac:repostOf"), term("sioc:shared_by")
_TEXT, _AUTHOR = term("schema:text"), term("schema:author")
_ALT_TEXT, _POLL_OPTION = term("schema:caption"), term("schema:suggestedAnswer")
_HANDLE, _NAME, _AVATAR, _FLAG = term("sioc:name"), term("foaf:name"), term("sioc:avatar"), term("ac:flag")
_DESCRIPTION, _LABEL = term("dcterms:description"), term("rdfs:label")
_POSTED_AT, _LIVES_AT = term("schema:contentLocation"), term("schema:location")
_DERIVED_FROM, _GENERATED_AT = term("prov:wasDerivedFrom"), term("prov:generatedAtTime")
_STATISTIC, _COUNTER = term("schema:interactionStatistic"), term("schema:InteractionCounter")
_COUNT, _COUNT_OF = term("schema:userInteractionCount"), term("schema:interactionType")
_IS_PAGE, _FORMAT = f"{A} {term('schema:WebPage')}", term("dcterms:format")
_ACTIONS = {
    "likes": term("schema:LikeAction"),
    "shares": term("schema:ShareAction"),
    "comments": term("schema:CommentAction"),
    "views": term("schema:ViewAction"),
    "followers": term("schema:FollowAction"),
    "posts": term("schema:WriteAction"),
}

# By slice, the authors, tags and quoted posts that it has described. Forgetting them only repeats some lines.
_described: dict[str, set[str]] = {}
_MOST_DESCRIBED = 100_000
_PARTS_AT_ONCE = 48


class Triples:
    name = "triples"
    ending = ".nq.gz"
    statistic = "triples"

    def __init__(self) -> None:
        self._worker: Worker[list[Capture], Chunk] = Worker(f"{__name__}:to_nquads")

    def opening(self, source: Source, file_name: str) -> bytes:
        return b""

    def close(self) -> None:
        self._worker.close()

    def encode(self, captures: list[Capture]) -> list[Chunk]:
        wanted = [
            replace(capture, exchange=replace(capture.exchange, body=b"", body_file=None))
            for capture in captures
            if capture.items or capture.notes
        ]
        return [self._worker(wanted)] if wanted else []


def to_nquads(captures: list[Capture]) -> Chunk:
    if sum(map(len, list(_described.values()))) + len(_described) * 100 > _MOST_DESCRIBED:
        _described.clear()
    member, counts = io.BytesIO(), list[int]()
    write_gzip_member(member, chain.from_iterable(_lines(capture, counts) for capture in captures))
    return Chunk(member.getvalue(), sum(counts))


def _lines(capture: Capture, counts: list[int]) -> Iterator[bytes]:
    statements = _Statements(capture)
    statements.add_provenance(capture)
    for position, item in enumerate(capture.items):
        if isinstance(item, WebPage):
            statements.add_page(item)
        else:
            statements.add_item(item, position)
    counts.append(statements.count)
    # In pieces that stay in the processor's cache: a page of posts is a megabyte of lines.
    parts = statements.parts
    return (encoded("".join(parts[at : at + _PARTS_AT_ONCE])) for at in range(0, len(parts), _PARTS_AT_ONCE))


class _Statements:
    """The triples of one capture. A subject's lines are made in one join, which is what keeps this fast."""

    def __init__(self, capture: Capture) -> None:
        self.parts: list[str] = []
        self.count = 0
        self._described = _described.setdefault(capture.slice_name, set())
        self._end = f" <{graph_iri(capture.source.crawl_id, capture.source.suffix)}> .\n"
        self._on_site = f"{_SPACE} {iri(capture.source.site)}"
        self._derived = f"{_DERIVED_FROM} <{capture.exchange.record_id}>"
        self._counter = f"<{AC}count:{capture.exchange.record_id.rpartition(':')[2]}"
        # Joined by a counter's IRI, these give all its lines but the value of the last.
        about_counter = (f"{A} {_COUNTER}", f"{_GENERATED_AT} {date_time(utc(capture.exchange.time))}")
        self._counter_lines = {
            kind: ["", *(f" {said}{self._end}" for said in (*about_counter, f"{_COUNT_OF} {action}")), f" {_COUNT} "]
            for kind, action in _ACTIONS.items()
        }

    def _say(self, subject: str, said: list[str]) -> None:
        """Each of `said` is a predicate and its object."""
        self.parts.append(f"{subject} {f'{self._end}{subject} '.join(said)}{self._end}")
        self.count += len(said)

    def add_provenance(self, capture: Capture) -> None:
        statements = about_record(capture.source, capture.exchange)
        if self._is_new("the spider"):
            statements |= about_spider(capture.source)
        for subject, said in statements.items():
            self._say(subject, said)
        for subject, predicate, value in capture.notes:
            self._say(iri(subject), [f"{term(predicate)} {iri(value)}"])

    def add_page(self, page: WebPage) -> None:
        said = [_IS_PAGE, self._derived]
        texts = ((_TITLE, page.title), (_FORMAT, page.content_type))
        said += [f"{predicate} {literal(text)}" for predicate, text in texts if text]
        if page.modified:
            said.append(f"{_MODIFIED} {date_time(page.modified)}")
        self._say(f"<{page.url}>", said + [f"{_LINKS_TO} <{link}>" for link in page.links])

    def add_item(self, item: Post | Account, position: int) -> None:
        subject = iri(item.iri)
        said = self._post(item) if isinstance(item, Post) else self._profile(item)
        said.append(self._derived)
        if item.created:
            said.append(f"{_CREATED} {date_time(item.created)}")
        # An item's url, links and media have been through clean_url.
        for link in item.links:
            said.append(f"{_LINKS_TO} <{link}>")
        for link in item.media:
            said.append(f"{_ATTACHMENT} <{link}>")
        stem = f"{self._counter}:{position}"
        for kind, count in item.counts.items():
            counter = f"{stem}:{kind}>"
            said.append(f"{_STATISTIC} {counter}")
            self.parts.append(f'{counter.join(self._counter_lines[kind])}"{int(count)}"^^{INTEGER}{self._end}')
        self.count += 4 * len(item.counts)
        self._say(subject, said)

    def _post(self, post: Post) -> list[str]:
        said = [
            _IS_POST,
            f"{_ID} {literal(post.id)}",
            self._on_site,
            f"{_URL} <{post.url}>",
            f"{_CONTENT} {literal(post.text)}",
        ]
        if post.title:
            said.append(f"{_TITLE} {literal(post.title)}")
        for alt_text in dict.fromkeys(post.alt_texts):
            said.append(f"{_ALT_TEXT} {literal(alt_text)}")
        for option in dict.fromkeys(post.poll_options):
            said.append(f"{_POLL_OPTION} {literal(option)}")
        if post.language:
            said.append(f"{_LANGUAGE} {literal(post.language)}")
        if post.location:
            said.append(f"{_POSTED_AT} {literal(post.location)}")
        author = self._account(post.author) if post.author else ""
        if author:
            said.append(f"{_CREATOR} {author}")
        if post.modified:
            said.append(f"{_MODIFIED} {date_time(post.modified)}")
        if post.alias:
            said.append(f"{_SAME_AS} {iri(post.alias)}")
        if post.reply_to:
            said.append(f"{_REPLY_OF} {iri(post.reply_to)}")
        if post.thread:
            said.append(f"{_CONTAINER} {self._thread(post.thread)}")
        if post.quotes:
            said.append(f"{_QUOTES} {self._reference(post.quotes)}")
        if post.reposts:
            original = self._reference(post.reposts)
            said.append(f"{_REPOSTS} {original}")
            if author:
                self._say(original, [f"{_SHARED_BY} {author}"])
        for mentioned in dict.fromkeys(post.mentions):
            said.append(f"{_MENTIONS} {iri(mentioned)}")
        for label in dict.fromkeys(map(str.lower, post.tags)):
            tag = f"<{AC}tag:{segment(label)}>"
            said.append(f"{_TOPIC} {tag}")
            if tag not in self._described:
                self._described.add(tag)
                self._say(tag, [_IS_TAG, f"{_LABEL} {literal(label)}"])
        return said

    def _account(self, account: Account) -> str:
        subject = iri(account.iri)
        if self._is_new(f"{subject}{account.handle}"):
            said = [_IS_ACCOUNT, f"{_ID} {literal(account.id)}", self._on_site]
            if account.handle:
                said.append(f"{_HANDLE} {literal(account.handle)}")
            if account.name:
                said.append(f"{_NAME} {literal(account.name)}")
            if account.url:
                said.append(f"{_URL} {iri(account.url)}")
            for flag in account.flags:
                said.append(f"{_FLAG} {literal(flag)}")
            self._say(subject, said)
        return subject

    def _profile(self, account: Account) -> list[str]:
        self._account(account)
        texts = ((_DESCRIPTION, account.description), (_LIVES_AT, account.location))
        said = [f"{predicate} {literal(text)}" for predicate, text in texts if text]
        return [*said, f"{_AVATAR} {iri(account.avatar)}"] if account.avatar else said

    def _thread(self, name: str) -> str:
        thread = iri(name)
        if self._is_new(thread):
            self._say(thread, [_IS_THREAD])
        return thread

    def _reference(self, reference: Reference) -> str:
        """Not a sioc:Post, so that counting those gives what was collected."""
        subject = iri(reference.iri)
        if reference.author_iri and self._is_new(f"referenced {subject}"):
            self._say(
                subject, [_IS_POSTING, f"{_TEXT} {literal(reference.text)}", f"{_AUTHOR} {iri(reference.author_iri)}"]
            )
        return subject

    def _is_new(self, node: str) -> bool:
        if node in self._described:
            return False
        self._described.add(node)
        return True
