"""Imports the JSONL files of twarc2. Each record is a reply in the API's form, so the ordinary parser reads it."""

from msgspec import Struct, field

from apicrawler.model import Gap, Page, Request, Response
from apicrawler.platforms.base import Options, Query, Strategy
from apicrawler.platforms.reading import decode
from apicrawler.platforms.twitter.replies import PostReader, Reply

TWARC = "twarc"


class Reading(Struct, omit_defaults=True):
    """What is added to a reply about its place in the file."""

    line: int
    #: The offset and number of the next line, unless the file has ended.
    next: tuple[int, int] | None = None
    bad_lines: list[tuple[int, str]] = []
    withheld: int = 0


class _Imported(Reply, kw_only=True):
    reading: Reading = field(name="__import")


class Twarc(Strategy):
    summary = "Posts from the JSONL files of twarc2."
    options = Options
    reads_files = True

    def check(self, parameter: str) -> None:
        """The file is judged when it is read."""

    def start(self, query: Query) -> Page:
        state = {"private": bool(query.options.get("include_non_public"))}
        return Page(
            follow=[Request(path, {"offset": "0", "line": "1"}, TWARC, path, state=state) for path in query.parameters]
        )

    def parse(self, request: Request, response: Response) -> Page:
        reply, odd, target = decode(response.body, _Imported), list[Gap](), request.target
        page, reading = Page(items=[*PostReader(reply).posts(odd, target)]), reply.reading
        bad_lines = [*reading.bad_lines, *((reading.line, gap.message) for gap in odd)]
        page.gaps = [Gap("bad_line", f"Line {number}: {problem}", target) for number, problem in bad_lines]
        if reading.withheld:
            message = f"From line {reading.line}: {reading.withheld} post(s) of protected accounts were left out."
            page.gaps.append(Gap("non_public", message, target))
        if reading.next:  # not `next`, which gives up after many pages without a post
            page.follow = [request.with_params(offset=str(reading.next[0]), line=str(reading.next[1]))]
        return page
