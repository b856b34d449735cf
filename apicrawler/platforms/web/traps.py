"""Recognises URLs that a site can make up without end."""

import re
import time
from collections import Counter

MAX_LENGTH = 2048
MAX_SEGMENTS = 40
MAX_YEARS_AHEAD = 10

_MAY_HOLD_SESSION = re.compile(r"sess|sid|cfid|cftoken|\(s\(").search
_SESSION_PARAMETER = re.compile(
    r"(?:jsessionid|phpsessid|aspsessionid[a-z]*|oscsid|zenid|cfid|cftoken)=.*"
    # Under these names, only a long mix of letters and digits is no mere key of an article.
    r"|(?:sid|sessid|session_?id)=(?=.*\d)(?=.*[a-z])(?:[a-z0-9]{20,}|[0-9a-f-]{36})",
    re.IGNORECASE,
).fullmatch
_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*|/\(S\([a-z0-5]{24}\)\)(?=/)", re.IGNORECASE)

_MAY_HOLD_YEAR = re.compile(r"2\d{3}").search
_MONTH = re.compile(r"(?<![0-9A-Za-z])(2\d{3})(?:[-/](1[0-2]|0?[1-9])|(1[0-2]|0[1-9])[0-3]\d)(?![0-9A-Za-z])")
_YEAR = re.compile(r"(?:year[=/]|calendar/)(2\d{3})(?!\d)", re.IGNORECASE)
_CALENDAR_WORD = re.compile(r"[ck]alend|agenda|\b(?:cal|date|month|year)\b", re.IGNORECASE).search
_CALENDAR_STEP = re.compile(r"(?:[ck]alend[a-z]*|cal)(?:/|\b.{0,80}\b(?:year|month|week|day|date)[=/])-?\d").search
_NUMBER = re.compile(r"\d+")


def without_session_id(url: str) -> str:
    """The URL without the visitor's session id; the same object if it has none."""
    lower = url.lower()
    if not (_MAY_HOLD_SESSION(lower) or "zenid" in lower):
        return url
    path, mark, query = url.partition("?")
    parameters = query.split("&")
    kept = [parameter for parameter in parameters if not _SESSION_PARAMETER(parameter)]
    stripped = _SESSION_IN_PATH.sub("", path) + (mark + "&".join(kept) if kept else "")
    return url if stripped == url else stripped


def trap(page_url: str, link: str, *, at_edge: bool) -> str | None:
    """The kind of trap that the link leads into, if any.

    With `at_edge` the link is not followed anyway, so less evidence is enough to name one.
    """
    if len(link) > MAX_LENGTH:
        return f"a URL longer than {MAX_LENGTH:,} characters"
    if link.count("/") > (4 if at_edge else 5):
        segments = _segments(link)
        if _repeats(_segments(page_url), segments, times=3 if at_edge else 4):
            return "a path that repeats itself"
        if len(segments) > MAX_SEGMENTS:
            return f"a path deeper than {MAX_SEGMENTS} segments"
    if (at_edge or _MAY_HOLD_YEAR(link)) and _is_endless_calendar(page_url, link, at_edge):
        return "an endless calendar"
    return None


def _segments(url: str) -> list[str]:
    return url.partition("?")[0].split("/")[3:]


def _repeats(page: list[str], link: list[str], times: int) -> bool:
    """Whether the link adds once more what its page's path is already full of, as a wrong relative link does."""
    if len(link) - len(set(link)) < times - 1 or len(link) <= len(page):
        return False
    before = Counter(page)
    return any(
        count >= times and count > before[segment] >= times - 1
        for segment, count in Counter(link).items()
        if count >= 2 * times or (segment and not segment.isdigit())  # dates and map tiles repeat numbers
    )


def _is_endless_calendar(page_url: str, link: str, at_edge: bool) -> bool:
    """Only a step from one sheet to another counts: a lone link to the year 2100 is an ordinary one."""
    target = link[link.find("/", 8) :]
    month = _month_in(target)
    today = time.gmtime()
    if at_edge:
        endless = _CALENDAR_STEP(target.lower()) or (month and month > (today.tm_year, today.tm_mon))
    else:
        endless = month and month[0] > today.tm_year + MAX_YEARS_AHEAD
    if not endless or link == page_url or _NUMBER.sub("0", link) != _NUMBER.sub("0", page_url):
        return False
    if _CALENDAR_WORD(target):
        return at_edge or month != _month_in(page_url) or bool(_CALENDAR_STEP(target.lower()))
    # Without a telling word /2077/03 may be page 3 of thread 2077, but no thread runs on from 2077/12 to 2078/01.
    before = _month_in(page_url)
    return bool(month and before and (before < month if at_edge else (before[0] + 1, before[1] - 11) == month))


def _month_in(text: str) -> tuple[int, int] | None:
    if date := _MONTH.search(text):
        return int(date[1]), int(date[2] or date[3])
    year = _YEAR.search(text)
    return (int(year[1]), 1) if year else None
