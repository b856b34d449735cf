"""Takes forgotten posts and accounts out of a JSON reply, wherever they are nested, and leaves the rest."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from pydantic_core import from_json

from apicrawler.platforms.odd_json import list_at, repaired, repairing, text_at, value_at
from apicrawler.platforms.registry import get_platform_class

POST, ACCOUNT, PAGE = "post", "account", "page"

Object = dict[str, Any]
#: Given a kind and an id, says whether it is forgotten.
IsForgotten = Callable[[str, str], bool]

# An object with no other keys only points at something, and belongs to the post that it is in. So do mentions.
_POINTER = frozenset({"id", "uri", "url", "cid", "did", "type", "$type", "kind", "videoId"})
_MENTIONS = frozenset({"mentions", "message_tags", "facets", "entities"})


@dataclass(frozen=True)
class Layout:
    """What a platform's objects look like. A path is dotted; after ` if ` comes one that must exist too."""

    #: Where an object has the id of the post that it is, or that it only wraps.
    posts: tuple[str, ...]
    #: Where it has the id of the account that it is, or that wrote it.
    accounts: tuple[str, ...]
    #: Given a forgotten object, gives what must stay of it because other people's posts hang from it.
    shell: Callable[[Object], Object | None] = lambda _: None
    #: By the path of a shared post's id: the keys in which the sharing post repeats it.
    echoes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether referenced posts, media and polls are listed under `includes`, as on X, instead of being nested.
    has_includes: bool = False


def _at(value: Any, path: str) -> list[Any]:
    return _in_each([value], path)


def _in_each(values: list[Any], path: str) -> list[Any]:
    for name in path.split("."):
        if not (found := [each[name] for each in values if isinstance(each, dict) and name in each]):
            return []
        values = [one for each in found for one in (each if isinstance(each, list) else [each])]
    return values


def _names(nodes: list[Object], path: str) -> list[str]:
    return [str(value).removeprefix("users/") for value in _in_each(nodes, path) if isinstance(value, str | int)]


def _ids(node: Object, rules: tuple[str, ...]) -> Iterator[str]:
    for rule in rules:
        path, _, condition = rule.partition(" if ")
        if not condition or _at(node, condition):
            yield from _names([node], path)


def _only(node: Object, *keys: str) -> Object:
    return {key: node[key] for key in keys if key in node}


def _bluesky_shell(node: Object) -> Object | None:
    if "post" not in node or not node.get("replies"):
        return None
    author = {"did": text_at(node, "post", "author", "did")}
    return node | {"post": {"uri": text_at(node, "post", "uri"), "author": author, "record": {}}}


def _youtube_shell(node: Object) -> Object | None:
    if not (node.get("replies") and (first := value_at(node, "snippet", "topLevelComment", "id"))):
        return None
    return node | {"snippet": node["snippet"] | {"topLevelComment": {"id": first, "snippet": {}}}}


def _takeout_shell(node: Object) -> Object | None:
    return _only(node, "url", "activityId", "resourceName", "postAcl", "comments") if node.get("comments") else None


LAYOUTS = {
    "twitter": Layout(
        ("id if text", "edit_history_tweet_ids", "edit_history_post_ids"),
        ("author_id if text", "id if username"),
        has_includes=True,
    ),
    "mastodon": Layout(
        ("uri", "reblog.uri"),
        (
            *("uri if acct", "url if acct", "account.uri", "account.url"),
            *("reblog.account.uri", "reblog.account.url"),
        ),
    ),
    "bluesky": Layout(
        ("uri", "post.uri", "reason.uri"), ("did", "author.did", "post.author.did", "reason.by.did"), _bluesky_shell
    ),
    "youtube": Layout(
        ("id", "id.videoId", "snippet.resourceId.videoId", "snippet.topLevelComment.id"),
        (
            # A comment's channelId is that of the video, and a playlist entry's that of the list.
            *("id", "snippet.channelId if id.videoId", "snippet.channelId if statistics"),
            *("snippet.videoOwnerChannelId", "snippet.authorChannelId.value"),
            "snippet.topLevelComment.snippet.authorChannelId.value",
        ),
        _youtube_shell,
    ),
    "flickr": Layout(
        ("id",), ("nsid", "id if username", "owner if secret", "owner if ownername", "owner.nsid", "author")
    ),
    "facebook": Layout(
        ("id", "permalink_url", "ad_snapshot_url"),
        ("id", "from.id", "page_id"),
        echoes={"parent_id": ("attachments", "full_picture")},
    ),
    "google_plus": Layout(
        ("id", "url", "activityId", "commentActivityId", "resourceName"),
        ("id", "resourceName", "actor.id", "author.resourceName"),
        _takeout_shell,
        {"object.id": ("title",), "object.url": ("title",)},
    ),
}


def pruned(platform: str, body: bytes, is_forgotten: IsForgotten) -> bytes | None:
    """None if there is nothing to take out. Of a reply that was cut short, what arrived is read."""
    layout = cast("Layout", get_platform_class(platform).takedown_rules)
    if not (layout.posts or layout.accounts):
        return None
    return repairing(lambda content: _pruned(layout, content, is_forgotten), body)


def _pruned(layout: Layout, body: bytes, is_forgotten: IsForgotten) -> bytes | None:
    objects = list[Object]()

    def noted(node: Object) -> Object:
        objects.append(node)
        return node

    try:
        document = json.loads(body, object_hook=noted)
    except ValueError:
        try:
            document = from_json(repaired(body), allow_partial="trailing-strings")
        except ValueError:
            return None
    else:
        if not _may_name(objects, layout, is_forgotten):
            return None
    kept = (_x_reply if layout.has_includes else _kept)(document, layout, is_forgotten)
    if kept == document:
        return None
    # A lone surrogate becomes the escape that it arrived as.
    text = json.dumps({} if kept is None else kept, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def _may_name(objects: list[Object], layout: Layout, is_forgotten: IsForgotten) -> bool:
    """Rules most replies out. It asks about every id that the slower walk could, since it ignores the conditions."""
    for kind, rules in ((POST, (*layout.posts, *layout.echoes)), (ACCOUNT, layout.accounts)):
        paths = {rule.partition(" if ")[0] for rule in rules}
        if any(is_forgotten(kind, name) for name in {name for path in paths for name in _names(objects, path)}):
            return True
    return False


def _is_gone(node: Object, layout: Layout, is_forgotten: IsForgotten) -> bool:
    return not node.keys() <= _POINTER and (
        any(is_forgotten(POST, name) for name in _ids(node, layout.posts))
        or any(is_forgotten(ACCOUNT, name) for name in _ids(node, layout.accounts))
    )


def _kept(value: Any, layout: Layout, is_forgotten: IsForgotten) -> Any:
    """None for an object that goes."""
    if isinstance(value, list):
        return [kept for child in value if (kept := _kept(child, layout, is_forgotten)) is not None or child is None]
    if not isinstance(value, dict):
        return value
    if _is_gone(value, layout, is_forgotten):
        shell = layout.shell(value)
        others = {
            key: _kept(shell[key], layout, is_forgotten) for key in _only(shell or {}, "replies", "comments") if shell
        }
        return shell and shell | others
    echoes = {
        key
        for path, keys in layout.echoes.items()
        if any(is_forgotten(POST, name) for name in _ids(value, (path,)))
        for key in keys
    }
    result = {}
    for key, child in value.items():
        kept = child if key in _MENTIONS else _kept(child, layout, is_forgotten)
        if key not in echoes and (kept is not None or child is None):
            result[key] = kept
    return result


def _x_posts(reply: Any) -> list[Object]:
    found = [post for path in ("data", "includes.tweets", "includes.posts") for post in _at(reply, path)]
    return [post for post in found if isinstance(post, dict) and "text" in post]


def originals(post: Object) -> set[str]:
    """The ids of what a post on X reposts."""
    references = list_at(post, "referenced_tweets") + list_at(post, "referenced_posts")
    return set(_names([each for each in references if text_at(each, "type") == "retweeted"], "id"))


def _x_reply(reply: Any, layout: Layout, is_forgotten: IsForgotten) -> Any:
    """X nests nothing: a repost repeats the text of an original that lies beside it, and so do media and polls."""
    posts = _x_posts(reply)
    gone = {name for post in posts if _is_gone(post, layout, is_forgotten) for name in _names([post], "id")}
    gone |= {
        name
        for post in posts
        for original in originals(post)
        if original in gone or is_forgotten(POST, original)
        for name in _names([post], "id")
    }
    kept = _kept(reply, layout, lambda kind, name: (kind == POST and name in gone) or is_forgotten(kind, name))
    for part, key, path in (
        ("media", "media_key", "attachments.media_keys"),
        ("polls", "id", "attachments.poll_ids"),
        ("places", "id", "geo.place_id"),
    ):
        if gone and (included := list_at(kept, "includes", part)):
            unused = set(_names(posts, path)) - set(_names(_x_posts(kept), path))
            kept["includes"][part] = [each for each in included if text_at(each, key) not in unused]
    return kept
