"""A daemon's routes as methods."""

import builtins
import json
import secrets
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

from apicrawler.client.downloads import Download, OnRemoval, fill
from apicrawler.client.errors import BadRequest, NoDaemon, NotFound, Unreachable, WaitTimeout
from apicrawler.client.shapes import Crawl, CrawlId, Gap, Item, Json, Plan, QueryResult, Spider
from apicrawler.client.wire import PIECE, Wire, segment
from apicrawler.home import Home
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.result_types import RESULT_TYPES

#: A list of crawls, or one crawl or package.
Crawls = Sequence[Mapping[str, Any]] | Mapping[str, Any]
Folder = str | PathLike[str]

_PAGE = 1000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


def is_over(crawl: Mapping[str, Any]) -> bool:
    """It has stopped, and its files are finished."""
    return crawl["status"] != "running" and all(
        spider["status"] not in ("running", "waiting") for spider in crawl["spiders"]
    )


class Client:
    """The token is the one given, else the password in the URL, else $APICRAWLER_TOKEN."""

    def __init__(self, url: str, token: str | None = None, *, timeout: float = 60, ca_file: str | None = None) -> None:
        self._wire = Wire(url, token, timeout, ca_file)
        self.url = self._wire.url

    @classmethod
    def find(cls, home: Folder | None = None, *, timeout: float = 60) -> Self:
        """The daemon of this home, else of $APICRAWLER_HOME or the current folder. It waits for one that starts."""
        found, deadline = Home.find(None if home is None else Path(home)), time.monotonic() + timeout
        while found.run.is_dir() and ProcessLock(found, DAEMON).is_held_elsewhere():
            try:
                address = json.loads(found.daemon_address.read_text())
                client = cls(address["url"], address["token"], timeout=timeout)
                client.call("GET", "/crawls", limit=1)
            except FileNotFoundError, Unreachable:
                if time.monotonic() > deadline:
                    raise Unreachable(f"a daemon holds {found.root} but does not answer") from None
                time.sleep(0.1)
            else:
                return client
        raise NoDaemon(f"no daemon is running on {found.root}; start one with `apicrawler serve`")

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._wire.close()

    def call(self, method: str, path: str, body: Any = None, *, patient: bool = False, **query: Any) -> Any:
        """Any route that answers with JSON. A patient call waits as long as the daemon works on it."""
        return self._wire.json(method, "/" + path.removeprefix("/"), body, patient=patient, **query)

    def create(self, platform: str, strategy: str, parameters: Sequence[str] | None = None, **fields: Any) -> Crawl:
        """It runs on the daemon, and outlives this process."""
        return self.create_all({"platform": platform, "strategy": strategy, "parameters": parameters, **fields})[0]

    def create_all(self, crawls: Crawls, *, attendant: str | None = None) -> builtins.list[Crawl]:
        """All or none. `attendant` is for the command, whose crawls stop with it."""
        return self._post_crawls(crawls, attendant=attendant)

    def dry_run(self, platform: str, strategy: str, parameters: Sequence[str] | None = None, **fields: Any) -> Plan:
        """Checks, plans and prices a crawl, and creates nothing."""
        return self.dry_run_all({"platform": platform, "strategy": strategy, "parameters": parameters, **fields})[0]

    def dry_run_all(self, crawls: Crawls) -> builtins.list[Plan]:
        return self._post_crawls(crawls, dry_run="true")

    def forget(self, urls: Sequence[str], *, yes: bool = False) -> builtins.dict[str, Any]:
        """Removes posts, accounts or pages, and gives the receipt. Without `yes` it only says what would go."""
        return dict(self._wire.json("POST", "/forget", {"urls": [*urls], "yes": yes}, patient=True))

    def apply_takedown_list(self, path: str | PathLike[str], *, yes: bool = False) -> builtins.dict[str, Any]:
        """Like `forget`, for everything on the takedown list in the local file `path`."""
        name = f"takedown-list-{secrets.token_hex(8)}"
        with self._wire.reply("PUT", f"/uploads/data/{name}", Path(path).read_text(encoding="utf-8-sig")):
            pass
        try:
            return dict(self._wire.json("POST", "/forget/list", {"upload": name, "yes": yes}, patient=True))
        finally:
            with self._wire.reply("DELETE", f"/uploads/data/{name}"):
                pass

    def _post_crawls(self, crawls: Crawls, **query: Any) -> builtins.list[Any]:
        made = self._wire.json("POST", "/crawls", crawls, patient=True, **query)  # a long seed list takes its time
        return made if isinstance(made, list) else [made]

    def list(
        self, *, campaign_id: str | int | None = None, platform: str | None = None, status: str | None = None
    ) -> builtins.list[Crawl]:
        """Oldest first."""
        return list(self.call("GET", "/crawls", campaign_id=campaign_id, platform=platform, status=status))

    def show(self, crawl_id: CrawlId) -> Crawl:
        return cast(Crawl, self.call("GET", _path(crawl_id)))

    def spiders(self, crawl_id: CrawlId, limit: int = 100, offset: int = 0) -> builtins.list[Spider]:
        """A page of them: a crawl without an end has no last one."""
        return list(self.call("GET", _path(crawl_id, "spiders"), limit=limit, offset=offset))

    def gaps(self, crawl_id: CrawlId) -> builtins.list[Gap]:
        """Of all its spiders."""
        gaps: list[Gap] = []
        for offset in count(0, _PAGE):
            gaps += self.call("GET", _path(crawl_id, "gaps"), limit=_PAGE, offset=offset)
            if len(gaps) < offset + _PAGE:
                break
        return gaps

    def coverage(self, crawl_id: CrawlId, limit: int = _PAGE, offset: int = 0) -> builtins.list[Json]:
        return list(self.call("GET", _path(crawl_id, "coverage"), limit=limit, offset=offset))

    def wait(
        self, crawl_id: CrawlId, *, timeout: float | None = None, until: Callable[[Crawl], object] | None = None
    ) -> Crawl:
        """Until it has stopped, for whatever reason, and its files are finished; or until `until(crawl)` holds."""
        began, pause = time.monotonic(), _FIRST_PAUSE
        while not (is_over(crawl := self.show(crawl_id)) or (until and until(crawl))):
            left = pause if timeout is None else began + timeout - time.monotonic()
            if left <= 0:
                raise WaitTimeout(f'the crawl "{crawl_id}" is still running after {timeout:g} seconds')
            time.sleep(min(pause, left))
            pause = min(pause * 1.3, _LONGEST_PAUSE)
        return crawl

    def stop(self, crawl_id: CrawlId, *, attendant: str | None = None) -> bool:
        """Returns once its files are finished. False if it was not running. The daemon sets the deadline."""
        query = {"attendant": attendant}
        with self._wire.reply("POST", f"/stop/{segment(crawl_id)}", query=query, patient=True) as reply:
            return reply.content == b"OK"

    def stop_campaign(self, campaign_id: str | int) -> builtins.list[CrawlId]:
        """Its crawls stop together. Gives the ids of those that were running."""
        return list(self.call("POST", f"/campaign/{segment(campaign_id)}/stop", patient=True)["stopped"])

    def resume(self, crawl_id: CrawlId, *, attendant: str | None = None, **changes: Any) -> Crawl:
        """`changes` may be `max_items` and `end_date`."""
        return cast(
            Crawl, self.call("POST", f"/resume/{segment(crawl_id)}", changes, patient=True, attendant=attendant)
        )

    def delete(self, crawl_id: CrawlId, *, purge: bool = False) -> Crawl:
        """Only a stopped crawl. Its files stay unless `purge`. It is `being deleted` until it disappears."""
        return cast(Crawl, self.call("DELETE", _path(crawl_id), patient=True, purge="true" if purge else None))

    def items(self, crawl_id: CrawlId) -> Iterator[Item]:
        """What it has collected so far, each once, in constant memory.

        If a WARC is missing or damaged, it yields the items of the other files and then raises NotFound.
        """
        damaged_files: list[str] = []
        try:
            with self._wire.reply("GET", _path(crawl_id, "items"), patient=True) as reply:
                damaged_files = reply.headers.get("Damaged-Files", "").replace(",", " ").split()
                yield from map(self._wire.parse, filter(None, reply.iter_lines(PIECE)))
        except Unreachable:  # the daemon aborts an incomplete response after its last item
            if not damaged_files:
                raise
        if damaged_files:
            file_count = reply.headers["Damaged-File-Count"]
            message = f"the result is incomplete, because {file_count} WARC file(s) are missing or damaged: "
            raise NotFound(message + ", ".join(damaged_files), code="file_gone", status=410, files=damaged_files)

    def download(self, crawl_id: CrawlId, folder: Folder) -> builtins.list[Path]:
        """Its finished files. Called again, it gets what is missing, and removes its files that were replaced."""
        return [each.path for each in self.downloads(crawl_id, folder)]

    def downloads(
        self,
        crawl_id: CrawlId,
        folder: Folder,
        *,
        results: bool = False,
        analysis: int | None = None,
        on_removal: OnRemoval | None = None,
    ) -> Iterator[Download]:
        """The same, a file at a time; or its result files, or those of a later analysis."""
        route = f"analyses/{analysis:d}/results" if analysis else "results" if results else "files"
        listing = _path(crawl_id, route)
        return fill(
            Path(folder),
            self.call("GET", listing),
            lambda entry, start: self._wire.pieces(f"{listing}/{segment(entry['name'])}", start),
            f"{self.show(crawl_id)['graph']} {route}",
            on_removal,
        )

    def query(self, text: str) -> builtins.list[dict[str, str]]:
        """The rows of a SPARQL SELECT. An unbound variable is left out of its row."""
        result = self.sparql(text, RESULT_TYPES["json"])
        if not result.is_current:
            warnings.warn("some triples have not reached the store yet, so the result may lack them", stacklevel=2)
        document = self._wire.parse(result.body)
        if "results" not in document:
            raise BadRequest("expected a SELECT query; sparql() takes the other forms", code="bad_query")
        rows = document["results"]["bindings"]
        return [{name: term["value"] for name, term in row.items()} for row in rows]

    def sparql(self, text: str, accept: str = "*/*") -> QueryResult:
        """Any query, with the result as the store wrote it. The daemon keeps the deadline."""
        with self._wire.reply("POST", "/sparql", {"query": text}, headers={"Accept": accept}, patient=True) as reply:
            return QueryResult(reply.content, is_current="Triples-Pending" not in reply.headers)


def _path(crawl_id: CrawlId, *more: str) -> str:
    return "/".join(["/crawl", segment(crawl_id), *more])
