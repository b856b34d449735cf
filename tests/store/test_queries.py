"""The places where SQLite and PostgreSQL would differ."""

import random

import pytest
from msgspec.structs import replace
from sqlalchemy.exc import IntegrityError

from apicrawler.model import SANDBOX, Gap, Request
from apicrawler.store import (
    campaigns,
    crawls,
    files,
    frontier,
    groups,
    notices,
    outbox,
    reports,
    sent_urls,
    spiders,
    work,
)
from apicrawler.store.schema import DONE
from tests.store.rows import add_crawl, add_spider

LONG = "https://a.example/" + random.Random(0).randbytes(4000).hex()
TEXTS = pytest.mark.parametrize("text", [LONG, "a\0b", "a\0010000b", "\\u0000 \\ 100% é😀"], ids=range(4))


@TEXTS
def test_any_text_can_be_a_key(db, text):
    claim = add_spider(db, name=text, campaign=text)
    assert crawls.named(db, text).campaign == text
    for value in (1, 2):
        spiders.learn(db, claim.crawl_id, {text: [value], text + "x": []})
        outbox.keep_graph(db, text, b"%d" % value)
        sent_urls.add(db, [(text, "u"), (text, "u")])
    assert spiders.recall(db, claim.crawl_id) == {text: [2], text + "x": []}
    assert outbox.kept_graph(db, text) == b"2"
    assert sent_urls.among(db, text, ["u", "v"]) == {"u"}
    assert [notices.is_news(db, text, 0) for _ in range(2)] == [True, False]
    spiders.add_gaps(db, claim.spider_id, [Gap(reason="why", message=text, target=text)])
    assert frontier.gaps_for(db, claim.spider_id, text) == [("why", text)]
    with pytest.raises(IntegrityError), db.begin_nested():
        add_crawl(db, name=text)


@TEXTS
def test_a_mark_moves_only_when_its_target_is_done(db, text):
    claim, task = add_spider(db), work.Task.of(Request("/p", target=text))
    work.add_requests(db, claim.spider_id, [task])
    assert work.due_requests(db, claim, 0, 9) == [task]
    for value in (1, 2):
        spiders.stage_marks(db, claim.spider_id, text, {text: [value]})
    spiders.promote_marks(db, claim.crawl_id, claim.spider_id)
    assert spiders.recall(db, claim.crawl_id) == {}
    work.update_requests(db, claim.spider_id, [replace(task, status=DONE)])
    spiders.promote_marks(db, claim.crawl_id, claim.spider_id)
    assert spiders.recall(db, claim.crawl_id) == {text: [2]}


def test_requests_keep_their_order_and_repeats_are_passed_over(db):
    claim, tasks = add_spider(db), [work.Task.of(Request(f"/{number}")) for number in range(300)]
    work.add_requests(db, claim.spider_id, tasks + tasks[:5])
    work.update_requests(db, claim.spider_id, [replace(tasks[0], status=DONE), replace(tasks[1], attempts=1)])
    assert [task.key for task in work.due_requests(db, claim, 0, 999)] == [task.key for task in tasks[1:]]
    assert spiders.get(db, claim.spider_id).to_do == 299
    work.add_seen(db, claim.crawl_id, 0, [-(2**63), 7, 7])
    assert work.known(db, claim, 0, [-(2**63), 8], [tasks[0].key, 9]) == ({-(2**63)}, {tasks[0].key})
    spiders.drop_done(db, claim.spider_id)
    assert list(frontier.known(db, claim.spider_id, [tasks[0].key, tasks[1].key])) == [tasks[1].key]
    assert crawls.delete_some(db, crawls.get(db, claim.crawl_id))
    assert work.known(db, claim, 0, [7], [tasks[1].key]) == (set(), set())


def test_hosts_come_in_the_order_of_their_bytes(db):
    claim, hosts = add_spider(db), ["a-z.example", "a.example", "ab.example"]
    work.add_requests(db, claim.spider_id, [work.Task.of(Request(f"http://{h}/", depth=2)) for h in reversed(hosts)])
    assert frontier.waiting_among(db, claim.spider_id, ["b.example", *reversed(hosts)], 9) == hosts
    assert set(frontier.least_depths(db, claim.spider_id, groups.of_database(db))) == {2}


def test_numbers_are_whole_and_have_64_bits(db):
    claim = add_spider(db, campaign="sums")
    spiders.add_counts(db, claim.crawl_id, claim.spider_id, {"triples": 2**40})
    assert repr(campaigns.totals(db, campaign="sums")[0].triples) == str(2**40)
    assert reports.gaps_of_crawl(db, claim.crawl_id, 2**40, 2**40) == []


def test_json_holds_what_python_writes(db):
    claim, facts = add_spider(db), {"a": [float("inf"), "\0\ud800"], "b": None}
    spiders.learn(db, claim.crawl_id, facts)
    assert spiders.recall(db, claim.crawl_id) == facts


@pytest.mark.parametrize(("environment", "count"), [(SANDBOX, 0), ("other", 1)])
def test_a_trial_is_not_delivered_whatever_else_its_specification_holds(db, environment, count):
    claim = add_spider(db, spec={"note": "\0 \\u \ud800", "environment": environment})
    file = files.add(db, claim.spider_id, "triples", "path", "writer", 0)
    files.set_lengths(db, {file.id: 5})
    outbox.queue_file(db, file.id, [environment])
    assert outbox.backlog(db, environment) == (count, 5 * count, 0)
