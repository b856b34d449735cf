import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.web.robots import Robots
from tests.support.reference import reference

AGENT = "APICrawler/1.0 (+https://example.org)"
STRINGS = r'(?:"(?:[^"\\]|\\.)*"\s*)+'
# These cases expect two spellings of one path to differ. RFC 9309, section 2.2.2, makes them equal.
ALLOWED_BY_THE_RFC = {"http://foo.bar/foo/bar/ツ", "http://foo.bar/foo/bar/baz"}


def test_conformance_cases():
    checked = 0
    for file in reference("web/samples/robots").glob("*.textproto"):
        case = {}
        for key, value in re.findall(rf"(\w+):\s*({STRINGS}|\w+)", file.read_text("latin-1")):
            case[key] = ast.literal_eval(f"({value})").encode("latin-1") if value[0] == '"' else value
            if key == "expected_outcome":
                url = case["testurl"].decode()
                allowed = Robots(case["robotstxt"], case["useragent"].decode()).allows(url)
                assert allowed == (value == "ALLOWED" or url in ALLOWED_BY_THE_RFC), case
                checked += 1
    assert checked == 70


@pytest.mark.parametrize(
    ("rule", "path", "allowed"),
    [
        ("/", "/robots.txt", True),
        ("", "/a", True),
        ("/a%2A", "/a*", False),
        ("/a/b", "/a%2Fb", True),
        ("/%7ea # note", "/~a", False),
        ("/?u=https://a", "/?u=https%3a%2F%2Fa", False),
        ("/" + "*a" * 200 + "b", "/" + "a" * 2000, True),
    ],
    ids=range(7),
)
def test_matching(rule, path, allowed):
    assert Robots(f"User-agent: *\nDisallow: {rule}".encode(), AGENT).allows(f"http://a{path}") == allowed


def test_our_own_group_replaces_the_general_one():
    body = b"User-agent: *\nDisallow: /\nCrawl-delay: 9\nUser-agent: apicrawler\nCrawl-delay: 1.5\n"
    ours, other = Robots(body + b"User-agent: x\nCrawl-delay: 60", AGENT), Robots(body, "API")
    assert (ours.allows("http://a/"), ours.delay) == (True, 1.5)
    assert (other.allows("http://a/"), other.delay) == (False, 9)
    assert Robots(b"User-agent: *\nCrawl-delay: inf", AGENT).delay == 0


@given(st.text("ab*", max_size=6), st.sampled_from(["", "$"]), st.text("ab", max_size=8))
def test_wildcards_agree_with_regular_expressions(pattern, end, path):
    robots = Robots(f"User-agent: *\nDisallow: /{pattern}{end}".encode(), AGENT)
    assert robots.allows(f"http://a/{path}") == (not re.match(pattern.replace("*", ".*") + end, path))
