import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from apicrawler.errors import Retry
from apicrawler.platforms.headers import seconds_to_reset
from apicrawler.platforms.reading import decode, each, same
from apicrawler.urls import whole_characters
from tests.support.strategies import NOW, reply


@given(
    st.lists(st.text(st.sampled_from(["\ud83d", "\ude00", "\\", "u", "d", "8", "3", '"', "é"]), max_size=8), max_size=3)
)
def test_a_lone_surrogate_costs_only_itself(texts):
    body = json.dumps(texts).encode()
    assert each(decode(body, list[Raw]), str, same) == [whole_characters(text) for text in json.loads(body)]


def test_a_byte_that_is_not_utf8_costs_only_itself():
    assert each(decode(b'["a\xffb"]', list[Raw]), str, same) == ["a\ufffdb"]


@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b"[" * 100_000])
def test_garbage_is_asked_for_again(body):
    with pytest.raises(Retry, match="expected JSON"):
        decode(body, list[Raw])


def test_a_wait_has_a_floor_and_a_ceiling():
    waits = [
        seconds_to_reset(reply(b""), reset, unknown=60, longest=900) for reset in (NOW + 5, NOW - 500, NOW + 1e9, None)
    ]
    assert waits == [6, 10, 901, 60]


def test_retry_after_may_be_a_date_on_the_servers_clock():
    response = reply(b"", 429, date="Thu, 17 Jul 2025 20:03:00 GMT", retry_after="Thu, 17 Jul 2025 20:13:00 -0000")
    assert seconds_to_reset(response, None, unknown=60, longest=900) == 601
