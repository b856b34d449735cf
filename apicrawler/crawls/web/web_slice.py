"""A slice of one group of a spider's hosts. One thread serves many hosts at once, so a slow one delays no other.

It lasts while there is something to fetch, and gives its thread up when all that is left must wait. Where there are
several groups, it also ends after its turn.
"""

import heapq
import itertools
import math
import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import Connection

from apicrawler.addresses import AddressRule
from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.crawls.final_pass import get_next_run_time
from apicrawler.crawls.forgotten import Forgotten
from apicrawler.crawls.lifecycle import is_spent
from apicrawler.crawls.progress import Job, Release, source_of
from apicrawler.crawls.results.desk import Desk
from apicrawler.crawls.results.posting import kinds_in
from apicrawler.crawls.web.frontier import Frontier
from apicrawler.crawls.web.open_files import allow_open_files
from apicrawler.crawls.web.pauses import keep_pause, restore_pauses
from apicrawler.crawls.web.permissions import Inquiry, Permissions
from apicrawler.crawls.web.reader import Reader
from apicrawler.crawls.web.room import ASK_AGAIN, Room
from apicrawler.crawls.web.rules import Rules
from apicrawler.crawls.web.turn import Turn
from apicrawler.crawls.web.visitor import FORGOTTEN, Errand, Obstacle, Visitor
from apicrawler.fetch.calls import Line
from apicrawler.fetch.downloads import Downloaded, Downloads
from apicrawler.fetch.limits import Delay
from apicrawler.model import REQUISITE, WEB
from apicrawler.platforms.web.scope import host_of
from apicrawler.store import claims, crawls, forgotten, frontier, groups, spiders
from apicrawler.store.claims import Claim

_MAX_DOWNLOADS = 200
_MAX_LANES = 1000
_BUFFERED = 20_000
_LONGEST_LOAD = 500
_SCAN_EVERY = 1.0
_TICK = 0.05
# Idle for longer than this, the slice ends; a host that waits longer than the next makes room for others.
_LONGEST_IDLE, _LONGEST_LANE_WAIT = 1.0, 5.0
_LONGEST_RELEASE = 60
_LONGEST_CRAWL_DELAY = 3600
_TURN = 10.0
_ANY_DEPTH = 1 << 30
_TRIED_AGAIN = "a request is tried again"
# The commit that ends a depth wakes the groups that wait for it, so this is only a safeguard.
_LONGEST_DEPTH_WAIT = 3600


@dataclass(eq=False)
class _Lane:
    """One host's share of the frontier, as far as it is in memory."""

    host: str
    errands: deque[Errand] = field(default_factory=deque)
    active: int = 0
    asks_robots: bool = False
    is_scheduled: bool = False
    #: The store had nothing more for it.
    is_dry: bool = False


class WebSlice:
    def __init__(self, context: Context, committer: Committer, claim: Claim, line: Line) -> None:
        self._context, self._committer, self._claim, self._line = context, committer, claim, line
        with context.database.read() as db:
            crawl, spider = crawls.get(db, claim.crawl_id), spiders.get(db, claim.spider_id)
            self._rules = rules = Rules(db, crawl)
            self._forgotten = Forgotten(forgotten.keys(db))
            is_shared = len(groups.of_database(db)) > 1
        self._frontier = Frontier(claim, rules)
        job = Job(
            claim,
            source_of(context.platforms[crawl.platform], crawl, spider),
            crawl.folder,
            0,
            line,
            self._frontier,
            kinds_in(crawl),
        )
        self._permissions = Permissions(context, claim, rules)
        self._desk = Desk(context, crawl, self._frontier.has_news)
        self._reader = Reader(context.web_reader, self._frontier.has_news)
        self._visitor = Visitor(context, committer, job, rules, self._reader, self._desk, self._permissions.block)
        self._is_repeat = spider.number > 1 and not rules.linked
        self._room: Room | None = None
        if crawl.max_items and not rules.linked:
            self._room = Room(context.database, claim, crawl.max_items - crawl.counted, is_shared=is_shared)
        self._next_spider_at = (
            get_next_run_time(context.platforms[crawl.platform], crawl, spider) if rules.linked else None
        )
        self._downloads = Downloads(
            context.settings, AddressRule(context.settings.web.allow_networks), context.home.spool
        )
        # With the host that is asked, which after a redirect of robots.txt may not be the lane's.
        self._under_way: dict[int, tuple[_Lane, str]] = {}
        self._lanes: dict[str, _Lane] = {}
        self._agenda: list[tuple[float, int, _Lane]] = []
        self._order = itertools.count()
        # By host, the requests that were loaded and whose outcome is not committed yet.
        self._loaded: dict[str, set[int]] = {}
        self._acknowledged = self._scans = 0
        self._scanned_to, self._scan_at, self._looked_at, self._changed_at = "", 0.0, 0.0, 0.0
        self._deepest = _ANY_DEPTH
        self._first_wait: Delay | None = None
        self._turn = Turn(_TURN if is_shared else math.inf)
        self._look_at_line = time.monotonic() + _TURN
        self._ending: Release | None = None

    def run(self) -> Release:
        try:
            allow_open_files()
            restore_pauses(self._context)
            return self._loop()
        finally:
            self._downloads.close()
            for _, host in self._under_way.values():
                self._context.hosts.give_back(host, 0)
            try:
                self._reader.close()
            finally:
                self._desk.close(self._line.cancelled)  # a page that is left there is fetched again

    def _loop(self) -> Release:
        while not self._line.cancelled.is_set():
            now = time.time()
            self._take_news(now)
            self._reader.hand_on()
            self._desk.hand_on()
            is_over = self._turn.is_over(self._under_way)
            if self._ending is None and not is_over:
                if time.monotonic() >= self._scan_at or (self._scanned_to and len(self._lanes) < _MAX_LANES // 2):
                    self._scan(now)
                while self._agenda and self._agenda[0][0] <= now and len(self._under_way) < _MAX_DOWNLOADS:
                    lane = heapq.heappop(self._agenda)[2]
                    lane.is_scheduled = False
                    self._serve(lane, now)
                    if self._context.hosts.are_shared and time.time() > now + _TICK:
                        break  # each turn is a transaction, and the requests that have theirs wait to be sent
            ending = self._ending or (Release() if is_over else None)
            pause = self._agenda[0][0] - now if self._agenda and ending is None else math.inf
            if self._under_way:
                for done in self._downloads.finished(min(pause, _TICK) if pause > 0 else _TICK):
                    self._finish(done)
            elif pause <= _LONGEST_IDLE or self._reader or self._acknowledged < self._visitor.submitted:
                if pause > _LONGEST_IDLE and not (self._reader or self._desk):  # only a commit can bring more work
                    self._committer.poke()
                self._frontier.has_news.wait(min(pause, _TICK * 4))
            elif self._scanned_to and len(self._lanes) >= _MAX_LANES and ending is None:
                self._line.cancelled.wait(_TICK * 4)  # more hosts wait, but none has room before a lane is done
            elif release := ending or self._when_idle(now):
                return release
        return Release()

    def _when_idle(self, now: float) -> Release | None:
        """Looks once more before giving the thread up."""
        if self._scanned_to or self._looked_at < self._changed_at or self._scans < 2:
            self._scan(now)
            return None
        waits = [Delay(at, "pacing") for at, _, _ in self._agenda[:1]] + (
            [self._first_wait] if self._first_wait else []
        )
        first = min(waits, key=lambda delay: delay.until, default=Delay(now + _LONGEST_IDLE / 4, _TRIED_AGAIN))
        # A spider that waits for one host must still take up new links, and make way for the next spider.
        latest = now + _LONGEST_RELEASE if self._rules.linked else first.until
        return Release(
            min(first.until, latest, max(self._next_spider_at or latest, now + 1)), first.reason, self._looked_at
        )

    def _take_news(self, now: float) -> None:
        self._frontier.has_news.clear()
        while self._frontier.news:
            tasks, hosts = self._frontier.news.popleft()
            self._acknowledged += len(tasks)
            self._changed_at = now
            for task in tasks:
                self._unload(host_of(task.request.path), task.key)
            for host in hosts:
                self._wake(host, now)

    def _unload(self, host: str, key: int) -> None:
        if keys := self._loaded.get(host):
            keys.discard(key)
            if not keys:
                del self._loaded[host]

    def _scan(self, now: float) -> None:
        """Finds the hosts that have work, a share at a time, and sees whether the slice should end."""
        spider_id, wanted = self._claim.spider_id, max(_MAX_LANES - len(self._lanes), 1)
        with self._context.database.read() as db:
            if not self._scanned_to:
                self._looked_at, self._first_wait = now, None
                if self._rules.options.order == "breadth_first":
                    self._find_depth(db, now)
            hosts = frontier.waiting_hosts(db, self._claim, self._scanned_to, wanted)
            if self._next_spider_at and now >= self._next_spider_at and not frontier.has_other_work(db, spider_id):
                if is_spent(crawls.get(db, self._claim.crawl_id)):
                    self._next_spider_at = None
                elif self._scans:
                    # Posts vanish too, so slow sites must not hold up the next spider. Each still has a turn at them.
                    self._ending = Release(hand_over=True)
            if forgotten.count(db) != len(self._forgotten.keys):  # a takedown waits for this slice to end
                self._ending = self._ending or Release()
            if time.monotonic() > self._look_at_line:
                self._look_at_line = time.monotonic() + _TURN
                if any(other.due_at < now - _TURN for other in claims.first_in_line(db, self._context.runner, WEB, 1)):
                    self._ending = self._ending or Release()
        self._scanned_to = hosts[-1] if len(hosts) == wanted else ""
        self._scan_at, self._scans = time.monotonic() + _SCAN_EVERY, self._scans + 1
        for host in hosts:
            pause = self._context.hosts.pause_of(host)
            if pause and pause.until > now + _LONGEST_LANE_WAIT and host not in self._lanes:
                self._wait_for(pause)  # without loading its requests, on every scan, only to put them back
            else:
                self._wake(host, now)

    def _find_depth(self, db: Connection, now: float) -> None:
        """The least depth at which the spider has pages left, in whichever group."""
        claim = self._claim
        own = min(frontier.least_depths(db, claim.spider_id, [claim.partition]), default=0)
        # Only the links of new posts make it fall, so the other groups need not be read again within a depth.
        if own and (own != self._deepest or self._rules.linked):
            self._deepest = min([own, *frontier.least_depths(db, claim.spider_id, frontier.other_groups(db, claim))])
        else:
            self._deepest = own
        if own > self._deepest:
            self._wait_for(Delay(now + _LONGEST_DEPTH_WAIT, f"other hosts have pages left at depth {self._deepest}"))

    def _wake(self, host: str, now: float) -> None:
        if host in self._lanes or len(self._lanes) <= _MAX_LANES:
            lane = self._lanes.get(host) or self._lanes.setdefault(host, _Lane(host))
            lane.is_dry = False
            self._schedule(lane, now)

    def _schedule(self, lane: _Lane, at: float) -> None:
        if not lane.is_scheduled:
            lane.is_scheduled = True
            heapq.heappush(self._agenda, (at, next(self._order), lane))

    def _serve(self, lane: _Lane, now: float) -> None:
        """Starts what the host allows. A download that ends puts its lane on the agenda again."""
        options = self._rules.options
        while lane.active < options.connections_per_host and not lane.asks_robots:
            if not lane.errands and not self._load(lane, now):
                return None if lane.active else self._retire(lane)
            errand = lane.errands[0]
            if self._desk.is_full(lane.host) or not self._has_room_for(errand):
                return self._schedule(lane, now + _TICK)
            is_forgotten = self._forgotten.has_page(errand.task.request.path)
            verdict = FORGOTTEN if is_forgotten else self._permissions.look_up(errand.task, lane.host, now)
            if isinstance(verdict, Obstacle):
                self._visitor.give_up(lane.errands.popleft(), verdict)
                return self._schedule(lane, now + 1e-6)  # the other hosts get a look in between
            crawl_delay = 0 if isinstance(verdict, Inquiry) else min(verdict.delay, _LONGEST_CRAWL_DELAY)
            interval = max(options.interval / 1000, crawl_delay)
            host = host_of(verdict.url) if isinstance(verdict, Inquiry) else lane.host
            # The place in line is the crawl's: if each spider queued anew, short-lived ones would never get a turn.
            if delay := self._context.hosts.take(
                host, self._claim.crawl_id, interval, options.connections_per_host, now
            ):
                return self._postpone(lane, delay, now)
            if isinstance(verdict, Inquiry):
                lane.asks_robots = True
                download = self._visitor.download(verdict.url, verdict, any_type=True)
            else:
                download = self._visitor.download(errand.task.request.path, lane.errands.popleft(), errand.earlier)
            if self._context.hosts.are_shared:
                download.may_send = partial(self._context.hosts.is_awake_since, now)
            lane.active += 1
            self._under_way[id(download.tag)] = lane, host
            self._downloads.start(download)
        return None

    def _has_room_for(self, errand: Errand) -> bool:
        if self._room is None or errand.task.request.depth == REQUISITE:
            return True
        taken = self._visitor.pages + len(self._reader) + len(self._under_way)
        has_room = self._room.has_more_than(taken, self._frontier.counted)
        if self._visitor.pages >= self._room.size:
            self._ending = self._ending or Release(time.time() + ASK_AGAIN if self._room.is_shared else 0)
        return has_room

    def _postpone(self, lane: _Lane, delay: Delay, now: float) -> None:
        # A host keeps its lane through the crawl's own interval, or its robots.txt might be forgotten before each use.
        if delay.until - now <= max(_LONGEST_LANE_WAIT, self._rules.options.interval / 1000) or lane.active:
            return self._schedule(lane, min(delay.until, now + _LONGEST_LANE_WAIT))
        for errand in lane.errands:
            self._unload(lane.host, errand.task.key)
        del self._lanes[lane.host]
        return self._wait_for(delay)

    def _retire(self, lane: _Lane) -> None:
        """The host has nothing that is due."""
        del self._lanes[lane.host]
        with self._context.database.read() as db:
            at = frontier.next_attempt_at(db, self._claim, lane.host, self._deepest)
        if at is not None:
            pause = self._context.hosts.pause_of(lane.host)
            self._wait_for(pause if pause and pause.until >= at else Delay(at, _TRIED_AGAIN))

    def _wait_for(self, delay: Delay) -> None:
        if self._first_wait is None or delay.until < self._first_wait.until:
            self._first_wait = delay

    def _load(self, lane: _Lane, now: float) -> bool:
        if lane.is_dry:
            return False
        # Few at a time where they go slowly, so that a page's requisites need not wait behind a long line of pages.
        interval = self._rules.options.interval
        size = max(min(_BUFFERED // len(self._lanes), _LONGEST_LOAD, 10_000 // (interval or 1)), 4)
        with self._context.database.read() as db:
            tasks = frontier.due_at_host(
                db, self._claim, lane.host, self._deepest, now, self._loaded.get(lane.host, ()), size
            )
            earlier = (
                frontier.archived(db, self._claim.crawl_id, (task.key for task in tasks)) if self._is_repeat else {}
            )
        lane.is_dry = len(tasks) < size
        if tasks:
            self._loaded.setdefault(lane.host, set()).update(task.key for task in tasks)
            lane.errands += (Errand(task, earlier.get(task.key)) for task in tasks)
        return bool(tasks)

    def _finish(self, done: Downloaded) -> None:
        tag = done.download.tag
        lane, host = self._under_way.pop(id(tag))
        lane.active -= 1
        self._turn.finished(id(tag))
        self._context.hosts.give_back(host, done.sent_at)
        if isinstance(tag, Inquiry):
            lane.asks_robots = False
            if not done.withheld:
                self._permissions.finish(tag, done, self._visitor)
        elif done.withheld:
            lane.errands.appendleft(tag)
        else:
            self._visitor.finish(tag, done)
        if done.response and done.response.status >= 400:
            keep_pause(self._context, done.download.url, time.time())
        self._schedule(lane, 0)
