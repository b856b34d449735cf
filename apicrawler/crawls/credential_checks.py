"""Sends each credential's probe request through the rate limiter and the budget, like a crawl's request."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Literal, TypedDict

from apicrawler.crawls.context import Context
from apicrawler.crawls.engine import Engine
from apicrawler.crawls.gate import Gate, Permit
from apicrawler.dates import iso
from apicrawler.errors import Retry, Setback, Wait
from apicrawler.fetch.calls import Line
from apicrawler.fetch.limits import Delay, fingerprint
from apicrawler.fetch.logins import Login
from apicrawler.logs import printable
from apicrawler.model import Request
from apicrawler.platforms.base import Platform

_MAX_DELAY_SECONDS = 10
_MAX_THREADS = 16
#: The second attempt follows the renewal of an expired login token.
_MAX_ATTEMPTS = 2

CheckStatus = Literal["ok", "failed", "not_checked"]


class CredentialCheck(TypedDict):
    """`status` is `not_checked` if a rate limit or a budget allowed no request. `message` is null for `ok`."""

    platform: str
    credential: str
    status: CheckStatus
    message: str | None


def get_credentials_fingerprint(platform: Platform) -> str:
    """Return a digest that is equal in two processes if their probes use the same server and credentials."""
    accounts = {label: platform.limit(request).credential for label, request in platform.probes().items()}
    return fingerprint(repr([platform.settings.base_url, platform.secrets(), accounts]))


def check_credentials(engine: Engine, platforms: Sequence[Platform]) -> list[CredentialCheck]:
    """Probe each credential of `platforms` concurrently, and store the quota and the budget that this used."""
    probes = [
        _Probe(engine.context, platform, label, request)
        for platform in platforms
        for label, request in platform.probes().items()
    ]
    with ThreadPoolExecutor(_MAX_THREADS) as pool:
        futures = [pool.submit(probe.run) for probe in probes]
        while wait(futures, timeout=0.1).not_done:
            for probe in probes:
                probe.line.cut_if_overdue()
    engine.committer.save_usage()
    return [future.result() for future in futures]


class _Probe:
    def __init__(self, context: Context, platform: Platform, label: str, request: Request) -> None:
        self._context, self._platform, self._label, self._request = context, platform, label, request
        self.line = Line()
        self._limit = platform.limit(request)
        self._gate = Gate(context, platform, self.line, f"check {label}")

    def run(self) -> CredentialCheck:
        try:
            for _ in range(_MAX_ATTEMPTS):
                permit = self._wait_for_permit()
                if isinstance(permit, Delay):
                    return self._build_result("not_checked", f"{permit.reason} (until {iso(permit.until)})")
                if self._send_request(permit):
                    return self._build_result("ok")
            raise Retry("the platform rejects the token that the login returned")
        except Setback as setback:
            message = printable(self._context.redactor.get_scoped(self._platform.name).text(str(setback)))
            if isinstance(setback, Wait):
                self._context.limiter.park(
                    self._platform.name,
                    self._limit,
                    setback.seconds,
                    message,
                    whole_credential=setback.whole_credential,
                )
            return self._build_result("failed", message)

    def _build_result(self, status: CheckStatus, message: str | None = None) -> CredentialCheck:
        return {"platform": self._platform.name, "credential": self._label, "status": status, "message": message}

    def _wait_for_permit(self) -> Permit | Delay:
        deadline = time.time() + _MAX_DELAY_SECONDS
        while True:
            permit = self._gate.admit(self._request, self._limit, None)
            if isinstance(permit, Permit) or permit.until > deadline:
                return permit
            time.sleep(max(permit.until - time.time(), 0))

    def _send_request(self, permit: Permit) -> bool:
        """Return False if the login token has expired. Raise the Setback that any other failure means."""
        context, platform, cost = self._context, self._platform, permit.price.per_call
        try:
            login = Login(context.home.sessions, context.fetcher, context.redactor, self.line, platform.name)
            platform.log_in(permit.request, login)
            call = platform.sign(permit.request)
            exchange, response = context.fetcher.fetch(call, self.line, scrub=platform.scrub, platform=platform.name)
            if response.status == 200:
                cost = permit.price.of(permit.price.most_items, {})
        finally:
            self._gate.settle(permit, cost)
        if allowance := platform.allowance(response):
            context.limiter.observe(platform.name, self._limit, allowance)
        context.fetcher.check_whole(exchange.truncated)
        if platform.session_expired(call, response):
            return False
        platform.judge(permit.request, response)
        return True
