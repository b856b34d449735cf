import pytest

from apicrawler.config_loading import load_settings
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.server.daemon import running_daemon
from tests.server.replies import refusal
from tests.support.daemons import TOKEN

ANONYMOUS = {"Authorization": None}


def test_everything_but_health_needs_the_token(serve):
    api = serve()
    assert api.call("GET", "/health/", headers=ANONYMOUS).json()["status"] == "ok"
    for call in ("GET /crawls", "GET /platforms", "POST /health", "DEL /crawl/1", "POST /stop/1", "GET /nothing"):
        reply = api.call(*call.split(), headers=ANONYMOUS)
        assert refusal(reply) == (401, "unauthorized")
        assert "apicrawler token" in reply.text and reply.headers["WWW-Authenticate"].startswith("Basic")
    for wrong in ("Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", "Bearer é", "Basic é", "Basic a", TOKEN):
        assert refusal(api.call("GET", "/crawls", headers={"Authorization": wrong})) == (401, "unauthorized")
    assert api.call("GET", "/crawls", auth=(TOKEN, "")).status_code == 401
    assert api.call("GET", "/crawls", auth=("anyone", TOKEN)).json() == []


@pytest.mark.parametrize("auth", [True, False])
def test_a_foreign_origin_is_refused(serve, auth):
    api = serve(auth=auth)
    for origin in ("https://example.org", "null", "http://127.0.0.1:1", f"{api.url}.example.org"):
        assert refusal(api.call("GET", "/health", headers={"Origin": origin})) == (403, "foreign_origin")
    assert api.call("GET", "/crawls", headers={"Origin": api.url}).status_code == 200


def test_without_authentication_only_direct_local_callers_get_in(serve):
    api = serve(auth=False)
    for host in ("localhost:8080", "127.0.0.1", "[::1]:80"):
        assert api.call("GET", "/crawls", headers=ANONYMOUS | {"Host": host}).status_code == 200
    for host in ("example.org", "localhost.example.org", "example.org@localhost", "["):
        assert refusal(api.call("GET", "/crawls", headers={"Host": host})) == (403, "foreign_host")
    for header in ("Forwarded", "Via", "X-Forwarded-For", "X-Real-IP"):
        assert refusal(api.call("GET", "/crawls", headers={header: "127.0.0.1"})) == (403, "proxied")


def test_no_auth_needs_a_loopback_address(home):
    with (
        pytest.raises(Error, match="only on a loopback"),
        running_daemon(Home(home), load_settings(Home(home)), "0.0.0.0", 0, auth=False),
    ):
        pass
