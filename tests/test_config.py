"""Settings from the file and the environment, and the examples in config/."""

import json
import re
import time
import tomllib
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.cli.foreground import read_spec
from apicrawler.config import PlatformSettings, Settings
from apicrawler.config_loading import load_settings
from apicrawler.crawls.spec import check_crawls
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.platforms.registry import Registry
from apicrawler.validation import all_keys, model_in, read_json
from tests.support.reference import ROOT

SECRET = "31415926535"


@pytest.fixture
def load(home, monkeypatch):
    def load(toml="", **variables):
        Home(home).config_file.write_bytes(toml.encode())
        for name, value in variables.items():
            monkeypatch.setenv(f"APICRAWLER_{name}", value)
        return load_settings(Home(home))

    return load


def uncommented(name):
    return re.sub(r"(?m)^#(?=\S)", "", (ROOT / "config" / name).read_text())


@pytest.mark.parametrize("token", ["007", "1e5", "null", "true", '{"a": 1}'])
def test_a_token_in_the_environment_stays_text_and_wins(load, token):
    settings = load('[platforms.twitter]\nbearer_token = "old"\nthreads = 3', PLATFORMS__TWITTER__BEARER_TOKEN=token)
    assert (settings.secrets(), settings.platforms.twitter.threads) == ([token], 3)


def test_an_empty_variable_leaves_the_file_in_force(load):
    assert load('platforms.twitter.bearer_token = "kept"', PLATFORMS__TWITTER__BEARER_TOKEN="").secrets() == ["kept"]


def test_lists_and_tables_in_the_environment(load):
    settings = load(
        'platforms.mastodon.tokens = { "a.example" = "1" }',
        PLATFORMS__MASTODON__TOKENS='{"b.example": "2"}',
        WEB__ALLOW_NETWORKS='["127.0.0.0/8"]',
    )
    assert sorted(settings.platforms.mastodon.tokens) == ["a.example", "b.example"]
    assert settings.web.allow_networks == [ip_network("127.0.0.0/8")]


def test_variables_that_are_no_settings_are_left_alone(load):
    assert load(HOME="/srv", SERVICE_PORT="80", WEB_SERVICE_HOST="x") == Settings.model_construct()


def test_a_file_from_windows(load):
    assert load("\ufeff[logs]\r\nkeep = 2\r\n").logs.keep == 2


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        (f'[platforms.twitter]\nbearer_tokn = "{SECRET}"', 'did you mean "bearer_token"?'),
        (f'[platform.twitter]\nbearer_token = "{SECRET}"', 'did you mean "platforms"?'),
        (f'[twitter]\nbearer_token = "{SECRET}"', 'did you mean "platforms.twitter"?'),
        (f'[web]\nconsumer_key = "{SECRET}"', 'did you mean "platforms.twitter.consumer_key"?'),
        (f"[platforms.twitter]\nbearer_token = {SECRET}", "bearer_token: expected a valid string"),
        (f"[platforms.twitter]\nbearer_token = A{SECRET}", "line 2"),
        (f'[platforms.twitter]\nbearer_token = "{SECRET}\\n1"', "line break"),
        (f'[platforms.twitter]\nbase_url = "https://me:{SECRET}@a.example"', "without a query or a password"),
        (f'[platforms.mastodon.tokens]\na.example = "{SECRET}"', "needs quotes"),
        ("[platforms.twitter]\nrequests_per_second = false", "neither true nor false"),
        ("[web]\nallow_networks = [10]", "allow_networks.0: expected an address"),
        ('_env_prefix = "X"', "_env_prefix: unknown key"),
    ],
)
def test_a_bad_file_is_explained_without_its_secrets(load, toml, said):
    with pytest.raises(Error, match=re.escape(said)) as raised:
        load(toml)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("PLATFORMS_TWITTER_BEARER_TOKEN", 'did you mean "APICRAWLER_PLATFORMS__TWITTER__BEARER_TOKEN"?'),
        ("PLATFORMS__TWITER__BEARER_TOKEN", 'did you mean "twitter"?'),
        ("TWITTER__BEARER_TOKEN", 'did you mean "platforms.twitter"?'),
        ("PLATFORMS__MASTODON__TOKENS", "APICRAWLER_PLATFORMS__MASTODON__TOKENS: expected JSON, such as {"),
        ("WEB__ALLOW_NETWORKS", "APICRAWLER_WEB__ALLOW_NETWORKS: expected JSON, such as ["),
    ],
)
def test_a_bad_variable_is_explained_without_its_value(load, name, said):
    with pytest.raises(Error, match=re.escape(said)) as raised:
        load(**{name: f"a{SECRET}"})
    assert SECRET not in str(raised.value)


def test_a_link_to_a_missing_file_is_not_taken_for_the_defaults(home):
    path = Home(home).config_file
    path.unlink()
    path.symlink_to("unmounted.toml")
    with pytest.raises(Error, match="No such file"):
        load_settings(Home(home))


def test_the_example_configuration_has_every_key(load, tmp_path):
    assert load((ROOT / "config" / "apicrawler.example.toml").read_text()) == Settings.model_construct()
    text = uncommented("apicrawler.example.toml")
    for place in all_keys(Settings):
        if place[-1] in PlatformSettings.model_fields and place[:2] != ("platforms", "twitter"):
            continue  # shown once
        section = tomllib.loads(text)
        for name in place:
            assert name in section, place
            section = section[name]
    (tmp_path / "ca.pem").touch()
    assert load(text.replace("/etc/ssl/certs/ca-certificates.crt", str(tmp_path / "ca.pem"))).secrets() == [
        "your-token"
    ]


def test_the_manual_has_every_key():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    keys = [place[-1] for place, kind in all_keys(Settings).items() if not model_in(kind)]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_the_example_crawls_pass_the_checks(load):
    as_given = read_spec(ROOT / "config" / "example-crawls.toml")
    assert len(check_crawls(as_given, Registry(load()), time.time())) == 2
    every_one = tomllib.loads(uncommented("example-crawls.toml"))["crawls"]
    assert len(check_crawls(every_one, Registry(load(PLATFORMS__TWITTER__BEARER_TOKEN="t")), time.time())) == 3


@given(
    st.recursive(
        st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5
    )
)
def test_json_is_read_as_written(document):
    assert read_json(json.dumps(document).encode()) == document


def test_a_section_pasted_below_its_first_heading_is_told_where_to_go(load):
    with pytest.raises(Error, match="has that section already"):
        load("[platforms.twitter]\n[logs]\n[platforms.twitter]\ndaily_budget = 5")


@pytest.mark.parametrize("mark", "@/?#")
def test_a_password_that_would_be_read_as_a_host_is_refused_and_not_shown(load, mark):
    with pytest.raises(Error, match=r"(?s)database_url: in a user name or password.*broker_url: in a") as raised:
        login = f"crawler:{SECRET}{mark}{SECRET}@127.0.0.1"
        load(CLUSTER__DATABASE_URL=f"postgresql://{login}/crawler", CLUSTER__BROKER_URL=f"redis://{login}/0")
    assert SECRET not in str(raised.value)


def test_a_json_key_given_twice_is_refused():
    with pytest.raises(Error, match="'max_items' is given twice"):
        read_json(b'{"max_items": 10, "max_items": 0}')
