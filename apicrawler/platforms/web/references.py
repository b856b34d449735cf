"""Finds the references in HTML and CSS, as they are written there.

Like those of `tags`, every pattern here accepts the end of the text in place of a closing mark.
"""

import re

from apicrawler.tags import ATTRIBUTES, NAME, NAME_ENDS, SPACE, VALUE, attributes_of, unescaped

_UNSTYLED = rf"[^>=]*+(?:(?<!(?i:style))(?<!(?i:round))(?<![{SPACE}])={VALUE}[^>=]*+)*+"

_RAW_TEXT = "script|style|title|textarea|xmp|iframe|noembed"
_HYPERLINKS = {"a": ("href", "xlink:href"), "area": ("href",), "frame": ("src",), "iframe": ("src",)}
_EMBEDDED = {
    "audio": ("src",),
    "embed": ("src",),
    "frame": ("src",),
    "iframe": ("src",),
    "image": ("src", "href", "xlink:href"),
    "img": ("src",),
    "object": ("data",),
    "script": ("src",),
    "source": ("src",),
    "track": ("src",),
    "use": ("href", "xlink:href"),
    "video": ("src", "poster"),
}
_EMBEDDING_RELATIONS = {
    "stylesheet",
    "icon",
    "apple-touch-icon",
    "apple-touch-icon-precomposed",
    "mask-icon",
    "manifest",
    "preload",
    "modulepreload",
}
_OF_INTEREST = "|".join(sorted({*_HYPERLINKS, *_EMBEDDED, "base", "footer", "header", "input", "link", "meta", "svg"}))

# One match skips all that cannot hold a reference, then takes one tag. Python runs only for those tags.
_NEXT_TAG = re.compile(
    rf"""[^<]*+(?:<(?:
        /(?!(?i:header|footer){NAME_ENDS})[^>]*+
        |(?:div|span|p|li|td|h[1-6])(?:\ class="[^"]*+")?>  # the commonest tags, without the slow look ahead
        |(?!(?i:{_OF_INTEREST}|{_RAW_TEXT}){NAME_ENDS}){NAME}{_UNSTYLED}>
        |!--(?:-?>|.*?(?:--!?>|\Z))
        |[!?][^>]*+
        |(?![A-Za-z/])
    )[^<]*+)*+
    (?:<a[{SPACE}]++(?:(?!(?i:href|style|background)=)[A-Za-z-]++=(?:"[^"]*+"|'[^']*+')[{SPACE}]++)*+
        href=["']((?<=")[^"]++|(?<=')[^']++)["']{_UNSTYLED}>
        |<((?i:{_RAW_TEXT})){NAME_ENDS}({ATTRIBUTES})(?<!/)>((?:[^<]++|<(?!/(?i:\2){NAME_ENDS}))*+)
        |<(/?{NAME})({ATTRIBUTES})>
        |.*
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_REFRESH = re.compile(r"""\s*+[\d.]++[\s;,]++(?:url\s*+=\s*+)?(?:"([^"]*+)|'([^']*+)|(.++))""", re.I | re.S)
_CANDIDATE = re.compile(rf"([^{SPACE},][^{SPACE}]*+)(?:(?<=,)|[^,]*+)")

_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_CSS_TOKEN = re.compile(
    rf"""(?=[/"'uU@\\])(?:/\*.*?(?:\*/|\Z)|\\.|{_STRING}
    |(?:(?i:url)\(|@(?i:import))\s*+({_STRING})
    |(?i:url)\(\s*+((?:[^\s)\\]++|\\[0-9A-Fa-f]{{1,6}}\s?|\\.)*+))""",
    re.VERBOSE | re.DOTALL,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{1,6})\s?|\n|(.))")


class HtmlReferences:
    """The references of one page, not yet resolved."""

    def __init__(self, text: str, exclude_header_footer: bool) -> None:
        self.links: list[str] = []
        self.requisites: list[str] = []
        self.base: str | None = None
        self.title = ""
        self._excluding = exclude_header_footer
        self._open = {"header": 0, "footer": 0}
        self._wants_links = True
        self._wants_title = True
        for href, raw_name, raw_attributes, content, name, attributes in _NEXT_TAG.findall(text):
            if href:
                if self._wants_links:
                    self.links.append(unescaped(href) if "&" in href else href)
            elif name:
                self._read_tag(name.lower(), attributes, "")
            elif raw_name:
                self._read_tag(raw_name.lower(), raw_attributes, content)

    def _read_tag(self, name: str, source: str, content: str) -> None:
        if self._excluding and (section := name.removeprefix("/")) in self._open:
            self._open[section] = max(0, self._open[section] + (1 if name == section else -1))
            self._wants_links = not any(self._open.values())
        if name == "style":
            self.requisites += css_references(content)
        elif name in ("title", "svg") and self._wants_title:  # a drawing's title is not the page's
            self.title = " ".join(unescaped(content).split())
            self._wants_title = False
        if source:
            self._read_attributes(name, attributes_of(source))

    def _read_attributes(self, name: str, attributes: dict[str, str]) -> None:
        for key in _HYPERLINKS.get(name, ()) if self._wants_links else ():
            if key in attributes:
                self.links.append(attributes[key])
        for key in (*_EMBEDDED.get(name, ()), "background"):
            if key in attributes:
                self.requisites.append(attributes[key])
        if name in ("img", "source") and "srcset" in attributes:
            self.requisites += _candidates(attributes["srcset"])
        elif name == "link" and _EMBEDDING_RELATIONS.intersection(attributes.get("rel", "").lower().split()):
            self.requisites += [attributes.get("href", ""), *_candidates(attributes.get("imagesrcset", ""))]
        elif name == "input" and attributes.get("type", "").lower() == "image":
            self.requisites.append(attributes.get("src", ""))
        elif name == "base" and self.base is None:
            self.base = attributes.get("href")
        elif name == "meta" and attributes.get("http-equiv", "").lower() == "refresh":
            refresh = _REFRESH.match(attributes.get("content", ""))
            if refresh:
                self.links.append("".join(refresh.groups("")))
        if "style" in attributes:
            self.requisites += css_references(attributes["style"])


def _candidates(srcset: str) -> list[str]:
    return [url.rstrip(",") for url in _CANDIDATE.findall(srcset)]


def css_references(text: str) -> list[str]:
    """What url() and @import name, outside comments and strings."""
    if "@" not in text and "url(" not in text.lower():
        return []
    return [
        _CSS_ESCAPE.sub(_css_character, quoted[1:].removesuffix(quoted[0]) if quoted else bare)
        for quoted, bare in _CSS_TOKEN.findall(text)
        if quoted or bare
    ]


def _css_character(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF else "\ufffd"
