"""Reads strangers' HTML tag by tag.

No tree is built. On tags that are never closed that takes quadratic time and memory: a gigabyte for a page of 25 kB.
Every pattern also accepts the end of the text in place of a closing mark, so nothing is searched for twice.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from html.entities import html5

SPACE = r"\t\n\f\r "
VALUE = rf"""(?:"[^"]*+"?|[{SPACE}]*+(?:"[^"]*+"?|'[^']*+'?|[^{SPACE}>]*+))"""
ATTRIBUTES = rf"[^>=]*+(?:={VALUE}[^>=]*+)*+"
NAME = rf"[A-Za-z][^{SPACE}/>]*+"
NAME_ENDS = rf"(?=[{SPACE}/>])"

# A comment, a script or a style sheet, or else a tag: its name, with any slash before it, and its attributes.
_MARKUP = re.compile(
    rf"""<(?:!--(?:-?>|.*?(?:--!?>|\Z))
        |(?:[!?]|/(?![A-Za-z]))[^>]*+>?
        |(?i:script){NAME_ENDS}.*?(?=</(?i:script){NAME_ENDS}|\Z)
        |(?i:style){NAME_ENDS}.*?(?=</(?i:style){NAME_ENDS}|\Z)
        |(/?{NAME})({ATTRIBUTES})>?
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ATTRIBUTE = re.compile(rf"""([^{SPACE}/=]++)(?:[{SPACE}]*+=[{SPACE}]*+(?:"([^"]*+)"?|'([^']*+)'?|([^{SPACE}]*+)))?""")
_ENTITY = re.compile(r"&(?:#[0-9]{1,10};?|#[xX][0-9A-Fa-f]{1,8};?|([A-Za-z0-9]++(?:;|(?!=))))")

#: Elements whose content a reader does not see. That of scripts and style sheets is never read as text.
UNSEEN = frozenset({"template", "noscript", "iframe", "noembed", "noframes"})
# These tags part words. Any other may stand inside one, as in <b>B</b>allot.
_BLOCKS = frozenset(
    {"address", "article", "aside", "blockquote", "br", "button", "caption", "dd", "details", "div", "dl", "dt"}
    | {"fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr"}
    | {"legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table", "td", "textarea"}
    | {"th", "title", "tr", "ul"}
)
_PARTING = _BLOCKS | {f"/{name}" for name in _BLOCKS}
_EMPTY = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
)
# Elements that need no end tag, and the start tags that end them.
_ENDED_BY = {
    "p": _BLOCKS - {"br", "button", "textarea"},
    "li": {"li"},
    "option": {"option", "optgroup"},
    "tr": {"tr"},
    **dict.fromkeys(("td", "th"), frozenset({"td", "th", "tr"})),
    **dict.fromkeys(("dd", "dt"), frozenset({"dd", "dt"})),
}
_LISTS = ("ul", "ol", "dl", "table")


def tags_in(markup: str) -> Iterator[tuple[str, str, str]]:
    """Each tag's name in lower case, the source of its attributes, and the text after it, still escaped.

    An end tag's name begins with a slash. The start of the text and a comment have none.
    """
    parts = ["", "", *_MARKUP.split(markup.replace("\0", ""))]
    return zip([name.lower() if name else "" for name in parts[::3]], parts[1::3], parts[2::3], strict=True)


def attributes_of(source: str) -> dict[str, str]:
    """From what stands between a tag's name and its end."""
    attributes = {}
    for key, a, b, c in reversed(_ATTRIBUTE.findall(source)):  # the first of two with one name counts
        value = a or b or c
        attributes[key.lower()] = unescaped(value) if "&" in value else value
    return attributes


def unescaped(value: str) -> str:
    """Unlike html.unescape, this leaves `?a=1&copy=2` and `&region` alone, as browsers do in attributes."""
    if "&" not in value:
        return value
    return _ENTITY.sub(lambda found: html5.get(found[1], found[0]) if found[1] else html.unescape(found[0]), value)


def plain(text: str) -> str:
    """Text between tags, without its escapes. html.unescape alone fails on a number of thousands of digits."""
    return _ENTITY.sub(lambda found: html.unescape(found[0]), text) if "&" in text else text


def visible_text(markup: str, unseen: frozenset[str] = UNSEEN, inline: str = "") -> str:
    """A space takes the place of a tag that parts words, and `inline` that of any other."""
    shown: list[str] = []
    hidden: _Hidden | None = None
    for name, source, text in tags_in(markup):
        if hidden and not hidden.ends_at(name):
            continue
        hidden = None
        is_hidden = name in unseen or (source and "hidden" in source.lower() and "hidden" in attributes_of(source))
        if is_hidden and name not in _EMPTY and name[0] != "/" and not source.endswith("/"):
            hidden, text = _Hidden(name), ""
        shown += " " if name in _PARTING else inline, text
    return plain("".join(shown))


class _Hidden:
    """Finds the end of an element."""

    def __init__(self, name: str) -> None:
        self._name, self._inside = name, Counter[str]()

    def ends_at(self, tag: str) -> bool:
        name = tag.removeprefix("/")
        if name == tag:
            self._inside[name] += 1
            return name in _ENDED_BY.get(self._name, ()) and (
                self._name == "p" or not any(self._inside[each] for each in _LISTS)
            )
        if self._inside[name]:
            self._inside[name] -= 1
            return False
        # One that was left open ends with what holds it.
        return name == self._name or (name not in ("p", "br") and (name in _BLOCKS or self._name in _ENDED_BY))
