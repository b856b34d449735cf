"""Rewrites the records of a WARC that hold something forgotten, and copies the others byte for byte."""

import shutil
from collections.abc import Callable, Container, Iterator
from typing import IO, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select, update
from warcio.archiveiterator import ArchiveIterator
from warcio.limitreader import LimitReader

from apicrawler.archive.replacing import draft_path, replace_file
from apicrawler.archive.selection import StoredFile
from apicrawler.archive.takedown.finding import is_forgotten
from apicrawler.crawls.context import Context
from apicrawler.crawls.forgotten import TAKEDOWN, Forgotten, items_in, reframed
from apicrawler.crawls.replay import Warc, exchanges
from apicrawler.model import WEB, Item, Post
from apicrawler.outputs.warcs import REDACTION_FIELD, rewritten_reply
from apicrawler.store.database import Record
from apicrawler.store.schema import pages

_TAKEN_DOWN = "HTTP/1.1 451 Unavailable For Legal Reasons"
_OF_THE_OLD_BODY = ("WARC-Refers-To", "WARC-Profile", "WARC-Truncated")


class Change(NamedTuple):
    offset: int
    #: None for a page, of which nothing stays.
    body: bytes | None


def changes_in(
    context: Context,
    crawl: Record,
    file: StoredFile,
    forgotten: Forgotten,
    report: Callable[[str], None],
    only: Container[int] | None = None,
) -> Iterator[Change]:
    """The platform's own parser checks each: what was asked for must be gone, and all else must stay.

    `only` has the offsets of the records to look at, where an earlier call has found them.
    """
    name, strategy = crawl.platform, crawl.spec["strategy"]
    platform = context.platforms[name]
    for request, reply in exchanges(Warc(file.path, file.length), with_bodies=name != WEB):
        if only is not None and reply.offset not in only:
            continue
        if request.depth is not None:
            if forgotten.has_page(request.path) and reply.status_line != _TAKEN_DOWN:
                yield Change(reply.offset, None)
        elif request.step != "robots":
            body = forgotten.pruned(name, reply.response.body)
            before = items_in(platform, strategy, request, reply.response)
            after = (
                before if body is None else items_in(platform, strategy, request, replace(reply.response, body=body))
            )
            where = f"{file.row.path}, record {reply.record_id}"
            others = {item.iri for item in before if not is_forgotten(forgotten, name, item)}
            if others - {item.iri for item in after}:
                report(f"{where} was left as it is: other posts would be lost with what is to be removed")
                continue
            if any(_shows(forgotten, name, item) for item in after):
                report(f"{where} holds what is to be removed in a form that cannot be taken out")
            if body is not None:
                yield Change(reply.offset, body)


def _shows(forgotten: Forgotten, platform: str, item: Item) -> bool:
    if not isinstance(item, Post):
        return is_forgotten(forgotten, platform, item)
    return any(part and part.text and is_forgotten(forgotten, platform, part) for part in (item, item.quotes))


def rewrite(context: Context, file: StoredFile, changes: Iterator[Change]) -> int:
    """Gives the number of records that were changed."""
    draft = draft_path(context.home, file.row)
    growths: list[tuple[int, int]] = []
    try:
        with file.path.open("rb") as old, draft.open("wb") as new:
            for change in changes:
                shutil.copyfileobj(LimitReader(old, change.offset - old.tell()), new)
                record, length = _redacted(old, change)
                new.write(record)
                old.seek(change.offset + length)
                growths.append((change.offset, len(record) - length))
            shutil.copyfileobj(old, new)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    replace_file(context.database, context.home, file.row, draft, lambda db: _mend_offsets(db, file.row.id, growths))
    return len(growths)


def _redacted(file: IO[bytes], change: Change) -> tuple[bytes, int]:
    """The new record, and the length of the old."""
    records = ArchiveIterator(file)
    record = next(records)
    fields, head = dict(record.rec_headers.headers), record.http_headers
    reasons = [*filter(None, fields.get(REDACTION_FIELD, "").split(", ")), TAKEDOWN]
    fields[REDACTION_FIELD] = ", ".join(dict.fromkeys(reasons))
    if change.body is None:
        fields = {name: value for name, value in fields.items() if not name.startswith(_OF_THE_OLD_BODY)}
        new = rewritten_reply(fields, _TAKEN_DOWN, [("Content-Length", "0")], b"")
    elif head:
        line = f"{head.protocol} {head.statusline}"
        new = rewritten_reply(fields, line, reframed(head.headers, len(change.body)), change.body)
    else:
        new = rewritten_reply(fields, "", [], change.body)
    return new, records.get_record_length()


def _mend_offsets(db: Connection, file_id: int, growths: list[tuple[int, int]]) -> None:
    rows = db.execute(select(pages.c.crawl_id, pages.c.key, pages.c.offset).where(pages.c.file_id == file_id))
    moved, ahead, shift = [], growths[::-1], 0
    for row in sorted(rows, key=lambda row: row.offset):
        while ahead and ahead[-1][0] < row.offset:
            shift += ahead.pop()[1]
        moved.append({"crawl": row.crawl_id, "page": row.key, "offset": row.offset + shift})
    if moved:
        db.execute(update(pages).where(pages.c.crawl_id == bindparam("crawl"), pages.c.key == bindparam("page")), moved)
