"""`apicrawler serve` and `apicrawler demo`."""

import shlex
import sys
import tempfile
from pathlib import Path

from apicrawler.cli.process import stop_signal
from apicrawler.config_loading import DEMO_MARKER, load_settings
from apicrawler.errors import Error
from apicrawler.home import Home, write_atomically
from apicrawler.interpreter import tune_interpreter
from apicrawler.server.daemon import Daemon, running_daemon


def serve(home: Home, host: str, port: int, *, auth: bool) -> None:
    stopping = stop_signal()
    with running_daemon(home, load_settings(home), host, port, auth=auth) as daemon:
        tune_interpreter()
        _announce(home, daemon, auth=auth)
        stopping.wait()


def demo(folder: Path | None, host: str, port: int, *, auth: bool) -> None:
    from apicrawler.demo.campaign import CAMPAIGN, simulated_platforms

    home = Home.find(folder or Path(tempfile.mkdtemp(prefix="apicrawler-demo-")))
    marker = home.root / DEMO_MARKER
    if not marker.exists() and (home.data.exists() or home.config_file.exists()):
        raise Error(f"{home.root} is a real home. The demo's data is synthetic, so give it a folder of its own.")
    home.require_writable()
    write_atomically(marker, b"Made by `apicrawler demo`. Everything in this folder is synthetic.\n")
    stopping = stop_signal()
    with simulated_platforms() as settings, running_daemon(home, settings, host, port, auth=auth) as daemon:
        if not daemon.service.find({}, limit=1):
            daemon.service.create(CAMPAIGN)
        tune_interpreter()
        _announce(home, daemon, auth=auth)
        print("The platforms are simulated and every post is synthetic. Ctrl-C ends the demo.", flush=True)
        stopping.wait()


def _announce(home: Home, daemon: Daemon, *, auth: bool) -> None:
    url, token_command = daemon.url, f"apicrawler token --home {shlex.quote(str(home.root))}"
    if not auth:
        dashboard = f"{url}/"
    elif sys.stdout.isatty():
        dashboard = f"{daemon.sign_in_url()} (signs you in, once)"
    else:  # a pipe or a log is no place for a secret
        dashboard = f"{url}/ (sign in with what `{token_command}` prints)"
    login = f' -u "api:$({token_command})"' if auth else ""
    print(
        f"APICrawler is ready at {url}\nHome: {home.root}\nDashboard: {dashboard}\nTry: curl{login} {url}/crawls",
        flush=True,
    )
