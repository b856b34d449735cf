"""`takeout`: imports the posts of a Google Takeout zip.

A "survey" request sorts a run of members and is not archived. It leads to a "post" request for each member to import,
by its number, so nothing of the others leaves this module but how many they are.
"""

import re
from collections import Counter
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from apicrawler.dates import platform_date
from apicrawler.errors import GiveUp, Retry
from apicrawler.model import Gap, LocalFile, Page, Request, Response
from apicrawler.platforms.base import Options, PostOptions, Query, Strategy
from apicrawler.platforms.google_plus.exported import (
    ExportedPost,
    is_post,
    is_public,
    to_posts,
    without_nulls,
    without_private_audience,
)
from apicrawler.platforms.google_plus.zips import MB, Export, UnreadableMember, is_json, open_export
from apicrawler.platforms.odd_json import repairing
from apicrawler.platforms.reading import decode, each

SURVEY, POST = "survey", "post"
_MEMBERS_AT_ONCE, _BYTES_AT_ONCE = 500, 32 * MB
_HTML_POST = re.compile(r"(^|/)(\d{8}( -[^/]*)?|Posts/[^/]*)\.html$", re.IGNORECASE)
# A member is tallied under one of these, or under why it could not be read.
_IMPORTED, _PRIVATE, _OUT_OF_DATES, _HTML, _OTHER = "imported", "private", "out of dates", "html", "other"


class TakeoutOptions(Options):
    since: str | None = PostOptions.model_fields["since"]  # type: ignore[assignment]
    until: str | None = PostOptions.model_fields["until"]  # type: ignore[assignment]


class _Survey(Struct):
    version: str
    #: The numbers of the members to import.
    posts: list[int] = []
    #: Of all the members so far.
    tally: dict[str, int] = {}
    #: Where to go on, if members are left.
    next: int | None = None


class Takeout(Strategy):
    summary = "The public posts in a Google Takeout zip, with their comments. Over REST, name an uploaded data file."
    options = TakeoutOptions
    reads_files = True

    def check(self, parameter: str) -> None:
        """The file is judged when it is read."""

    def start(self, query: Query) -> Page:
        wanted = {"private": bool(query.options.get("include_non_public")), "since": query.since, "until": query.until}
        states = {path: {**wanted, "done": query.memory.get(f"takeout:{path}")} for path in query.parameters}
        return Page(follow=[Request(path, {"member": "0"}, SURVEY, path, state=s) for path, s in states.items()])

    def parse(self, request: Request, response: Response) -> Page:
        page = Page()
        if request.step == POST:
            gaps, target = page.gaps, request.target
            file = Raw(repairing(lambda body: msgspec.json.encode(without_nulls(decode(body, object))), response.body))
            for posts in each([file], ExportedPost, lambda p: to_posts(p, gaps, target), gaps, target):
                page.items += posts
            return page
        survey = decode(response.body, _Survey)
        if survey.version == request.state["done"]:
            return page
        read = request.but(step=POST, state={"version": survey.version, "private": request.state["private"]})
        page.follow = [read.with_params(member=str(number)) for number in survey.posts]
        if survey.next is None:
            page.gaps, page.marks = _left_out(survey.tally, request.target), {f"takeout:{request.path}": survey.version}
        else:  # not `next`: a long run of photos would count as empty pages
            rest = request.with_params(member=str(survey.next))
            page.follow.append(rest.with_state(version=survey.version, tally=survey.tally))
        return page


def _left_out(tally: dict[str, int], path: str) -> list[Gap]:
    """Raises GiveUp if the zip holds no post at all."""
    sorts = (_IMPORTED, _PRIVATE, _OUT_OF_DATES, _HTML, _OTHER)
    faults = [f"{count:,} JSON file(s) are {fault}" for fault, count in tally.items() if fault not in sorts]
    if html := tally.get(_HTML):
        faults.append(f"{html:,} post(s) were exported as HTML, and only an export in JSON can be imported")
    if not tally.keys() & {_IMPORTED, _PRIVATE, _OUT_OF_DATES}:
        why = "; ".join(faults) or "it should hold a JSON file for each, in Takeout/Google+ Stream/Posts"
        raise GiveUp(f"found no Google+ post to import in {path}: {why}")
    gaps = [Gap("unreadable_file", f"Posts may be missing: {'; '.join(faults)}.", path)] if faults else []
    if private := tally.get(_PRIVATE):
        message = f"{private:,} post(s) not marked as public were left out. options.include_non_public imports them."
        gaps.append(Gap("non_public", message, path))
    return gaps


def read_export(request: Request) -> LocalFile:
    number, state = int(str(request.params["member"])), request.state
    try:
        export = open_export(request.path)
        if state.get("version", export.version) != export.version:
            raise GiveUp(f"{request.path} has changed since the import began. Put it back, or start a new crawl.")
        if request.step == SURVEY:
            return LocalFile(msgspec.json.encode(_survey(export, number, state)))
        body = export.read(export.members[number])
    except OSError as error:
        raise GiveUp(f"cannot read {request.path}: {error.strerror}") from None
    except UnreadableMember as fault:
        raise GiveUp(f"file {number + 1} in {request.path} is {fault}") from None
    url = "file:///" + quote(export.members[number].filename.lstrip("/"), errors="replace")
    if not state["private"] and (trimmed := without_private_audience(body)) is not None:
        return LocalFile(trimmed, url, redactions=["private audience"])
    return LocalFile(body, url)


def _survey(export: Export, first: int, state: dict[str, Any]) -> _Survey:
    survey, unpacked = _Survey(export.version), 0
    if export.version == state["done"]:
        return survey
    tally: Counter[str] = Counter(state.get("tally"))
    for number in range(first, len(export.members)):
        if number - first >= _MEMBERS_AT_ONCE or unpacked > _BYTES_AT_ONCE:
            survey.next = number
            break
        member = export.members[number]
        sort = _HTML if _HTML_POST.search(member.filename) else _OTHER
        if is_json(member):
            unpacked += member.file_size
            try:
                sort = _sort(export.read(member), state)
            except UnreadableMember as fault:
                sort = str(fault)
        tally[sort] += 1
        if sort == _IMPORTED:
            survey.posts.append(number)
    survey.tally = tally
    return survey


def _sort(body: bytes, state: dict[str, Any]) -> str:
    with suppress(Retry):  # whose message would quote the file
        document = decode(body, object)
        if not (isinstance(document, dict) and is_post(document)):
            return _OTHER
        if created := platform_date(str(document.get("creationTime"))):
            moment, since, until = created.timestamp(), state["since"], state["until"]
            if (since is not None and moment < since) or (until is not None and moment >= until):
                return _OUT_OF_DATES
        return _IMPORTED if state["private"] or is_public(document) else _PRIVATE
    return "not valid JSON in UTF-8"
