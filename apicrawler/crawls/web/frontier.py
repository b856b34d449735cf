"""Grows a spider's frontier, inside the commit that records the pages.

A URL's depth is its shortest path from a seed. Pages finish in any order, so a shorter path may turn up after a page
was fetched; its stored links are then followed again from the new depth, without a fetch.
"""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from threading import Event

from sqlalchemy import Connection

from apicrawler.crawls.progress import Outcome
from apicrawler.crawls.web.leads import Leads, Visit
from apicrawler.crawls.web.rules import Rules
from apicrawler.model import REQUISITE, Gap, Request
from apicrawler.platforms.web.scope import host_of
from apicrawler.platforms.web.traps import trap, without_session_id
from apicrawler.store import claims, frontier, groups, spiders, work
from apicrawler.store.claims import Claim
from apicrawler.store.schema import DONE, FAILED
from apicrawler.store.work import Task

LINKED_PAGES = "linked pages"
MAX_REDIRECTS = 20
# Style sheets and frames bring their own requisites, which must end somewhere.
_MAX_NESTING = 5
_MAX_REQUISITES = 2000
_GAPS_OF_A_KIND = 20
_REMEMBERED = 200_000
# A commit's pages may hold 100,000 new links, and each takes a kilobyte on its way into the store.
_OFFERS_AT_ONCE = 4000
# In the table of seen items: the URLs that a social crawl has taken up, in whichever spider.
_LINKS_SEEN = -1
_UNKNOWN = 1 << 30


class Frontier:
    """One for each slice. Only the committer's thread records."""

    def __init__(self, claim: Claim, rules: Rules) -> None:
        self._claim, self._rules, self._options = claim, rules, rules.options
        # The depths of URLs that are known to be stored. Most links of most pages end here.
        self._stored: dict[str, int] = {}
        self._offers: dict[str, Request] = {}
        # For each requisite on offer, its target and nesting: it is still wanted if max_urls refuses it as a page.
        self._needed: dict[str, tuple[str, int]] = {}
        self._touched: dict[str, int] = {}
        # The hosts that have new requests, each with the least depth of those.
        self._hosts: dict[str, int] = {}
        self._own_hosts: set[str] = set()
        self._gaps: list[tuple[Gap, bool]] = []
        #: For the slice: after each commit, the requests that it recorded and its hosts that have new ones.
        self.news: deque[tuple[list[Task], set[str]]] = deque()
        self.has_news = Event()
        self.has_woken = False
        #: What the slice has committed towards max_items.
        self.counted = 0

    def record(self, db: Connection, outcomes: Sequence[Outcome]) -> None:
        self._offers, self._touched, self._hosts, self._gaps = {}, {}, {}, []  # an earlier try may have been undone
        self._needed = {}
        visits = [(outcome, outcome.visit) for outcome in outcomes if isinstance(outcome.visit, Visit)]
        frontier.save_pages(
            db,
            [
                visit.row(self._claim, outcome.warc_place())
                for outcome, visit in visits
                if outcome.task.status in (DONE, FAILED)
            ],
        )
        now = frontier.known(db, self._claim.spider_id, (outcome.task.key for outcome, _ in visits))
        for outcome, visit in visits:
            request, depth = outcome.task.request, now[outcome.task.key][0]
            self._gaps += [(gap, outcome.task.status == FAILED) for gap in visit.gaps]
            if request.depth == REQUISITE and depth != REQUISITE:  # a link to it turned up while it was being fetched
                frontier.ask_again(
                    db, self._claim.spider_id, [Task(request.but(depth=depth, state={}), outcome.task.key)]
                )
                self._note_host(request.path, depth)
            elif visit.leads:
                self._follow(request.but(depth=depth), visit.leads)
                onward = visit.leads.redirect
                if onward and self._leads_back(db, request, onward):
                    self._admit_circle(request)
            if len(self._offers) >= _OFFERS_AT_ONCE:
                self._store_offers(db)
        for link in (link for outcome in outcomes for link in outcome.links):
            if not self._rules.scope.blocks(link):
                self._offer(link, 0, link)
        while self._offers:
            self._store_offers(db)
        self._store_gaps(db)
        depths = (now[outcome.task.key][0] for outcome, _ in visits)
        self._wake_groups(db, min((depth for depth in depths if depth != REQUISITE), default=None))

    def _note_host(self, url: str, depth: int) -> None:
        host = host_of(url)
        self._hosts[host] = min(self._hosts.get(host, depth), depth)

    def _wake_groups(self, db: Connection, visited_depth: int | None) -> None:
        """Those with new requests. Breadth first, deeper ones sleep on until the commit that ends a depth."""
        claim, now = self._claim, time.time()
        group_of = {host: groups.of_host(db, host) for host in self._hosts}
        self._own_hosts = {host for host, group in group_of.items() if group == claim.partition}
        woken = opened = set(group_of.values()) - {claim.partition}
        claims.open_groups(db, claim.spider_id, opened, now)
        is_by_depth = self._options.order == "breadth_first"
        if is_by_depth and visited_depth is not None and (others := frontier.other_groups(db, claim)):
            least = frontier.least_depths(db, claim.spider_id, [claim.partition, *others])
            if any(depth <= visited_depth for depth in least):
                woken = opened & {group for host, group in group_of.items() if self._hosts[host] <= visited_depth}
            else:
                woken = set(others)
        claims.wake_groups(db, claim.spider_id, woken, now)
        self.has_woken = bool(opened or woken)

    def committed(self, outcomes: Sequence[Outcome]) -> None:
        if len(self._stored) > _REMEMBERED:
            self._stored.clear()
        self._stored |= self._touched
        self.counted += sum(outcome.counted for outcome in outcomes)
        self.news.append(([outcome.task for outcome in outcomes], self._own_hosts))
        self.has_news.set()

    def _follow(self, page: Request, leads: Leads) -> None:
        url, target, depth, stored = page.path, page.target, page.depth or 0, self._stored
        scope = self._rules.scope_of(target)
        if leads.chosen is not None:
            leads = Leads(leads.chosen, leads.requisites)
        if leads.redirect:
            self._follow_redirect(page, leads.redirect)
        if leads.entries and depth != REQUISITE and not (self._rules.only_seeds or self._rules.linked):
            for entry in scope.followed(url, scope.listed(leads.entries)):
                self._offer(entry, depth, target, listed=True)
        if depth != REQUISITE and self._options.max_depth:
            most = self._options.max_urls_per_page
            links = leads.links if most is None else scope.followed(url, leads.links)[:most]
            for link in scope.followed(
                url, [link for link in links if not 0 <= stored.get(link, _UNKNOWN) <= depth + 1]
            ):
                self._follow_link(page, link)
        if self._options.requisites:
            nesting = page.state.get("nesting", 0) + 1
            for requisite in leads.requisites[:_MAX_REQUISITES]:
                if requisite in stored or scope.blocks(requisite):
                    continue
                if nesting <= _MAX_NESTING:
                    self._needed[requisite] = target, nesting
                    self._offer(requisite, REQUISITE, target, nesting=nesting)
                elif not self._is_as_near(requisite, REQUISITE):
                    self._admit("trap", f"The requisites of {url:.300} nest more than {_MAX_NESTING} deep.", target)
            if len(leads.requisites) > _MAX_REQUISITES:
                self._admit("result_cap", f"{url} has more than {_MAX_REQUISITES:,} requisites.", target)

    def _follow_link(self, page: Request, link: str) -> None:
        depth = (page.depth or 0) + 1
        if (plain := without_session_id(link)) != link:
            self._admit(
                "trap", f"Links on {host_of(page.path)} hold session ids, and were followed without them.", page.target
            )
        if self._is_as_near(plain, depth):
            return
        if kind := trap(page.path, plain, at_edge=depth > self._options.max_depth):
            self._admit("trap", f"{plain:.300} was not followed: {kind}.", page.target)
        elif depth <= self._options.max_depth:
            self._offer(plain, depth, page.target)

    def _follow_redirect(self, page: Request, destination: str) -> None:
        url, depth, chain = page.path, page.depth or 0, [*page.state.get("via", ()), page.path]
        if (plain := without_session_id(destination)) not in chain:
            destination = plain
        if destination in chain or len(chain) > MAX_REDIRECTS:
            self._admit_circle(page)
        elif self._rules.scope.blocks(destination):
            return
        elif self._rules.allows_redirect(url, destination, page.target, depth):
            self._offer(destination, depth, page.target, **{**page.state, "via": chain})
        elif depth == 0:
            self._admit("out_of_scope", f"{url} redirects to {destination:.300}, which is out of scope.", page.target)

    def _leads_back(self, db: Connection, page: Request, destination: str) -> bool:
        """A URL is fetched once, so a circle that was entered at two points is in no single chain of redirects."""
        for _ in range(MAX_REDIRECTS):
            key = Request(destination, depth=0).key
            row = frontier.archived(db, self._claim.crawl_id, [key]).get(key)
            if not (row and row.spider_id == self._claim.spider_id and row.outcome.startswith("3")):
                return False
            if (destination := Leads.stored(row).redirect) in ("", page.path):
                return bool(destination)
        return False

    def _admit_circle(self, page: Request) -> None:
        start = page.state.get("via", [page.path])[0]
        self._admit("trap", f"{start:.300} redirects in a circle, or more than {MAX_REDIRECTS} times.", page.target)

    def _is_as_near(self, url: str, depth: int) -> bool:
        offered = self._offers.get(url)
        best = self._touched.get(url, self._stored.get(url)) if offered is None else offered.depth
        return best is not None and not _is_nearer(depth, best)

    def _offer(self, url: str, depth: int, target: str, **state: object) -> None:
        if not self._is_as_near(url, depth):
            self._offers[url] = Request(url, target=target, depth=depth, state=state)

    def _store_offers(self, db: Connection) -> None:
        claim = self._claim
        tasks, self._offers = sorted(map(Task.of, self._offers.values()), key=_depth), {}
        known = frontier.known(db, claim.spider_id, (task.key for task in tasks))
        new = [task for task in tasks if task.key not in known]
        if self._rules.linked:
            earlier = work.seen_items(db, claim.crawl_id, _LINKS_SEEN, (task.key for task in new))
            new = [task for task in new if task.key not in earlier]
        self._touched |= {task.request.path: known[task.key][0] for task in tasks if task.key in known}
        nearer = [task for task in tasks if task.key in known and _is_nearer(_depth(task), known[task.key][0])]
        moved = [task for task in nearer if known[task.key][0] != REQUISITE]
        admitted = self._within_max_urls(db, new + [task for task in nearer if known[task.key][0] == REQUISITE])
        new, promoted = [t for t in admitted if t.key not in known], [t for t in admitted if t.key in known]

        work.add_requests(db, claim.spider_id, new)
        frontier.ask_again(db, claim.spider_id, promoted)
        frontier.set_depths(db, claim.spider_id, moved)
        if self._rules.linked and new:
            work.add_seen(db, claim.crawl_id, _LINKS_SEEN, (task.key for task in new))
        self._touched |= {task.request.path: _depth(task) for task in admitted + moved}
        for task in admitted + moved:
            self._note_host(task.request.path, _depth(task))
        if fetched := [task for task in moved if known[task.key][1] == DONE]:
            rows = frontier.archived(db, claim.crawl_id, (task.key for task in fetched))
            for task in fetched:
                if (row := rows.get(task.key)) and row.outcome.startswith(("2", "3")):
                    self._follow(task.request, Leads.stored(row))

    def _within_max_urls(self, db: Connection, tasks: Iterable[Task]) -> list[Task]:
        """Requisites do not count, and neither does the page that a counted URL redirects to."""
        room = before = self._options.max_urls - spiders.get(db, self._claim.spider_id).pages
        admitted, full = [], set()
        for task in tasks:
            if _depth(task) != REQUISITE and "via" not in task.request.state:
                if room <= 0:
                    full.add(LINKED_PAGES if self._rules.linked else task.request.target)
                    if needed := self._needed.pop(task.request.path, None):
                        self._offer(task.request.path, REQUISITE, needed[0], nesting=needed[1])
                    continue
                room -= 1
            admitted.append(task)
        for target in full:
            self._admit(
                "max_urls", f"The spider reached max_urls ({self._options.max_urls:,}), and left further links.", target
            )
        spiders.add_counts(db, self._claim.crawl_id, self._claim.spider_id, {"pages": before - room})
        return admitted

    def _admit(self, reason: str, message: str, target: str) -> None:
        self._gaps.append((Gap(reason, message, target), False))

    def _store_gaps(self, db: Connection) -> None:
        """A site can give millions of one kind, so only the first are named."""
        by_target = defaultdict(list)
        for gap, resumable in dict.fromkeys(self._gaps):
            by_target[gap.target].append((gap, resumable))
        for target, found in by_target.items():
            had = {(row.reason, row.message) for row in frontier.gaps_for(db, self._claim.spider_id, target)}
            counts = Counter(reason for reason, _ in had)
            for gap, resumable in found:
                if (gap.reason, gap.message) not in had and counts[gap.reason] <= _GAPS_OF_A_KIND:
                    if counts[gap.reason] == _GAPS_OF_A_KIND:
                        gap = Gap(gap.reason, "There are more of this kind.", target)
                    counts[gap.reason] += 1
                    spiders.add_gaps(db, self._claim.spider_id, [gap], resumable=resumable)


def _depth(task: Task) -> int:
    return task.request.depth or 0


def _is_nearer(depth: int, than: int) -> bool:
    """To be a page at all is nearer than to be a requisite."""
    return depth != REQUISITE and (than == REQUISITE or depth < than)
