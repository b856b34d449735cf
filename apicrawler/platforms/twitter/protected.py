"""Takes protected accounts' posts out of a reply. A user's token sees those of the accounts that the user follows."""

import re
from typing import Any

from apicrawler.platforms.odd_json import list_at, text_at
from apicrawler.platforms.pruning import originals
from apicrawler.platforms.reading import rewrite

_HAS_PROTECTED = re.compile(rb'protected"\s*:\s*true').search  # a leading quote would stop the search at every key

_Object = dict[str, Any]


def without_protected_posts(body: bytes, *, as_user: bool) -> bytes | None:
    """None if there are none.

    With a user's token, a post stays only if the reply shows that its author is public. The authors come last,
    so a reply that was cut short does not show it; nor does one for which `protected` was not asked.
    """
    if b'"text"' in body and (as_user or _HAS_PROTECTED(body)):
        return rewrite(body, lambda reply: _remove(reply, as_user))
    return None


def _remove(reply: _Object, as_user: bool) -> bool:
    lists = [found for found in (reply.get("data"), *(reply.get("includes") or {}).values()) if isinstance(found, list)]
    objects = [entry for entries in lists for entry in entries if isinstance(entry, dict)]
    protected = {
        str(entry.get("id")): entry["protected"] for entry in objects if isinstance(entry.get("protected"), bool)
    }
    posts = [entry for entry in objects if "text" in entry]
    hidden = [post for post in posts if protected.get(str(post.get("author_id")), as_user)]
    if not hidden:
        return False
    hidden_ids = {str(post.get("id")) for post in hidden}
    hidden += [post for post in posts if originals(post) & hidden_ids]  # a retweet repeats the text
    gone = set(map(id, hidden))
    theirs_alone = _attached(hidden) - _attached([post for post in posts if id(post) not in gone])
    gone |= {id(entry) for entry in objects if _attachment_key(entry) in theirs_alone}
    if as_user:  # the authors of these posts would show which protected accounts the user follows
        author_ids = {str(post.get("author_id")) for post in hidden}
        users = [user for user in list_at(reply, "includes", "users") if isinstance(user, dict)]
        gone |= {id(user) for user in users if user.get("protected") and str(user.get("id")) in author_ids}
    for entries in lists:
        entries[:] = [entry for entry in entries if id(entry) not in gone]
    return True


def _attached(posts: list[_Object]) -> set[str]:
    """The keys of the posts' media, polls and places."""
    keys: set[str] = set()
    for post in posts:
        attached = list_at(post, "attachments", "media_keys") + list_at(post, "attachments", "poll_ids")
        keys.update(filter(None, map(text_at, attached)), filter(None, [text_at(post, "geo", "place_id")]))
    return keys


def _attachment_key(entry: _Object) -> str:
    return text_at(entry, "id" if "options" in entry or "full_name" in entry else "media_key")
