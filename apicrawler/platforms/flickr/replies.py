"""Flickr's photos, comments and profiles as our items. Numbers may come as strings, and texts wrapped or bare."""

from datetime import datetime
from typing import Any

from apicrawler.dates import utc
from apicrawler.model import Account, Post
from apicrawler.platforms.flickr.targets import SITE
from apicrawler.platforms.markup import read_html
from apicrawler.platforms.reading import counts, web_links

Entry = dict[str, Any]

#: Largest first.
SIZES = ("url_o", "url_k", "url_h", "url_l", "url_c", "url_z", "url_m", "url_n", "url_s", "url_q", "url_t", "url_sq")
_IMAGES = "https://live.staticflickr.com"


def text(value: Any) -> str:
    content = value.get("_content") if isinstance(value, dict) else value
    return "" if content is None else str(content)


def number(value: Any) -> int | None:
    digits = text(value)
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


def _date(value: Any) -> datetime | None:
    return utc(seconds) if (seconds := number(value)) else None


def _prose(value: Any) -> tuple[str, list[str]]:
    """Text and links. An anchor's text is shortened, so only its attribute has the address."""
    plain, anchors = read_html(text(value))
    return plain, web_links(SITE + a.href[1:] if a.href[:1] == "/" != a.href[1:2] else a.href for a in anchors)


def _photo_iri(photo_id: str) -> str:
    """Without the owner, whom a list of comments does not name."""
    return f"{SITE}photo.gne?id={photo_id}"


def _account(nsid: str, username: Any, entry: Entry) -> Account:
    if not isinstance(nsid, str):
        raise TypeError("expected an account's id as a string")
    server = number(entry.get("iconserver"))
    return Account(
        nsid,
        f"{SITE}people/{nsid}/",
        url=web_links([f"{SITE}people/{entry.get('path_alias') or entry.get('pathalias') or nsid}/"])[0],
        handle=text(username),
        name=text(entry.get("realname")),
        avatar=web_links([f"{_IMAGES}/{server}/buddyicons/{nsid}.jpg"])[0] if server else "",
    )


def to_profile(person: Entry) -> Account:
    account = _account(person["nsid"], person.get("username"), person)
    account.description, account.links = _prose(person.get("description"))
    account.location = text(person.get("location"))
    account.media = web_links([account.avatar])
    account.counts = counts(posts=number(person.get("photos", {}).get("count")))
    return account


def to_post(photo: Entry) -> Post:
    """Reads both an entry of a list and the reply of photos.getInfo."""
    photo_id, owner, dates = str(int(photo["id"])), photo["owner"], photo.get("dates", {})
    if isinstance(owner, dict):
        author = _account(owner["nsid"], owner.get("username"), owner)
    else:
        author = _account(owner, photo.get("ownername"), photo)
    description, links = _prose(photo.get("description"))
    tags = photo.get("tags") or ""
    return Post(
        photo_id,
        _photo_iri(photo_id),
        web_links([f"{SITE}photos/{author.id}/{photo_id}/"])[0],
        text=description,
        title=text(photo.get("title")),
        author=author,
        created=_date(photo.get("dateupload") or photo.get("dateuploaded")),
        modified=_date(photo.get("lastupdate") or dates.get("lastupdate")),
        location=_place(photo.get("location") or photo),
        links=links,
        media=web_links([_image(photo)]),
        tags=[text(tag) for tag in tags.get("tag", ())] if isinstance(tags, dict) else str(tags).split(),
        counts=counts(
            views=number(photo.get("views")),
            likes=number(photo.get("count_faves")),
            comments=number(photo.get("count_comments", photo.get("comments"))),
        ),
    )


def _place(entry: Entry) -> str:
    latitude, longitude = entry.get("latitude") or 0, entry.get("longitude") or 0
    return f"{latitude},{longitude}" if float(latitude) or float(longitude) else ""


def _image(photo: Entry) -> str | None:
    if largest := next((photo[size] for size in SIZES if photo.get(size)), None):
        return str(largest)
    stem = f"{_IMAGES}/{photo.get('server')}/{photo['id']}"
    if photo.get("originalsecret") and photo.get("originalformat"):
        return f"{stem}_{photo['originalsecret']}_o.{photo['originalformat']}"
    return f"{stem}_{photo['secret']}_b.jpg" if photo.get("secret") else None


def to_comment(comment: Entry, photo_id: str) -> Post:
    words, links = _prose(comment.get("_content"))
    photo = _photo_iri(photo_id)
    iri = f"{photo}#comment{comment['id']}"
    return Post(
        str(comment["id"]),
        iri,
        web_links([comment.get("permalink"), iri])[0],
        text=words,
        author=_account(comment["author"], comment.get("authorname"), comment) if comment.get("author") else None,
        created=_date(comment.get("datecreate")),
        links=links,
        reply_to=photo,
    )
