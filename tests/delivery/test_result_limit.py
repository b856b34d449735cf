"""`max_result_mb` has the unit of every other `_mb` setting."""

from contextlib import closing

import pytest

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import Parcel, SparqlQuery
from apicrawler.delivery.embedded import EmbeddedStore
from apicrawler.errors import Error
from apicrawler.home import Home


def query_embedded_store(home, **settings):
    with closing(EmbeddedStore(Home(home), TripleStoreSettings(**settings))) as store:
        store.send([Parcel("campaign", "twitter", "urn:g", b'<urn:s> <urn:p> "%s" <urn:g> .\n' % (b"a" * 10_000))])
        return store.query(SparqlQuery("SELECT ?o { ?s ?p ?o }")).body


def test_embedded_store_counts_million_bytes(home):
    result_bytes = len(query_embedded_store(home))
    assert result_bytes > 10_000
    with pytest.raises(Error, match="max_result_mb"):
        query_embedded_store(home, max_result_mb=(result_bytes - 10) / 1e6)
