"""Replaces what names an account by a keyed hash."""

import hmac
import re
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from msgspec.structs import replace

from apicrawler.archive.export.entries import Entry
from apicrawler.home import Home
from apicrawler.model import Account, Item, Post, Reference
from apicrawler.outputs.terms import AC

_SHORTEST_NAME = 4
_MOST_WORDS = 64
# Scripts in which no space ends a name: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each letter counts as a word.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[^\W_]")
# A path on these names an account or leads to one.
_SITES = (
    r"(?:x|twitter|twimg|youtube|flickr|staticflickr|facebook|fb|instagram|tiktok|linkedin|plus\.google)\.com"
    r"|t\.co|t\.me|bsky\.app|youtu\.be|flic\.kr|fb\.me|fb\.watch|threads\.(?:net|com)"
)
_IS_SOCIAL = re.compile(rf"(?<![\w-])(?:{_SITES})/.|/(?:@|~|(?:users?|u|profile|people|accounts)/)", re.I).search
_ADDRESS = re.compile(r"(?:(https?)://)?(?:[^/?#]*@)?([^/?#]*)", re.IGNORECASE)
_HANDLE = r"\w(?:[\w.-]*\w)?"
_MARKED = re.compile(
    rf"(?P<url>(?:https?://|(?<![\w.@-])[\w-]++(?:\.[\w-]++)++/)[^\s<>\"]*[^\s<>\".,;:!?)])"
    rf"|(?<![a-z0-9_])[@\uff20](?P<handle>{_HANDLE}(?:@{_HANDLE})?)"
    rf"|(?P<id>did:[a-z]+:[\w.:%-]*\w|(?<![\w.+-])[\w.+-]++@{_HANDLE}|\bUC[\w-]{{22}}(?![\w-]))",
    re.IGNORECASE,
)
# A run without spaces that has a sign, or room for a channel's id. Nothing else can hold what is marked.
_MAY_BE_MARKED = re.compile(r"(?<!\S)(?:\S{24,}|[^\s/@\uff20:]*+\S+)")


def _marked(text: str) -> Iterator[re.Match[str]]:
    return (found for run in _MAY_BE_MARKED.finditer(text) for found in _MARKED.finditer(text, *run.span()))


def pseudonym_key(home: Home) -> bytes:
    """Made on first use and kept, so that all of a home's exports agree."""
    return home.kept_secret("pseudonym.key")


class Pseudonyms:
    """Let it `learn` all the items first: a name is found in plain text only if it is known."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._index = sqlite3.connect("")
        # Each name as its words. The beginnings of names are there too, with no pseudonym.
        self._index.execute("CREATE TABLE names (words PRIMARY KEY, pseudonym) WITHOUT ROWID")
        self._look_up = lru_cache(maxsize=50_000)(self._look_up_in_index)
        # Accounts come again with each post, and a repost repeats its original's text and links.
        self._learn_names = lru_cache(maxsize=10_000)(self._index_names)
        self._hash = lru_cache(maxsize=10_000)(self._keyed_hash)
        self._post_text = lru_cache(maxsize=1000)(self.text)

    def close(self) -> None:
        self._index.close()

    def of(self, name: str) -> str:
        return name and self._hash(name)

    def _keyed_hash(self, name: str) -> str:
        return "p" + hmac.digest(self._key, name.removeprefix("@").lower().encode(), "sha256")[:10].hex()

    def learn(self, item: Item) -> None:
        account = item.author if isinstance(item, Post) else item
        if isinstance(account, Account):
            self._learn_names(account.handle, account.handle.partition("@")[0], account.id, account.name)

    def _index_names(self, *names: str) -> None:
        for name in dict.fromkeys(names):
            words = [word.casefold() for word in _WORD.findall(name)][:_MOST_WORDS]
            if len(whole := " ".join(words)) >= _SHORTEST_NAME or (len(whole) > 1 and not whole.isascii()):
                rows = [(" ".join(words[:count]), "") for count in range(1, len(words))] + [(whole, self.of(name))]
                if len(hashtag := "".join(words)) >= _SHORTEST_NAME:
                    rows.append((hashtag, self.of(name)))
                self._index.executemany(
                    "INSERT INTO names VALUES (?1, ?2) ON CONFLICT DO UPDATE SET pseudonym = ?2 WHERE pseudonym = ''",
                    rows,
                )

    def entry(self, entry: Entry) -> Entry:
        item = entry.item
        if isinstance(item, Post):
            item = self._post(item)
        elif isinstance(item, Account):
            item = self._account(item)
        else:
            item = replace(item, url=self.link(item.url), title=self.text(item.title), links=self._links(item.links))
        return entry._replace(
            item=item,
            origin=entry.origin._replace(name=self.of(entry.origin.name)),  # crawls are often named for their target
            record_id=self._iri(entry.record_id),
            page_text=self.text(entry.page_text),
        )

    def text(self, text: str) -> str:
        parts, done = [], 0
        for found in _marked(text):
            parts.append(self._without_names(text[done : found.start()]))
            if found["url"]:
                parts.append(self.link(found["url"]))
            else:
                parts.append("@" + self.of(found["handle"]) if found["handle"] else self.of(found["id"]))
            done = found.end()
        return "".join(parts) + self._without_names(text[done:])

    def link(self, url: str) -> str:
        """One that may name an account keeps only its host."""
        plain = unquote(unquote(url))
        is_harmless = not (_IS_SOCIAL(plain) or "@" in plain or "did:" in plain) and self._without_names(plain) == plain
        return url if is_harmless else self._hidden(url)

    def _hidden(self, url: str) -> str:
        found = _ADDRESS.match(url)
        assert found
        host = self._without_names(found[2])
        host = "profile.invalid" if host.lower().endswith(".bsky.social") else host
        return f"{found[1] or 'https'}://{host}/{self._exact(url)}"

    def _exact(self, text: str) -> str:
        """For posts' ids and addresses, in which case matters."""
        return self.of(text.encode().hex())

    def _iri(self, iri: str) -> str:
        return iri and f"{AC}pseudonym:{self._exact(iri)}"

    def _links(self, urls: list[str]) -> list[str]:
        return list(map(self.link, urls))

    def _account(self, account: Account) -> Account:
        """Built anew, so that a field which the model gains is left out until it is dealt with here."""
        return Account(
            self.of(account.id),
            self._iri(account.iri),
            url=self._iri(account.url),
            handle=self.of(account.handle),
            name=self.of(account.name),
            description=self.text(account.description),
            links=list(map(self._hidden, account.links)),
            counts=account.counts,
            flags=account.flags,
        )

    def _reference(self, post: Reference | None) -> Reference | None:
        return post and Reference(self._iri(post.iri), "", self._post_text(post.text), self._iri(post.author_iri))

    def _post(self, post: Post) -> Post:
        """Its own id goes too: it holds the account's on some platforms, and leads to it on all."""
        return Post(
            self._exact(post.id),
            self._iri(post.iri),
            self._iri(post.iri),
            text=self._post_text(post.text),
            title=self.text(post.title),
            author=post.author and self._account(post.author),
            created=post.created,
            modified=post.modified,
            language=post.language,
            links=self._links(post.links),
            media=list(map(self._hidden, post.media)),
            tags=list(map(self.text, post.tags)),
            mentions=list(map(self._iri, post.mentions)),
            reply_to=self._iri(post.reply_to),
            thread=self._iri(post.thread),
            alias=self._iri(post.alias),
            quotes=self._reference(post.quotes),
            reposts=self._reference(post.reposts),
            counts=post.counts,
            alt_texts=list(map(self._post_text, post.alt_texts)),
            poll_options=list(map(self._post_text, post.poll_options)),
        )

    def _look_up_in_index(self, words: str) -> str | None:
        row = self._index.execute("SELECT pseudonym FROM names WHERE words = ?", (words,)).fetchone()
        return row[0] if row else None

    def _without_names(self, text: str) -> str:
        beginnings = {word for word in set(_WORD.findall(text)) if self._look_up(word.casefold()) is not None}
        if not beginnings:
            return text
        words, parts, done = list(_WORD.finditer(text)), [], 0
        for place, first in enumerate(words):
            if first[0] not in beginnings or first.start() < done:
                continue
            phrase, longest = [], None
            for last in words[place : place + _MOST_WORDS]:
                phrase.append(last[0].casefold())
                if (pseudonym := self._look_up(" ".join(phrase))) is None:
                    break
                if pseudonym:
                    longest = pseudonym, last.end()
            if longest:
                parts += [text[done : first.start()], longest[0]]
                done = longest[1]
        return "".join(parts) + text[done:]
