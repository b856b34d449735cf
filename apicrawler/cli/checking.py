"""`apicrawler check`: tries each configured credential with the cheapest call."""

from contextlib import ExitStack, suppress

from apicrawler.cli.connection import running_daemon
from apicrawler.client import BadRequest
from apicrawler.config import Settings
from apicrawler.config_loading import load_settings
from apicrawler.crawls.credential_checks import CredentialCheck, check_credentials, get_credentials_fingerprint
from apicrawler.crawls.engine import running_engine
from apicrawler.home import Home
from apicrawler.locks import ProcessLock
from apicrawler.platforms.base import Platform
from apicrawler.platforms.registry import Registry

_STATUS_LABELS = {"ok": "OK", "failed": "FAILED", "not_checked": "NOT CHECKED"}


def check(home: Home) -> int:
    """Print the result for each credential, and return the exit status."""
    settings = load_settings(home)
    platforms = Registry(settings).with_credentials()
    results = _check_on_daemon(home, platforms) if platforms and not settings.cluster.is_set else []
    checked_names = {result["platform"] for result in results}
    if remaining := [platform for platform in platforms if platform.name not in checked_names]:
        results += _check_in_process(home, settings, remaining)
    for result in results:
        outcome = ": ".join(filter(None, [_STATUS_LABELS[result["status"]], result["message"]]))
        print(f"{result['platform']} ({result['credential']}): {outcome}")
    for platform in platforms:
        for notice in platform.get_credential_notices():
            print(f"{platform.name}: NOTE: {notice}")
    if others := [name for name, section in settings.platforms if not section.secrets()]:
        print(f"No credential is set for {', '.join(others)}.")
    return int(any(result["status"] != "ok" for result in results))


def _check_on_daemon(home: Home, platforms: list[Platform]) -> list[CredentialCheck]:
    """Return the results for those of `platforms` whose credentials the home's daemon has too.

    Outside a cluster, a daemon keeps its rate limits in memory, so only its own requests count against them.
    """
    if (daemon := running_daemon(home)) is None:
        return []
    with daemon:
        with suppress(BadRequest):  # the file can be invalid with the daemon's environment and valid with ours
            daemon.call("POST", "/reload")
        fingerprints = {platform.name: get_credentials_fingerprint(platform) for platform in platforms}
        return list(daemon.call("POST", "/check", {"fingerprints": fingerprints}, patient=True))


def _check_in_process(home: Home, settings: Settings, platforms: list[Platform]) -> list[CredentialCheck]:
    with ExitStack() as stack:
        lock = ProcessLock.for_command(home)
        stack.callback(lock.release)
        return check_credentials(stack.enter_context(running_engine(home, settings, lock.name, idle=True)), platforms)
