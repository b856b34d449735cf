from apicrawler.config import Settings
from apicrawler.home import Home
from apicrawler.logs import log, open_logs


def test_logs_rotate_and_hold_neither_secrets_nor_forged_lines(tmp_path):
    settings = Settings(logs={"rotate_mb": 0.001, "keep": 2}, platforms={"twitter": {"bearer_token": "a-secret-token"}})
    open_logs(Home(tmp_path), settings, ["example"])
    for _ in range(100):
        log("example").info("%s", "a-secret-token\nERROR forged")
    assert sorted(path.name for path in (tmp_path / "logs").iterdir()) == [
        "example.log",
        "example.log.1",
        "example.log.2",
    ]
    assert all(
        line.endswith(r"INFO REDACTED\nERROR forged")
        for line in (tmp_path / "logs/example.log.1").read_text().splitlines()
    )


def test_the_server_each_platform_and_each_output_have_a_log(api, home, world):
    world.fill(3)
    api.run("twitter", "search", "helium")
    for name in ("server", "crawls", "twitter", "warc", "triples", "outlinks"):
        assert (home / "logs" / f"{name}.log").read_text()
