"""Which queries may reach a store. None is run."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.delivery.queries import check_query
from apicrawler.errors import Error

CALL = "SERVICE <http://127.0.0.1:1/> {}"


@pytest.mark.parametrize(
    "query",
    [
        "ask{}",
        "# load\nPREFIX add: <http://example.org/service#> BASE <urn:x> SELECT ?service { ?service add:drop ?delete }",
        "SELECT * { ?s <urn:x:service> 'SERVICE', '''a\nLOAD''' FILTER(?a<?b && ?c>1) } # INSERT",
        "CONSTRUCT WHERE { ?s <http://example.org/a/load/it's> <service> }",
        "SELECT * { ?s ?p ?o . ?o bif:contains 'helium' FILTER regex(?o, '\\\\d\\u00e9\\U0001F600') }",
    ],
)
def test_keywords_as_data_are_taken(query):
    assert check_query(query) is None


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("INSERT DATA { <urn:a> <urn:b> <urn:c> }", "update_refused"),
        ("PREFIX select: <urn:x> # SELECT\n drop all", "update_refused"),
        ("LOAD <http://127.0.0.1:1/>", "update_refused"),
        ("ASK {} ; CLEAR ALL", "update_refused"),
        ("ASK { " + CALL + " }", "service_refused"),
        ("ASK { ?s ?p 1" + CALL.lower() + " }", "service_refused"),
        ("ASK { SERVICE:a.b{} }", "service_refused"),
        ("ASK { \\u0053ERVICE ?x {} }", "service_refused"),
        ("ASK { FILTER(1<2)SERVICE?x#>\n{} }", "service_refused"),
        ("ASK { FILTER(1<'>') " + CALL + " FILTER('') }", "service_refused"),
        ("ASK { ?s ?p :😀.\\' " + CALL + " } #'", "service_refused"),
        ("ASK { VALUES ?x { '''' :a\\- } " + CALL + " } #'''", "bad_query"),
        ("DEFINE get:soft 'soft' ASK {}", "bad_query"),
        ("SELECT (bif:exec('') AS ?x) {}", "bad_query"),
        ("", "bad_query"),
    ],
)
def test_what_writes_or_reaches_out_is_refused(query, code):
    with pytest.raises(Error) as refusal:
        check_query(query)
    assert refusal.value.code == code


@given(st.lists(st.sampled_from([*"\"'\\#<>{}\n é", "SERVICE", "LOAD", "'''"])).map("".join))
def test_a_string_neither_counts_as_a_keyword_nor_hides_one(text):
    literal = json.dumps(text)
    check_query(f"ASK {{ ?s ?p {literal} }}")
    with pytest.raises(Error, match="SERVICE"):
        check_query(f"ASK {{ ?s ?p {literal} {CALL} ?s ?p {literal} }}")
