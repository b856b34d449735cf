"""Has the links of replies found in another process, many at a time, while the slice goes on downloading."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event

from msgspec.structs import replace

from apicrawler import cpu
from apicrawler.model import Page, Request, Response
from apicrawler.platforms.web.documents import is_media

_Reply = tuple[Request, Response]
_Then = Callable[[Page | Exception], None]

_MOST_WAITING_BYTES = 2_000_000
_OVERHEAD_BYTES = 5000


class Reader:
    """Only the slice's thread calls it, and `then` runs on that thread, in the order of adding."""

    def __init__(self, read: Callable[[list[_Reply]], list[Page]], news: Event) -> None:
        """`news` is set when there is something to hand on."""
        self._read, self._news = read, news
        self._thread = ThreadPoolExecutor(1, "reader")
        self._waiting: list[tuple[_Reply, _Then]] = []
        self._waiting_bytes = 0
        self._batch: Future[tuple[list[Page | Exception], int]] | None = None
        self._thens: list[_Then] = []

    def __len__(self) -> int:
        return len(self._waiting) + len(self._thens)

    def add(self, request: Request, response: Response, then: _Then) -> None:
        """Blocks while the reading is behind."""
        self._waiting_bytes += len(response.body) + _OVERHEAD_BYTES
        if is_media(response.headers.get("content-type")):
            response = replace(response, body=b"")
        self._waiting.append(((request, response), then))
        if self._waiting_bytes > _MOST_WAITING_BYTES:
            self._next_batch()

    def hand_on(self) -> None:
        """Passes on what has been read, and starts on what waits."""
        if self._batch is None or self._batch.done():
            self._next_batch()

    def close(self) -> None:
        """Passes on all the rest."""
        with self._thread:
            while self:
                self._next_batch()

    def _next_batch(self) -> None:
        pages, microseconds = self._batch.result() if self._batch else ([], 0)
        cpu.borrow(microseconds / 1e6)
        thens, self._thens, self._batch = self._thens, [then for _, then in self._waiting], None
        if self._waiting:
            self._batch = self._thread.submit(self._timed, [reply for reply, _ in self._waiting])
            self._batch.add_done_callback(lambda _: self._news.set())
            self._waiting, self._waiting_bytes = [], 0
        for then, page in zip(thens, pages, strict=True):
            then(page)

    def _timed(self, replies: list[_Reply]) -> tuple[list[Page | Exception], int]:
        return self._pages(replies), cpu.lap()

    def _pages(self, replies: list[_Reply]) -> list[Page | Exception]:
        try:
            return [*self._read(replies)]
        except Exception as error:  # one page's fault must not cost the others their links
            return [error] if len(replies) == 1 else [page for reply in replies for page in self._pages([reply])]
