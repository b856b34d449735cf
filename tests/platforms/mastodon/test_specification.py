"""What the strategies ask and the simulator answers, held against the OpenAPI description."""

import json
import re

from jsonschema import Draft202012Validator

from apicrawler.demo.mastodon import status_id
from tests.support.reference import specification


def check_exchange(spec, call, answer):
    """Gives the operation's path."""

    def validate(value, schema):
        Draft202012Validator({**schema, "components": spec["components"]}).validate(value)

    matching = [path for path in spec["paths"] if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", path), call.path)]
    path = min(matching, key=lambda path: path.count("{"))
    operation = spec["paths"][path]["get"]
    known = {p["name"]: p for p in operation.get("parameters", []) if p["in"] == "query"}
    assert {name for name, p in known.items() if p.get("required")} <= set(call.query) <= set(known)
    for name, value in call.query.items():
        schema = known[name]["schema"]
        validate(value if schema["type"] == "string" else json.loads(value), schema)
    validate(
        json.loads(answer.body), operation["responses"][str(answer.status)]["content"]["application/json"]["schema"]
    )
    return path


def test_every_request_and_reply_fits(api, world, mastodon):
    spec, exchanges = specification("mastodon", "openapi"), []
    root, *_ = world.fill(41, author=world.accounts[0])
    world.add(parent=root, at=root.time + 1)

    def note(call):
        exchanges.append((call, answer := mastodon.answer(call)))
        return answer

    mastodon.intercept = note
    first = str(status_id(root))
    api.run("mastodon", "posts", first, "1")
    api.run("mastodon", "comments", first)
    for strategy, target in [
        ("hashtag", "helium"),
        ("search", "helium"),
        ("timeline", "@synthetic_0"),
        ("users", "synthetic_0"),
    ]:
        api.stop(api.wait_for_spiders(api.create("mastodon", strategy, target, period="1s"), 2)["id"])

    asked = {
        (check_exchange(spec, call, answer), *sorted({"min_id", "max_id", "offset"} & set(call.query)))
        for call, answer in exchanges
    }
    listings = ["/api/v1/timelines/tag/{hashtag}", "/api/v1/accounts/{id}/statuses"]
    others = [
        "/api/v2/instance",
        "/api/v2/search",
        "/api/v1/accounts/lookup",
        "/api/v1/accounts/{id}",
        "/api/v1/statuses/{id}",
        "/api/v1/statuses/{id}/context",
    ]
    assert asked >= {(path,) for path in listings + others} | {
        (path, bound) for path in listings for bound in ("min_id", "max_id")
    }
    assert asked >= {("/api/v2/search", "offset"), ("/api/v2/search", "max_id")}
    assert {answer.status for _, answer in exchanges} == {200, 404}
