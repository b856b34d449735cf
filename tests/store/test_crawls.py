import json
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from apicrawler.store import crawls
from tests.store.rows import add_crawl

_NUMBERS = count()


@settings(max_examples=60)
@given(st.text(), st.none() | st.floats(allow_nan=False).filter(lambda x: not 0 < abs(x) < 1e-9), st.booleans())
def test_rows_fetched_as_one_are_the_stored_rows(db, text, moment, flag):
    campaign = str(next(_NUMBERS))
    columns = {"folder": text, "end_at": moment, "purge": flag, "counted": 2**63 - 1, "spec": {text: [0.1, "\ud800"]}}
    ids = [add_crawl(db, [], campaign=campaign, **columns) for _ in range(4)]
    found = crawls.matching(db, {"campaign": campaign}, 2, 1)
    assert [row._asdict() for row in found] == [crawls.get(db, each)._asdict() for each in ids[1:3]]
    assert found[0].purge is flag
    assert crawls.matching(db, {"campaign": campaign}, None, 4) == []


@settings(max_examples=60)
@given(st.lists(st.text('a", \\[]é\n😀')), st.integers(1, 4), st.booleans())
def test_terms_in_batches(db, terms, size, is_packed):
    crawl_id = add_crawl(db, json.dumps(terms, ensure_ascii=False, separators=(",", ":")) if is_packed else terms)
    assert crawls.terms(db, crawl_id) == terms
    batches = [terms[first : first + size] for first in range(0, len(terms), size)]
    assert list(crawls.terms_in_batches(db, crawl_id, size)) == batches
