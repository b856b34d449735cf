"""Rate limits, budgets, logins and politeness to a host, over several processes."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import pairwise
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from apicrawler.config_loading import load_settings
from apicrawler.crawls.pacing import open_pacing
from apicrawler.crawls.shared_states import SharedStates
from apicrawler.crawls.web.hosts import Hosts
from apicrawler.demo.bluesky import SimulatedBluesky
from apicrawler.demo.simulator import Answer
from apicrawler.fetch.budgets import Account, Budget, Hold, Ledger
from apicrawler.fetch.limits import Allowance, Limit, Limiter
from apicrawler.home import Home
from apicrawler.store import pacing, schema, work
from apicrawler.store.database import OUTAGES
from apicrawler.store.postgres import PostgresDatabase
from tests.support.clusters import Cluster
from tests.support.daemons import eventually, write_config
from tests.support.sites import LOOPBACK, Site, html

SEARCH = Limit("key", "search", calls=20, seconds=100)
BUDGET = Budget("p", "USD", "UTC", daily=10)


@pytest.fixture
def join(home, cluster):
    """Gives what one more process would have, on connections of its own."""
    write_config(home, cluster=cluster | {"claim_seconds": 2})
    settings = load_settings(Home(home))
    with ExitStack() as stack:

        def join():
            own, database = stack.enter_context(ExitStack()), PostgresDatabase(settings.cluster)
            own.callback(database.close)
            limiter, ledger, hosts = own.enter_context(open_pacing(database, settings, Home(home).run))
            return SimpleNamespace(database=database, limiter=limiter, ledger=ledger, hosts=hosts, end=own.close)

        yield join


def at_once(job, processes):
    with ThreadPoolExecutor(2 * len(processes)) as pool:
        return list(pool.map(job, processes * 2))


def test_a_window_is_shared_and_goes_on_from_what_one_machine_stored(join):
    processes, alone = [join() for _ in range(3)], Limiter()
    assert not any(alone.take("p", SEARCH, None, 1) for _ in range(5))
    with processes[0].database.write() as db:
        work.save_limits(db, alone.changes())
    granted = at_once(lambda each: sum(not each.limiter.take("p", SEARCH, None, 1) for _ in range(10)), processes)
    assert sum(granted) == 15
    assert [bucket["remaining"] for bucket in join().limiter.quota("p", [SEARCH], None)] == [0]
    assert processes[0].limiter.changes() == {}


def test_the_line_and_parking_are_shared(join):
    a, b = join().limiter, join().limiter
    assert a.take("p", SEARCH, 0.1, 1) is None
    first, second = b.take("p", SEARCH, 0.1, 2), a.take("p", SEARCH, 0.1, 1)
    assert second.until - first.until == pytest.approx(10)
    a.park("p", SEARCH, 600, "too many", whole_credential=True)
    b.park("p", SEARCH, 0, "old news", whole_credential=True)
    assert b.take("p", Limit("key", "users"), None, 2).reason == "too many"


def test_a_worker_that_wakes_with_an_old_clock_ends_no_wait(join, monkeypatch):
    a, woken = join().limiter, join().limiter
    a.park("p", SEARCH, 300, "too many", whole_credential=True)
    with monkeypatch.context() as patch, suppress(*OUTAGES):
        patch.setattr(woken, "_clock", behind := lambda right=time.time: right() - 600)
        patch.setattr(time, "time", behind)
        woken.take("p", SEARCH, None, 2)
    delay = a.take("p", SEARCH, None, 1)
    assert delay and delay.until > time.time() + 200


def test_a_reply_hands_back_no_call_that_is_under_way(join):
    a, b = join().limiter, join().limiter

    def remaining():
        return a.quota("p", (), None)[0]["remaining"]

    assert not any(each.take("p", SEARCH, None, 1) for each in (a, b, b))
    a.observe("p", SEARCH, Allowance(49, 100))
    assert remaining() == 47
    b.observe("p", SEARCH, Allowance(48, 100))
    assert remaining() == 47
    b.observe("p", SEARCH, Allowance(3, 100))
    assert remaining() == 3


def test_a_budget_is_spent_to_the_end_and_no_further(join):
    def spend(process):
        spent = 0
        while True:
            hold = process.ledger.hold(BUDGET, "key", 1)
            if isinstance(hold, Hold):
                process.ledger.settle(BUDGET, "key", hold, 0.5)
                spent += 0.5
            elif hold.spent_by:
                assert process.ledger.left(BUDGET, "key") == 0.5
                return spent

    assert sum(at_once(spend, [join() for _ in range(3)])) == 9.5
    onlooker = join().ledger
    assert (onlooker.credentials("p"), onlooker.balances(BUDGET, "key")[1].used) == (["key"], 9.5)


def test_the_hold_of_a_silent_worker_is_charged_until_it_says_better(join):
    other = join()
    states = SharedStates(other.database, Account, pacing.AccountRows())
    silent = Ledger({}, states=states, longest_call=1)
    hold = silent.hold(BUDGET, "key", 8)
    assert other.ledger.hold(BUDGET, "key", 3).spent_by == ""
    eventually(lambda: other.ledger.left(BUDGET, "key") == 2)
    assert other.ledger.hold(BUDGET, "key", 3).spent_by == "key"
    for _ in range(2):
        silent.settle(BUDGET, "key", hold, 1)
        assert other.ledger.left(BUDGET, "key") == 9


def test_what_follows_a_reply_is_kept_through_an_outage(join, postgres):
    a, b = join(), join()
    hold = a.ledger.hold(BUDGET, "key", 8)
    assert a.hosts.take("h", 1, 0, 1, time.time()) is None
    postgres.kill()
    try:
        a.ledger.settle(BUDGET, "key", hold, 3)
        a.limiter.observe("p", SEARCH, Allowance(0, 100))
        a.hosts.give_back("h", 0)
        assert a.hosts.failed("h", "busy", 1, 100, time.time())[0] == 1
        with pytest.raises(OUTAGES):
            a.ledger.hold(BUDGET, "key", 1)
    finally:
        postgres.start()
    eventually(lambda: b.hosts.paused(time.time()))
    eventually(lambda: b.limiter.quota("p", (), None))
    eventually(lambda: b.ledger.left(BUDGET, "key") == 7)
    assert b.hosts.take("h", 2, 0, 1, time.time()).reason == "h: busy"
    assert b.limiter.take("p", SEARCH, None, 1)
    assert isinstance(b.ledger.hold(BUDGET, "key", 7), Hold)


def test_a_connection_lasts_as_long_as_its_process(join):
    a, b = join(), join()
    assert a.hosts.take("h", 1, 0, 1, time.time()) is None
    time.sleep(2.5)
    assert b.hosts.take("h", 2, 0, 1, time.time())
    a.end()
    eventually(lambda: b.hosts.take("h", 2, 0, 1, time.time()) is None)


def test_a_page_takes_two_turns_and_idle_hosts_are_forgotten(join, monkeypatch):
    a, turns = join(), []
    turn = a.database.turn
    monkeypatch.setattr(a.database, "turn", lambda name, **options: turns.append(name) or turn(name, **options))
    assert a.hosts.take("h", 1, 5, 2, time.time()) is None
    assert a.hosts.take("h", 1, 5, 2, time.time())
    a.hosts.give_back("h", time.time())
    a.hosts.answered("h")
    assert len(turns) == 2
    a.hosts.failed("paused", "busy", 1, 1000, time.time())
    with a.database.glance() as db:
        pacing.forget_hosts(db, time.time() + 100)
        assert db.scalar(select(func.array_agg(schema.hosts.c.name))) == ["paused"]


def test_three_workers_keep_to_one_interval_and_one_connection(commands, cluster):
    with Site() as site:
        one_at_a_time, overlaps = threading.Lock(), []

        def answer(call):
            overlaps.append(one_at_a_time.locked())
            with one_at_a_time:
                time.sleep(0.15 if call.path.endswith("0") else 0)
            return html(*"0123")

        site.otherwise = answer
        site.pages["/robots.txt"] = Answer(status=404)
        crew = Cluster(commands, cluster, web=LOOPBACK)
        api = crew.serve()
        crew.add_workers(3, "--threads", 1)
        crawl_ids = [api.create("web", "site", f"{site.origin}/{name}/", options={"interval": 100}) for name in "abc"]
        assert [api.wait(crawl_id)["statistics"]["total_items"] for crawl_id in crawl_ids] == [5, 5, 5]
    assert sum(call.path == "/robots.txt" for call in site.calls) > 1  # once for each worker that took part
    assert not any(overlaps)
    # The server notes the time a little late, and not always equally so.
    assert min(later.time - earlier.time for earlier, later in pairwise(site.calls)) > 0.05
    assert site.calls[-1].time - site.calls[0].time > 0.095 * (len(site.calls) - 1)


def test_a_process_knows_that_it_was_frozen(monkeypatch):
    clock = SimpleNamespace(now=1000)
    monkeypatch.setattr("apicrawler.crawls.web.hosts.time", SimpleNamespace(time=lambda: clock.now))
    hosts = Hosts()
    for clock.now in (1000.3, 1000.6, 1000.9):
        hosts.pulse()
    assert hosts.is_awake_since(1000)
    clock.now = 1003
    assert not hosts.is_awake_since(1000.9)
    hosts.pulse()
    assert (hosts.is_awake_since(1000.9), hosts.is_awake_since(1003)) == (False, True)


def test_a_turn_from_before_a_freeze_is_not_used(serve, monkeypatch):
    api = serve(web=LOOPBACK)
    hosts, verdicts = api.service._context.hosts, iter([False, True, False, True])
    monkeypatch.setattr(hosts, "are_shared", True)
    monkeypatch.setattr(hosts, "is_awake_since", lambda _: next(verdicts))
    with Site() as site:
        site.pages["/"] = html()
        crawl = api.run("web", "site", site.origin, options={"interval": 0})
    assert [call.path for call in site.calls] == ["/robots.txt", "/"]
    assert (crawl["statistics"]["total_items"], crawl["spiders"][0]["gaps"], list(verdicts)) == (1, [], [])


def test_workers_keep_to_a_budget_which_the_daemon_shows(commands, cluster, world, twitter):
    world.fill(300)
    section = twitter.settings() | {"price_per_post": 0.01, "post_parameters": {"expansions": ""}, "daily_budget": 2.5}
    crew = Cluster(commands, cluster, platforms={"twitter": section})
    api = crew.serve()
    crew.add_workers(3, "--threads", 1)
    crawl_ids = [api.create("twitter", "search", "helium") for _ in range(3)]
    crawls = [
        api.wait(crawl_id, lambda crawl: "daily budget" in (crawl["spiders"][0]["waiting_reason"] or ""))
        for crawl_id in crawl_ids
    ]
    assert sum(crawl["statistics"]["total_items"] for crawl in crawls) == 250
    assert sum(int(call.query["max_results"]) for call in twitter.calls) == 250
    assert 'budget_used{period="daily",platform="twitter",unit="USD"} 2.5' in api.call("GET", "/metrics").text


def test_three_workers_keep_to_one_rate_and_log_in_once(commands, cluster, world, bluesky):
    world.fill(450)
    crew = Cluster(commands, cluster, platforms={"bluesky": bluesky.settings() | {"requests_per_second": 4}})
    api = crew.serve()
    crew.add_workers(3, "--threads", 1)
    crawl_ids = [api.create("bluesky", "search", "helium", max_items=0) for _ in range(3)]
    crawls = [api.wait(crawl_id) for crawl_id in crawl_ids]
    assert [crawl["statistics"]["total_items"] for crawl in crawls] == [450] * 3
    assert len(crew.ask("SELECT 1 FROM files WHERE output = 'warc'")) > 3  # so a crawl has changed hands
    times = [call.time for call in bluesky.calls if call.method == "GET"][3:]  # the first waited for the login
    assert times[-1] - times[0] > 0.17 * (len(times) - 1)  # each by itself, they would take half that
    assert logins(bluesky) == ["createSession"]


@pytest.fixture
def bluesky(world):
    with SimulatedBluesky(world) as simulator:
        yield simulator


def logins(bluesky):
    return [call.path.rpartition(".")[2] for call in bluesky.calls if call.method == "POST"]


def test_three_processes_log_in_once_and_refresh_once(commands, home, bluesky):
    write_config(home, platforms={"bluesky": bluesky})
    bluesky.intercept = lambda call: time.sleep(0.5 if call.method == "POST" else 0)
    for expected in (["createSession"], ["createSession", "refreshSession"]):
        assert [process.wait() for process in [commands.start("check") for _ in range(3)]] == [0, 0, 0]
        assert logins(bluesky) == expected
        bluesky.access_tokens.clear()


def test_a_process_that_freezes_in_a_login_is_passed_over(commands, home, bluesky):
    write_config(home, platforms={"bluesky": bluesky}, fetch={"timeout_seconds": 0.5})
    bluesky.intercept = lambda _: sleeper.send_signal(signal.SIGSTOP) if len(bluesky.calls) == 1 else None
    sleeper = commands.start("check")
    eventually(lambda: bluesky.calls)
    assert [process.wait(30) for process in [commands.start("check") for _ in range(2)]] == [0, 0]
    assert logins(bluesky) == ["createSession"] * 2
    (saved,) = Home(home).sessions.glob("*.json")
    tokens = saved.read_bytes()
    sleeper.send_signal(signal.SIGCONT)
    sleeper.wait(30)
    assert saved.read_bytes() == tokens
