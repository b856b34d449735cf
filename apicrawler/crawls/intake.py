"""Decides what is new in a page: its items, and the requests that it leads to."""

from collections.abc import Iterable

from apicrawler.crawls.progress import Job, Outcome
from apicrawler.model import SANDBOX, Gap, Item, Page, Post, Request, hash64
from apicrawler.store import work
from apicrawler.store.database import OUTAGES, Database
from apicrawler.store.work import Task

MAX_EMPTY_PAGES = 500


def item_key(item: Item) -> int:
    """A post's own number where it has one: those rise with time, which keeps the index cheap to add to."""
    if isinstance(item, Post) and item.id.isascii() and item.id.isdecimal() and len(item.id) < 20:
        number = int(item.id)
        if number < 2**63:
            return number
    return hash64(item.iri.encode()) | -(2**63)


def within_dates(items: Iterable[Item], since: float | None, until: float | None) -> list[Item]:
    if since is None and until is None:
        return list(items)
    low, high = since if since is not None else float("-inf"), until if until is not None else float("inf")
    return [
        item
        for item in items
        if not (isinstance(item, Post) and item.created) or low <= item.created.timestamp() < high
    ]


class Intake:
    """Lives for one slice. It remembers what that slice found, which may not be committed yet."""

    def __init__(
        self, database: Database, job: Job, since: float | None, until: float | None, most: int | None = None
    ) -> None:
        self._most = most
        self._database, self._job = database, job
        self._since, self._until = since, until
        self._items: set[int] = set()
        self._requests: set[int] = set()

    def accept(self, request: Request, page: Page, outcome: Outcome) -> list[Item]:
        """Fills in the outcome and returns the new items."""
        outcome.gaps, outcome.learned, outcome.marks = page.gaps, page.learned, page.marks
        items = {item_key(item): item for item in within_dates(page.items, self._since, self._until)}
        following = self._next_page(request, page)
        # What a page leads to comes before the next page, so that max_items and quotas leave whole items.
        tasks = {task.key: task for task in (*map(Task.of, page.follow), *filter(None, [following]))}
        old_items, old_tasks = self._known(items, tasks)

        outcome.seen = [key for key in items if key not in old_items and key not in self._items]
        if self._most is not None and len(outcome.seen) > (room := self._most - len(self._items)):
            del outcome.seen[room:]
            outcome.gaps.append(Gap(SANDBOX, "The trial ended within this page.", request.target))
        outcome.items = len(outcome.seen)
        self._items.update(outcome.seen)
        old_tasks.update(key for key in tasks if key in self._requests)
        outcome.new_tasks = [task for key, task in tasks.items() if key not in old_tasks]
        self._requests.update(tasks)
        if following and following.key in old_tasks:
            message = "The platform's pages ran in a circle, so whatever lay beyond them is missing."
            outcome.gaps += [Gap("cursor_loop", message, target) for target in request.targets]
        return [items[key] for key in outcome.seen]

    def _known(self, item_keys: Iterable[int], request_keys: Iterable[int]) -> tuple[set[int], set[int]]:
        """Waits out a database that is away: the page is paid for."""
        while True:
            try:
                with self._database.glance() as db:
                    return work.known(db, self._job.claim, self._job.scope, item_keys, request_keys)
            except OUTAGES:
                if self._job.line.cancelled.wait(0.5):
                    raise

    def _next_page(self, request: Request, page: Page) -> Task | None:
        if page.next is None:
            return None
        empty_pages = 0 if page.items or page.follow or page.gaps else request.empty_pages + 1
        if empty_pages > MAX_EMPTY_PAGES:
            message = f"The platform gave {MAX_EMPTY_PAGES} empty pages in a row, each pointing to another."
            page.gaps += [Gap("cursor_loop", message, target) for target in request.targets]
            return None
        return Task.of(page.next.but(empty_pages=empty_pages))
