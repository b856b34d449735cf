import html
import json
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.demo.simulator import Answer, json_answer
from apicrawler.redaction import Redactor
from tests.support.archive import Archive, everything_in
from tests.support.daemons import TOKEN

SPELLINGS = [
    str,
    lambda secret: quote(secret, safe=""),
    lambda secret: quote(quote(secret, safe=""), safe=""),
    lambda secret: json.dumps(secret)[1:-1].replace("/", "\\/"),
    lambda secret: quote(secret, safe="").replace("%", "\\u0025"),
    html.escape,
]


@given(st.text("abcXYZ789|/+=&-_.", min_size=8, max_size=30), st.sampled_from(SPELLINGS))
def test_a_secret_is_found_however_it_is_spelt(secret, spell):
    assert Redactor([secret]).text(f"<{spell(secret)}>") == "<REDACTED>"


def test_a_secret_that_is_itself_percent_encoded_is_found_decoded_too():
    secret = "AAAAAAAAtoken%2Bwith%3Descapes"
    assert Redactor([secret]).text(f"{secret} {unquote(secret)}") == "REDACTED REDACTED"


def test_without_secrets_nothing_changes():
    assert Redactor(["", "x"]).text("some text") == "some text"


def test_a_credential_that_the_platform_echoes_is_in_no_file_and_no_reply(serve, home, twitter):
    marker = "MARKERq7Zx/+=9f3kWp"
    link = f"https://example.org/?token={quote(marker, safe='')}"
    post = {"id": "1", "text": f"Bearer {marker}", "entities": {"urls": [{"expanded_url": link}]}}
    answers = iter(
        [
            Answer(f"upstream refused {marker}".encode(), 502),
            json_answer(
                {"data": [post], "meta": {"next_token": "a"}}, headers={"Link": link, "Set-Cookie": "id=COOKIEq7Zx"}
            ),
            json_answer({"title": "Unauthorized", "detail": f"{marker} has expired"}, 401),
        ]
    )
    twitter.intercept = lambda call: next(answers)
    api = serve(platforms={"twitter": twitter.settings() | {"bearer_token": marker}})
    crawl = api.run("twitter", "search", "helium")
    assert twitter.calls[0].headers["authorization"] == f"Bearer {marker}"
    assert "REDACTED has expired" in crawl["spiders"][0]["error"]

    archive = Archive(crawl).check(thoroughly=True)
    assert {record.fields.get("APICrawler-Redacted") for record in archive.responses} == {"credentials"}
    (home / "config" / "apicrawler.toml").unlink()
    visible = everything_in(home) + json.dumps([api.get("/crawls"), api.get("/platforms")]).encode()
    assert b"q7Zx" not in visible and TOKEN.encode() not in visible


@pytest.mark.parametrize(
    ("secret", "content", "expected"),
    [
        ("hunter2", "hunter2 has expired, unlike hunter22", "REDACTED has expired, unlike hunter22"),
        ("token", "Bearer token is a bad token", "Bearer REDACTED is a bad token"),
        ("a", "/?key=a&next_token=a&api_key=ab a", "/?key=REDACTED&next_token=a&api_key=ab a"),
        (
            "12345",
            '{"id": 12345, "next": "?access_token%3D12345"}',
            '{"id": 12345, "next": "?access_token%3DREDACTED"}',
        ),
    ],
)
def test_a_short_secret_is_redacted_without_damage_to_text(secret, content, expected):
    assert Redactor([secret]).bytes(content.encode()) == expected.encode()
