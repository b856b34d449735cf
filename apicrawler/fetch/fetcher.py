"""Turns a call into a response for the strategy and an exchange for the WARC, both free of credentials."""

import time
from collections.abc import Callable, Mapping
from urllib.parse import quote, urlencode, urlsplit

from apicrawler.config import FetchSettings
from apicrawler.errors import Retry
from apicrawler.fetch.calls import Call, Line
from apicrawler.fetch.exchanges import by_name, new_record_id, true_framing, without_cookies
from apicrawler.fetch.transport import Reply, Transport
from apicrawler.model import Exchange, LocalFile, Params, Response
from apicrawler.redaction import REDACTED, Redactor, Service
from apicrawler.urls import origin

#: By the name of what each takes out: given a body, it gives it back without that, or None if it has none.
Filters = Mapping[str, Callable[[bytes], bytes | None]]
#: Given a body, gives it back without the credentials that only its platform can recognise.
Scrub = Callable[[bytes], bytes]


class Fetcher:
    def __init__(self, settings: FetchSettings, transport: Transport, redactor: Redactor) -> None:
        self._settings = settings
        self._transport = transport
        self._redactor = redactor

    @property
    def timeout(self) -> float:
        return self._settings.timeout_seconds

    def _send(self, call: Call, line: Line) -> tuple[dict[str, str], Reply]:
        """Also gives the headers that are no secret."""
        headers = {
            "Host": urlsplit(call.url).netloc,
            "User-Agent": self._settings.user_agent,
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            **call.headers,
        }
        url = call.url + _joined(_query(call.params), _query({**call.secret_params}))
        return headers, self._transport.send(
            url, headers | call.secret_headers, line, guarded=call.guarded, body=call.body
        )

    def fetch_in_private(self, call: Call, line: Line) -> Response:
        began = time.time()
        reply = self._send(call, line)[1]
        self.check_whole(reply.truncated)
        return Response(reply.status, reply.decoded, by_name(reply.headers), began)

    def fetch(
        self, call: Call, line: Line, filters: Filters | None = None, scrub: Scrub | None = None, platform: str = ""
    ) -> tuple[Exchange, Response]:
        """Raises a Setback if there is no reply to archive. With `platform`, only its own secrets are redacted."""
        address, query, began = urlsplit(call.url), _query(call.params), time.time()
        headers, reply = self._send(call, line)
        redactor = self._get_redactor(call, platform)
        kept_query = _joined(query, _query(dict.fromkeys(call.secret_params, REDACTED)))
        exchange = Exchange(
            record_id=new_record_id(),
            url=call.url + kept_query,
            time=began,
            request_line=f"GET {address.path or '/'}{kept_query} HTTP/1.1",
            request_headers=[*headers.items(), *((name, REDACTED) for name in call.secret_headers)],
            request_redactions=["credentials"] if call.secret_headers or call.secret_params else [],
            status_line=redactor.text(reply.status_line),
            response_headers=[(name, redactor.text(value)) for name, value in without_cookies(reply.headers)],
            body=reply.raw,
            address=line.address,
            truncated=reply.truncated,
        )
        return exchange, self._clean(reply, exchange, filters or {}, scrub, redactor)

    def _get_redactor(self, call: Call, platform: str) -> Redactor:
        if not platform:
            return self._redactor
        service = Service(platform, origin(call.url))
        redactor = self._redactor.get_scoped(*service)
        scheme, _, token = call.secret_headers.get("Authorization", "").partition(" ")
        if scheme == "Bearer" and token not in redactor.secrets:  # a login token that newer ones have evicted
            self._redactor.add([token], service)
            redactor.keep([token])
        return redactor

    def _clean(
        self, reply: Reply, exchange: Exchange, filters: Filters, scrub: Scrub | None, redactor: Redactor
    ) -> Response:
        body = redactor.bytes(scrub(reply.decoded) if scrub else reply.decoded)
        if body != reply.decoded or exchange.response_headers != reply.headers:
            exchange.response_redactions.append("credentials")
        response = Response(reply.status, body, by_name(exchange.response_headers), exchange.time)
        for name, withhold in filters.items():
            if (kept := withhold(response.body)) is not None:
                exchange.response_redactions.append(name)
                response.body, response.unfiltered = kept, body
        changed = bool(reply.truncated) or response.body != reply.decoded
        if changed:
            exchange.body = response.body
        exchange.response_headers = true_framing(exchange.response_headers, len(exchange.body), decoded=changed)
        return response

    def check_whole(self, truncated: str) -> None:
        if truncated == "length":
            cap = self._settings.max_body_mb
            raise Retry(f"the reply is larger than {cap:g} MB (max_body_mb under [fetch])", attempts=2)
        if truncated == "time":
            raise Retry(f"the reply did not end within {self._settings.timeout_seconds:g} s")
        if truncated:
            raise Retry("the reply was cut short")


def imported(file: LocalFile) -> tuple[Exchange | None, Response]:
    now = file.time or time.time()
    exchange = Exchange(
        new_record_id(),
        file.url,
        now,
        "",
        [],
        "",
        [],
        file.body,
        response_redactions=file.redactions,
        file_type=file.content_type,
    )
    return exchange if file.url else None, Response(200, file.body, time=now)


def _query(params: Params) -> str:
    return urlencode(params, doseq=True, safe=",:", quote_via=quote)


def _joined(*queries: str) -> str:
    return "?" + "&".join(filter(None, queries)) if any(queries) else ""
