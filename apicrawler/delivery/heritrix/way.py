"""What the three ways into Heritrix share."""

import secrets
import time
from collections.abc import Sequence
from typing import Any, Protocol

import requests

from apicrawler.delivery.base import Rejection, Unavailable
from apicrawler.delivery.heritrix.links import Link
from apicrawler.fetch.bounded import bounded_session

SCHEDULE_FILES = "apicrawler-*.schedule"
#: A folder inside the action directory. Heritrix takes every plain file, even half written, but no folder.
DRAFTS = "apicrawler-drafts"
_CONNECT_SECONDS, _SECONDS = 10, 60
_LONGEST_REPLY = 16_000_000


class Way(Protocol):
    address: str

    def hand_over(self, links: Sequence[Link]) -> list[Rejection]:
        """Returns once each link is safe with Heritrix, or rejected. Otherwise raises Unavailable."""


def schedule(links: Sequence[Link]) -> bytes:
    return "".join(f"F+ {link.url} L {link.via}".rstrip() + "\n" for link in links).encode("ascii")


def schedule_name() -> str:
    """Heritrix reads files in the order of their names."""
    return SCHEDULE_FILES.replace("*", f"{time.time_ns()}-{secrets.token_hex(4)}")


def direct_session(fingerprint: str | None = None) -> requests.Session:
    return bounded_session(_SECONDS, _LONGEST_REPLY, fingerprint)


def call(session: requests.Session, method: str, url: str, **options: Any) -> requests.Response:
    try:
        return session.request(method, url, timeout=(_CONNECT_SECONDS, _SECONDS), allow_redirects=False, **options)
    except requests.exceptions.SSLError as error:
        raise Unavailable(
            f"the certificate of {url} is not trusted. Check fingerprint or ca_file under [heritrix]. {error}"
        ) from None
    except requests.RequestException as error:
        raise Unavailable(f"cannot reach {url}: {error}") from None


def described(reply: requests.Response) -> str:
    return f"HTTP {reply.status_code} {reply.text[:300]}".strip()
