"""robots.txt, by RFC 9309."""

import re
import string
from typing import NamedTuple

MAX_ROBOTS_BYTES = 512 * 1024  # section 2.5 asks for at least 500 KiB

_BOM = re.compile(rb"\A\xef(?:\xbb\xbf?)?")
_RECORD = re.compile(rb"\s*+(user-agent|allow|disallow|crawl-delay)(?:\s*+:|\s)([^#]*+)", re.IGNORECASE).match
_TOKEN = re.compile(r"[\w-]*+", re.ASCII)
_SECONDS = re.compile(rb"\d{1,9}(?:\.\d+)?|\.\d+").match
_PATH = re.compile(r"(?:[^/?#]*+//[^/?#]*+)?([^#]*+)")
_ESCAPE_OR_UNSAFE = re.compile(rb"%([0-9A-Fa-f]{2})|[^A-Za-z0-9\-._~!&()+,;=:@/?]")
_UNRESERVED = frozenset((string.ascii_letters + string.digits + "-._~").encode())


class _Rule(NamedTuple):
    length: int
    allows: bool
    start: bytes
    rest: list[bytes]  # what follows each *
    anchored: bool

    def matches(self, path: bytes) -> bool:
        """Takes the first place for each part, which never needs undoing."""
        if not path.startswith(self.start):
            return False
        at = len(self.start)
        if not self.rest:
            return not self.anchored or at == len(path)
        for part in self.rest:
            found = path.find(part, at)
            if found < 0:
                return False
            at = found + len(part)
        return not self.anchored or path.endswith(self.rest[-1])


class Robots:
    """What one robots.txt asks of one crawler. `delay` is its Crawl-delay in seconds, or 0."""

    def __init__(self, body: bytes, user_agent: str) -> None:
        self.delay = 0.0
        self._rules: list[_Rule] = []
        if body:
            self._read(_records(body), _product(user_agent.rpartition("compatible;")[2]))

    def _read(self, records: list[tuple[bytes, bytes]], product: str) -> None:
        named = any(key == b"user-agent" and _agent(value) == product for key, value in records)
        ours = product if product and named else "*"
        rules_apply = delay_applies = has_rules = False
        previous = b""
        for key, value in records:
            if key == b"user-agent":
                # Only a rule ends a group (section 2.2.4), but a delay is meant for the agents just above it.
                is_ours = _agent(value) == ours
                rules_apply = is_ours or (rules_apply and not has_rules)
                delay_applies = is_ours or (delay_applies and previous == key)
                has_rules = False
            elif key == b"crawl-delay":
                if delay_applies and (seconds := _SECONDS(value)):
                    self.delay = max(self.delay, float(seconds[0]))
            else:
                has_rules = True
                if rules_apply and value:
                    self._rules.append(_rule(value, allows=key == b"allow"))
            previous = key
        self._rules.sort(reverse=True)  # the longest first, and allow before disallow

    def allows(self, url: str) -> bool:
        if not self._rules:
            return True
        target = _PATH.findall(url)[0].encode(errors="replace")
        path, mark, query = _normal(target if target.startswith(b"/") else b"/" + target).partition(b"?")
        if path == b"/robots.txt" and not mark:
            return True
        # A URL inside a query matches whether it is escaped or not (section 2.2.2).
        escaped = query.replace(b":", b"%3A").replace(b"/", b"%2F")
        plain = query.replace(b"%3A", b":").replace(b"%2F", b"/")
        spellings = {path + mark + spelling for spelling in (query, escaped, plain)}
        for rule in self._rules:
            for spelling in spellings:
                if spelling.startswith(rule.start) and rule.matches(spelling):
                    return rule.allows
        return True


def _records(body: bytes) -> list[tuple[bytes, bytes]]:
    lines = _BOM.sub(b"", body[:MAX_ROBOTS_BYTES]).splitlines()
    if len(body) > MAX_ROBOTS_BYTES:
        lines.pop()  # half a rule would say something else
    return [(record[1].lower(), record[2].strip()) for record in map(_RECORD, lines) if record]


def _product(user_agent: str) -> str:
    return str(_TOKEN.findall(user_agent.strip())[0]).lower()


def _agent(value: bytes) -> str:
    return "*" if value.split()[:1] == [b"*"] else _product(value.decode("latin-1"))


def _rule(pattern: bytes, allows: bool) -> _Rule:
    anchored = pattern.endswith(b"$")
    parts = [_normal(part) for part in pattern.removesuffix(b"$").split(b"*")]
    return _Rule(len(b"*".join(parts)) + anchored, allows, parts[0], parts[1:], anchored)


def _normal(text: bytes) -> bytes:
    """One spelling for each octet, in rules and URLs alike."""
    return _ESCAPE_OR_UNSAFE.sub(_octet, text)


def _octet(found: re.Match[bytes]) -> bytes:
    octet = int(found[1], 16) if found[1] else found[0][0]
    return bytes([octet]) if octet in _UNRESERVED else b"%%%02X" % octet
