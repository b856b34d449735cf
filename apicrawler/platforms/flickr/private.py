"""Takes out of a reply what only a user's token sees: non-public photos and places, and the user's own state."""

import re
from typing import Any

from apicrawler.platforms.odd_json import list_at, value_at
from apicrawler.platforms.reading import rewrite

_HAS_PRIVATE = re.compile(rb'"(?:ispublic|geo_is_public)"\s*:\s*"?0').search
_VIEWER_FIELDS = ("isfavorite", "editability", "permissions")
_PLACE = ("latitude", "longitude", "accuracy", "context", "place_id", "woeid", "location")


def without_private_photos(body: bytes, *, as_user: bool) -> bytes | None:
    """None if there are none. With a user's token, a photo stays only if the reply shows that it is public."""
    if b'"photo"' in body and (as_user or _HAS_PRIVATE(body)):
        return rewrite(body, lambda reply: _remove(reply, as_user))
    return None


def remove_viewer_state(body: bytes) -> bytes | None:
    """Return `body` without the photo's fields that describe the token's owner, or None if it has none."""

    def remove_fields(response: Any) -> bool:
        photo = value_at(response, "photo")
        return isinstance(photo, dict) and bool([photo.pop(name) for name in _VIEWER_FIELDS if name in photo])

    return rewrite(body, remove_fields) if any(f'"{name}"'.encode() in body for name in _VIEWER_FIELDS) else None


def _remove(reply: dict[str, Any], as_user: bool) -> bool:
    def is_public(photo: Any) -> bool:
        audience = photo.get("visibility", photo) if isinstance(photo, dict) else None
        return isinstance(audience, dict) and _yes(audience.get("ispublic", not as_user))

    if "photo" in reply:
        if is_public(reply["photo"]):
            return _remove_place(reply["photo"])
        del reply["photo"]
        return True
    photos = list_at(reply, "photos", "photo")
    count = len(photos)
    photos[:] = filter(is_public, photos)
    return sum(map(_remove_place, photos)) > 0 or len(photos) < count


def _remove_place(photo: dict[str, Any]) -> bool:
    if _yes(photo.get("geo_is_public", value_at(photo, "geoperms", "ispublic") if "geoperms" in photo else 1)):
        return False
    return bool([photo.pop(key) for key in _PLACE if key in photo])


def _yes(flag: object) -> bool:
    return flag in (1, "1")
