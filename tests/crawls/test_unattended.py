"""Changed settings, webhooks and metrics."""

import base64
import hashlib
import hmac
import json
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from apicrawler.crawls.webhooks import sender
from apicrawler.demo.simulator import Answer, Simulator, json_answer
from apicrawler.logs import log
from tests.crawls.test_final_pass import create_crawl, wait_for_first_pass
from tests.server.replies import refusal
from tests.support.daemons import Api, eventually, write_config

KEY = b"the key of the tests' webhooks"
OLD = "an-old-token-that-is-revoked"


class Receiver(Simulator):
    status = 204

    def answer(self, call):
        return Answer(status=self.status)

    def settings(self):
        return {"urls": {"desk": f"{self.base_url}/hook?token=of-the-url"}, "secret": base64.b64encode(KEY).decode()}

    def types(self):
        return sorted(json.loads(call.body)["type"] for call in self.calls)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def metrics(api):
    families = text_string_to_metric_families(api.call("GET", "/metrics").text)
    return {(s.name.removeprefix("apicrawler_"), *s.labels.values()): s.value for f in families for s in f.samples}


def sent(api):
    eventually(lambda: metrics(api)["webhooks_waiting", "desk"] == 0)


def test_a_refused_credential_is_announced_once_and_replaced_while_running(serve, home, world, twitter, receiver):
    world.fill(20)
    twitter.intercept = lambda call: json_answer({"detail": OLD}, 401) if OLD in call.headers["authorization"] else None
    hooks = receiver.settings()
    api = serve(platforms={"twitter": twitter.settings() | {"bearer_token": OLD}}, webhooks=hooks)
    failed = [api.run("twitter", "search", "helium")["id"] for _ in range(2)]
    sent(api)
    assert receiver.types() == ["credential.refused", "spider.failed", "spider.failed"]
    assert not any(OLD.encode() in call.body for call in receiver.calls)

    write_config(home, platforms={"twitter": twitter}, webhooks=hooks, logs={"keep": 2})
    reply = api.call("POST", "/reload").json()
    assert reply == {"applied": ["platforms.twitter.bearer_token"], "needs_restart": ["logs.keep"]}
    assert api.wait(api.resume(failed[0]))["statistics"]["total_items"] == 20
    both = f"{OLD} {twitter.token}"
    assert api.service.engine.context.redactor.text(both) == "REDACTED REDACTED"
    for name in ("server", "twitter", "embedded"):
        log(name).info("echo %s", both)
        assert "echo REDACTED REDACTED" in (home / "logs" / f"{name}.log").read_text()


def test_a_spent_budget_is_announced_once_and_a_changed_file_frees_its_spiders(serve, home, world, twitter, receiver):
    world.fill(150)
    hooks = receiver.settings() | {"events": ["budget.spent"]}
    section = twitter.settings() | {"daily_budget": 0.3, "includes_are_billed": False, "price_per_media": 0}
    api = serve(platforms={"twitter": section}, webhooks=hooks)
    crawl_ids = [api.create("twitter", "search", "helium") for _ in range(2)]
    for name in crawl_ids:
        api.wait(name, lambda crawl: "daily budget" in (crawl["spiders"][0]["waiting_reason"] or ""))
    assert metrics(api)["budget_left", "daily", "twitter", "USD"] == 0
    write_config(home, platforms={"twitter": twitter.settings() | {"daily_budget": 50}}, webhooks=hooks)
    assert [api.wait(name)["statistics"]["total_items"] for name in crawl_ids] == [150, 150]
    sent(api)
    assert receiver.types() == ["budget.spent"]


def test_a_refusal_of_a_credential_that_was_just_replaced_fails_nothing(serve, home, world, twitter):
    world.fill(20)
    api = serve(platforms={"twitter": twitter.settings() | {"bearer_token": OLD}})

    def replace_it(call):
        if OLD in call.headers["authorization"]:
            write_config(home, platforms={"twitter": twitter})
            api.service.engine.reloader.reload()

    twitter.intercept = replace_it
    assert api.run("twitter", "search", "helium")["statistics"]["total_items"] == 20


def test_a_bad_or_missing_file_leaves_the_old_settings(api, home, world):
    world.fill(5)
    file = home / "config" / "apicrawler.toml"
    good = file.read_text()
    for spoil in (lambda: file.write_text("[platforms"), file.unlink, lambda: None):
        spoil()
        assert refusal(api.call("POST", "/reload")) == (400, "bad_settings") and metrics(api)["config_refused",] == 1
    assert "the old settings stay in force" in (home / "logs" / "crawls.log").read_text()
    assert api.run("twitter", "search", "helium")["statistics"]["total_items"] == 5
    file.write_text(good)
    assert api.call("POST", "/reload").json()["applied"] == [] and metrics(api)["config_refused",] == 0


def test_an_event_is_signed_and_outlasts_a_refusal_and_a_restart(serve, home, world, twitter, receiver, monkeypatch):
    monkeypatch.setattr(sender, "_FIRST_PAUSE", 0)
    world.fill(5)
    receiver.status, settings = 503, {"platforms": {"twitter": twitter}, "webhooks": receiver.settings()}
    serve(**settings).run("twitter", "search", "helium", id="c")
    eventually(lambda: "answered 503" in (home / "logs" / "webhooks.log").read_text())
    api, receiver.status = serve(**settings), 200
    sent(api)
    first, last = receiver.calls[0], receiver.calls[-1]
    assert first is not last and (first.headers["webhook-id"], first.body) == (last.headers["webhook-id"], last.body)
    signed = f"{last.headers['webhook-id']}.{last.headers['webhook-timestamp']}.{last.body.decode()}".encode()
    digest = hmac.new(KEY, signed, hashlib.sha256).digest()
    assert last.headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()
    data = json.loads(last.body)["data"]
    assert (data["crawl_id"], data["crawl_status"], data["statistics"]["total_items"]) == ("c", "stopped", 5)
    assert "of-the-url" not in (home / "logs" / "webhooks.log").read_text()


def test_a_receiver_that_hangs_holds_up_no_crawl_and_no_other(serve, twitter, receiver):
    reached, freed = threading.Event(), threading.Event()
    with Receiver() as slow:
        slow.intercept = lambda _: (reached.set(), freed.wait(30), None)[-1]
        hooks = receiver.settings()
        hooks["urls"]["slow"] = slow.base_url
        api = serve(platforms={"twitter": twitter}, webhooks=hooks)
        api.run("twitter", "search", "helium")
        assert reached.wait(10)
        api.run("twitter", "search", "neon")
        sent(api)
        assert (receiver.types(), metrics(api)["webhooks_waiting", "slow"]) == (["spider.ended"] * 2, 2)
        freed.set()


def test_stop_before_the_final_pass_sends_spider_ended(serve, mastodon, receiver):
    api = serve(platforms={"mastodon": mastodon}, webhooks=receiver.settings())
    wait_for_first_pass(api, crawl_id := create_crawl(api))
    api.stop(crawl_id)
    sent(api)
    assert receiver.types() == ["spider.ended"]


def test_metrics_need_the_token_and_grow_no_series_with_crawls(api, world):
    world.fill(20)
    before = metrics(api)
    api.run("twitter", "search", "helium")
    after = metrics(api)
    assert set(before) == set(after)
    assert (after["items", "twitter"], after["spiders", "twitter", "finished"]) == (20, 1)
    assert refusal(Api(api.url, "wrong").call("GET", "/metrics")) == (401, "unauthorized")
