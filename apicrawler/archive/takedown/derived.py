"""Searches and filters triples and outlinks directly, for spiders whose WARCs are missing or damaged."""

import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched, groupby
from typing import NamedTuple

from sqlalchemy import Connection
from warcio.limitreader import LimitReader

from apicrawler.archive.replacing import draft_path, replace_file
from apicrawler.archive.scanning import UNREADABLE
from apicrawler.archive.selection import StoredFile, files_of
from apicrawler.crawls.context import Context
from apicrawler.crawls.forgotten import Forgotten
from apicrawler.model import Account, Item, Post, Reference, WebPage
from apicrawler.outputs.base import gzip_member
from apicrawler.outputs.files import FileDamaged, open_to_read
from apicrawler.outputs.terms import term
from apicrawler.platforms.pruning import ACCOUNT, POST
from apicrawler.store import spiders
from apicrawler.store.database import Record

_LINES_PER_MEMBER = 5000
_TYPE, _DERIVED_FROM, _SHARED_BY = term("rdf:type"), term("prov:wasDerivedFrom"), term("sioc:shared_by")
_ARCHIVED_IN = term("ac:archivedIn")
#: The N-Quads terms that describe one subject, by predicate.
_Description = defaultdict[str, list[str]]


class _Triple(NamedTuple):
    subject: str
    predicate: str
    object: str


def _parse_triple(line: bytes) -> _Triple:
    subject, predicate, remainder = line.decode(errors="replace").split(" ", 2)
    return _Triple(subject, predicate, remainder.rsplit(" ", 2)[0])


def _read_lines(file: StoredFile) -> Iterator[bytes]:
    """Yield the committed lines of `file`, or none if it is missing. Raise FileDamaged."""
    try:
        with suppress(FileNotFoundError), open_to_read(file.path) as compressed:
            yield from gzip.GzipFile(fileobj=LimitReader(compressed, file.length))
    except UNREADABLE as error:
        raise FileDamaged(f"{file.path} cannot be read: {error!s:.200}") from None


def _get_values(description: _Description, predicate: str) -> list[str]:
    """Return the IRIs or the plain literals of `predicate`, decoded."""
    return [json.loads(value) if value.startswith('"') else value[1:-1] for value in description[term(predicate)]]


def _get_value(description: _Description, predicate: str) -> str:
    return next(iter(_get_values(description, predicate)), "")


class DerivedFiles:
    """The triples and outlinks of one spider."""

    def __init__(self, context: Context, crawl: Record, spider_id: int) -> None:
        self._context, self._crawl, self._spider_id = context, crawl, spider_id
        with context.database.read() as db:
            self._triple_files, self._outlink_files = (
                [file for file in files_of(db, context.home, crawl, output) if file.row.spider_id == spider_id]
                for output in ("triples", "outlinks")
            )

    def _read_triples(self) -> Iterator[_Triple]:
        return (_parse_triple(line) for file in self._triple_files for line in _read_lines(file))

    def read_items(self) -> Iterator[Item]:
        """Yield the items in the triples, with only the fields that identify them. Raise FileDamaged."""
        accounts: dict[str, Account] = {}
        references: dict[str, Reference] = {}
        # Authors and quoted posts are described before the first post that refers to them.
        for subject, triples in groupby(self._read_triples(), key=lambda triple: triple.subject):
            description: _Description = defaultdict(list)
            for triple in triples:
                description[triple.predicate].append(triple.object)
            iri, types, get_value = subject[1:-1], description[_TYPE], partial(_get_value, description)
            media = _get_values(description, "sioc:attachment")
            if term("sioc:UserAccount") in types:
                accounts[iri] = Account(get_value("sioc:id"), iri, get_value("schema:url"), get_value("sioc:name"))
            if term("schema:SocialMediaPosting") in types:
                references[iri] = Reference(iri, author_iri=get_value("schema:author"))
            if term("sioc:Post") in types:
                quotes, reposts = (
                    references.get(target, Reference(target)) if target else None
                    for target in map(get_value, ("schema:sharedContent", "ac:repostOf"))
                )
                yield Post(
                    get_value("sioc:id"),
                    iri,
                    get_value("schema:url"),
                    author=accounts.get(get_value("sioc:has_creator")),
                    media=media,
                    alias=get_value("schema:sameAs"),
                    quotes=quotes,
                    reposts=reposts,
                )
            elif term("schema:WebPage") in types:
                yield WebPage(iri)
            elif iri in accounts and description[_DERIVED_FROM]:
                accounts[iri].media = media
                yield accounts[iri]

    def _is_forgotten_subject(self, forgotten: Forgotten, subject: str) -> bool:
        if (iri := subject[1:-1]).startswith("http"):
            return forgotten.has_page(iri)
        return any(forgotten.has(self._crawl.platform, kind, iri) for kind in (POST, ACCOUNT))

    def has_forgotten_lines(self, forgotten: Forgotten) -> bool:
        return any(self._is_forgotten_subject(forgotten, triple.subject) for triple in self._read_triples()) or any(
            _is_forgotten_outlink(forgotten, line) for file in self._outlink_files for line in _read_lines(file)
        )

    def remove_forgotten_lines(self, forgotten: Forgotten) -> None:
        """Call this inside `rewriting`. `forgotten` must have the keys of each item's IRI and URL."""
        subjects = self._find_subjects_to_remove(forgotten)

        def is_removed_triple(line: bytes) -> bool:
            subject, predicate, object_ = _parse_triple(line)
            return subject in subjects or (predicate == _SHARED_BY and object_ in subjects)

        self._filter_files(self._outlink_files, partial(_is_forgotten_outlink, forgotten))
        # A post follows the nodes that it refers to, so after a crash it still leads to those that remain.
        self._filter_files(self._triple_files, is_removed_triple)

    def _find_subjects_to_remove(self, forgotten: Forgotten) -> set[str]:
        """Return the forgotten subjects, and the nodes that only they refer to, such as counters and tags."""
        subjects, dependents = set[str](), set[str]()
        for subject, triples in groupby(self._read_triples(), key=lambda triple: triple.subject):
            if self._is_forgotten_subject(forgotten, subject):
                subjects.add(subject)
                dependents.update(triple.object for triple in triples if triple.predicate != _DERIVED_FROM)
        for triple in self._read_triples() if subjects else ():
            if triple.predicate in (_DERIVED_FROM, _ARCHIVED_IN):  # a collected item, or a redirect
                dependents.discard(triple.subject)
            if triple.subject not in subjects and triple.predicate != _SHARED_BY:
                dependents.discard(triple.object)
        return subjects | dependents

    def _filter_files(self, files: Sequence[StoredFile], is_removed: Callable[[bytes], bool]) -> None:
        home = self._context.home
        for file in files:
            if not any(map(is_removed, _read_lines(file))):
                continue
            draft, count_changes = draft_path(home, file.row), {file.row.output: 0, "items": 0}
            try:
                with draft.open("wb") as output:
                    for lines in batched(_read_lines(file), _LINES_PER_MEMBER, strict=False):
                        remaining_lines = []
                        for line in lines:
                            if is_removed(line):
                                count_changes[file.row.output] -= 1
                                count_changes["items"] -= f"> {_DERIVED_FROM} <".encode() in line
                            else:
                                remaining_lines.append(line)
                        output.write(gzip_member(b"".join(remaining_lines)))
            except BaseException:
                draft.unlink(missing_ok=True)
                raise
            update_counts = partial(self._add_counts, count_changes)
            replace_file(self._context.database, home, file.row, draft, update_counts)

    def _add_counts(self, count_changes: dict[str, int], db: Connection) -> None:
        spiders.add_counts(db, self._crawl.id, self._spider_id, count_changes)


def _is_forgotten_outlink(forgotten: Forgotten, line: bytes) -> bool:
    return forgotten.has_page(line.decode(errors="replace").rstrip("\n").rpartition("\t")[2])
