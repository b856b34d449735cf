import itertools
import time

import pytest
import requests

from apicrawler.delivery.base import Unavailable
from apicrawler.delivery.heritrix.queue_update import QueueUpdate
from apicrawler.demo.simulator import Answer
from apicrawler.fetch.bounded import bounded_session
from tests.support.sites import Site, html


def test_a_reply_ends_within_its_time_and_size():
    with Site() as site, bounded_session(0.5, 1000) as session:
        site.pages = {
            "/drip": Answer(time.sleep(0.05) or b"a" for _ in itertools.count()),
            "/large": Answer(b"a" * 1001),
            "/fitting": Answer(b"a" * 1000),
        }
        with pytest.raises(requests.Timeout, match="no whole reply within"):
            session.get(f"{site.origin}/drip", timeout=30)
        with pytest.raises(requests.ConnectionError, match="larger than"):
            session.get(f"{site.origin}/large", timeout=30)
        assert session.get(f"{site.origin}/fitting", timeout=30).content == b"a" * 1000


def test_a_page_is_no_receipt_from_a_queue():
    with Site() as site:
        site.otherwise = html()
        with pytest.raises(Unavailable, match="answers with a page"):
            QueueUpdate(f"{site.origin}/update").hand_over([])
