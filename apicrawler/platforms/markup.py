"""The text and the links of a post, which platforms give as HTML or as plain text."""

import re
from functools import cache
from typing import NamedTuple

from linkify_it import REBuilder

from apicrawler.tags import attributes_of, plain, tags_in

# NULs are dropped from the text, so these cannot be mistaken for text.
_PARAGRAPH, _LINE = "\0p", "\0l"
_BLOCKS = dict.fromkeys(("p", "ul", "ol", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"), _PARAGRAPH)
_BLOCKS |= {"li": _LINE, "div": _LINE, "br": "\n"}
_BOUNDARIES = re.compile(r"\0[pl](?:\s*\0[pl])*")
# Characters that end a URL, although linkify-it accepts them: the double quote, invisible formatting characters,
# arrows, dingbats and emoji. The zero-width joiners are not among them: Persian and Indic words contain them.
_URL_SEPARATORS = re.compile(
    r'["\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\u2190-\u21ff\u2700-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]'
)
# Punctuation inside words and names: middle dots, Hebrew and Tibetan marks, hyphens, dashes and the apostrophe.
_WORD_PUNCTUATION = r"[\u00b7\u30fb\u05be\u05f3\u05f4\u0f0b\u2010\u2011\u2013\u301c\u2019]"
_TRAILING_PUNCTUATION = ".,;:!?'\u200c\u200d"


class Anchor(NamedTuple):
    href: str
    classes: list[str]
    text: str


class _UrlPatternBuilder(REBuilder):
    """The URL grammar of linkify-it, extended to real URLs that it would truncate or reject."""

    def get_domain(self) -> re.Pattern[str]:
        """Allow underscores inside a label, as in the subdomains of blog hosts."""
        letter = self.get_pseudo_letter().pattern
        return re.compile(f"(?:{letter}(?:(?:[-_]|{letter}){{0,61}}{letter})?)")

    def get_path_extra(self) -> re.Pattern[str]:
        """Allow `_WORD_PUNCTUATION` in a path if the word continues after it."""
        return re.compile(rf"{_WORD_PUNCTUATION}(?!https?://|www\.)(?={self.get_pseudo_letter().pattern})|")


@cache
def _compile_url_pattern() -> re.Pattern[str]:
    """Compile on first use, which keeps about 50 ms out of the start of every command.

    `LinkifyIt.match` is not used, because it misses a URL that directly follows a letter or an emoji. That is the
    usual position in Chinese and Japanese text.
    """
    builder = _UrlPatternBuilder()
    with_scheme = r"https?://(?:[\w.~%:+-]{1,100}@)?"
    without_scheme = rf"(?<![\w@])(?=www\.{builder.get_domain().pattern}\.)"
    host_and_path = builder.get_url_host_port().pattern + builder.get_path().pattern
    return re.compile(f"(?=[hw])(?:{with_scheme}|{without_scheme}){host_and_path}", re.ASCII | re.IGNORECASE)


def written_links(text: str) -> list[str]:
    """Return the URLs in `text` that begin with http://, https:// or www., without surrounding punctuation."""
    if "://" not in text and "www." not in text.lower():
        return []
    matches = _compile_url_pattern().findall(_URL_SEPARATORS.sub(" ", text))
    urls = (match.rstrip(_TRAILING_PUNCTUATION) for match in matches)
    return [url if url[0] in "hH" else f"http://{url}" for url in urls]


def read_html(html: str) -> tuple[str, list[Anchor]]:
    if "<" not in html and "&" not in html:
        return html, []
    shown: list[str] = []
    open_anchor: list[str] = []
    anchors = []
    for name, source, escaped in tags_in(html.replace("\r\n", "\n").replace("\r", "\n")):
        text = plain(escaped)
        if name in ("a", "/a"):
            open_anchor = []
            if name == "a" and "href" in (attributes := attributes_of(source)):
                anchors.append((attributes["href"], attributes.get("class", "").split(), open_anchor))
        shown += _BLOCKS.get(name.removeprefix("/"), ""), text.removeprefix("\n") if name == "pre" else text
        open_anchor.append(text)
    whole = _BOUNDARIES.sub(lambda found: "\n\n" if _PARAGRAPH in found[0] else "\n", "".join(shown))
    return whole.strip(), [Anchor(href, classes, "".join(texts)) for href, classes, texts in anchors]
