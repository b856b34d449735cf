"""The options of website crawls."""

from typing import Annotated, Any, Literal

import re2
from pydantic import AfterValidator, BeforeValidator, Field

from apicrawler.platforms.base import Options

_INTERVALS = {"slow": 2500, "medium": 1500, "fast": 700}


def _milliseconds(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, str) and not value.strip().isdecimal()):
        if str(value).strip().lower() not in _INTERVALS:
            raise ValueError("expected slow, medium, fast or a number of milliseconds")
        return _INTERVALS[str(value).strip().lower()]
    return value


def _parts(value: Any) -> Any:
    parts = value.split(";") if isinstance(value, str) else value
    if isinstance(parts, list) and all(isinstance(part, str) for part in parts):
        return [part.strip() for part in parts if part.strip()]  # an empty one would match everything
    return parts


def compile_pattern(pattern: str) -> Any:
    """In RE2, which takes linear time whatever a stranger's URL holds."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(
            f"is no regular expression in RE2's syntax, which has no look-around or back-references: {reason}"
        ) from None


def _pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


Parts = Annotated[list[str], BeforeValidator(_parts, json_schema_input_type=list[str] | str)]
_Pause = Annotated[int, Field(ge=0, le=3_600_000)]
_Interval = Annotated[_Pause, BeforeValidator(_milliseconds, json_schema_input_type=_Pause | Literal[*_INTERVALS])]


class WebOptions(Options):
    max_depth: int = Field(
        5, ge=0, le=100_000, description="How many links away from a seed; 0 fetches only the seeds."
    )
    scope: Literal["subtree", "host", "domain", "parent_domain", "all"] = Field(
        "domain", description="Which links are followed, for each seed."
    )
    include: Annotated[str, AfterValidator(_pattern)] = Field(
        "", description="A regular expression that a link must match to be followed."
    )
    blocklist: Parts = Field([], description="URLs that hold one of these are neither fetched nor listed.")
    interval: _Interval = Field(2500, description="Between requests to one host: slow, medium, fast, or milliseconds.")
    connections_per_host: int = Field(
        1, ge=1, le=64, description="How many requests to one host may be under way at once."
    )
    timeout_ms: int = Field(30_000, ge=1, le=86_400_000, description="For a whole response.")
    respect_robots: bool = Field(
        True, description="False has effect only on non-public hosts, and not with the scope all."
    )
    allow_self_signed: bool = Field(False, description="Accept certificates that no authority vouches for.")
    exclude_header_footer: bool = Field(False, description="Ignore links inside <header> and <footer>.")
    preserve_query: bool = Field(True, description="False strips query strings from links.")
    mime_types: Parts = Field([], description="Download only bodies whose type begins with one of these.")
    requisites: bool = Field(
        True, description="Also archive a page's images, style sheets and scripts, so that it replays."
    )
    max_urls: int = Field(100_000, ge=1, le=10_000_000, description="The most pages for each spider.")
    max_urls_per_page: int | None = Field(None, ge=0, description="The most links to follow from one page.")
    order: Literal["comprehensive", "fast", "breadth_first"] = Field(
        "comprehensive", description="breadth_first ends a depth before the next."
    )
