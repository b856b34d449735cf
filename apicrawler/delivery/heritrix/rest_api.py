"""Has a remote Heritrix place files in its own action directory. Its REST API has no call that adds a URL."""

import base64
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from requests.auth import HTTPDigestAuth

from apicrawler.config import HeritrixSettings
from apicrawler.delivery.base import Rejection, Unavailable
from apicrawler.delivery.heritrix.links import Link
from apicrawler.delivery.heritrix.way import DRAFTS, call, described, direct_session, schedule, schedule_name
from apicrawler.errors import Error

_LAUNCHED = ("PREPARING", "RUNNING", "EMPTY", "PAUSING", "PAUSED")
# A string constant on the JVM holds less than 64 KiB.
_LONGEST_CONSTANT = 60_000
# A PUT would write in place, where Heritrix may read half of the file.
_SCRIPT = """\
def name = '{name}'
def content = [{pieces}].join('').decodeBase64()
def action = appCtx.getBean('actionDirectory').actionDir.file
def draft = new File(new File(action, '{drafts}'), name)
draft.parentFile.mkdirs()
new FileOutputStream(draft).withCloseable {{ it.write(content); it.getFD().sync() }}
java.nio.file.Files.move(draft.toPath(), new File(action, name).toPath(), java.nio.file.StandardCopyOption.ATOMIC_MOVE)
rawOut.print('placed ' + name)
"""


def placing_script(name: str, content: bytes) -> str:
    """The content goes as Base64, so that nothing a stranger wrote can become code."""
    text = base64.b64encode(content).decode()
    pieces = ", ".join(f"'{text[at : at + _LONGEST_CONSTANT]}'" for at in range(0, len(text), _LONGEST_CONSTANT))
    return _SCRIPT.format(name=name, pieces=pieces, drafts=DRAFTS)


def _sha256(fingerprint: str) -> str:
    digits = re.sub(r"^sha-?256|[:\s]", "", fingerprint.strip().lower())
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise Error("fingerprint under [heritrix]: expected the certificate's SHA-256, as 64 hexadecimal digits")
    return digits


class RestApi:
    def __init__(self, settings: HeritrixSettings) -> None:
        self._job = settings.job
        self.address = f"{settings.url.removesuffix('/engine')}/engine/job/{quote(settings.job, safe='')}"
        self._session = direct_session(_sha256(settings.fingerprint) if settings.fingerprint else None)
        self._session.auth = HTTPDigestAuth(settings.user, settings.password.get_secret_value())
        self._session.headers["Accept"] = "application/xml"
        if (settings.fingerprint or settings.ca_file) and not settings.url.startswith("https:"):
            raise Error("url under [heritrix]: expected https, since fingerprint or ca_file is set")
        self._session.verify = str(settings.ca_file) if settings.ca_file else not settings.fingerprint

    def hand_over(self, links: Sequence[Link]) -> list[Rejection]:
        state = self._ask("GET", self.address).findtext("crawlControllerState")
        if state not in _LAUNCHED:
            raise Unavailable(
                f"the Heritrix job {self._job} is not running (it is {state or 'not built'}). "
                "Launch it, with crawlController.runWhileEmpty=true."
            )
        name = schedule_name()
        form = {"engine": "groovy", "script": placing_script(name, schedule(links))}
        answer = self._ask("POST", f"{self.address}/script", data=form)
        # A script that fails is answered with 200 too.
        if f"placed {name}" not in answer.findtext("rawOutput", ""):
            problem = answer.findtext("stackTrace") or " ".join(" ".join(answer.itertext()).split())
            raise Unavailable(f"Heritrix did not place the links in its action directory: {problem[:500]}")
        return []

    def _ask(self, method: str, url: str, **options: Any) -> ElementTree.Element:
        reply = call(self._session, method, url, **options)
        if reply.status_code == 401:
            raise Unavailable("Heritrix refused the login. Check user and password under [heritrix].")
        if reply.status_code == 404:
            raise Unavailable(f"Heritrix has no job at {self.address}. Check url and job under [heritrix].")
        if reply.status_code != 200:
            raise Unavailable(f"{url} answered {described(reply)}")
        try:
            return ElementTree.fromstring(reply.content)
        except ElementTree.ParseError:
            raise Unavailable(f"expected Heritrix's XML from {url}, got {described(reply)}") from None
