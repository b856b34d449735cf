"""Status ids: their order, and the timestamps in Mastodon's snowflakes and GoToSocial's ULIDs."""

import re

_ULID_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
ULID_PATTERN = rf"0[{_ULID_ALPHABET}]{{25}}"


def get_sort_key(status_id: str) -> tuple[int, str]:
    return len(status_id), status_id


def is_ulid(status_id: str) -> bool:
    return re.fullmatch(ULID_PATTERN, status_id) is not None


def decode_snowflake(status_id: str) -> float | None:
    """Return the Unix time that `status_id` holds if it is a snowflake, or None if it cannot be one."""
    is_numeric = status_id.isascii() and status_id.isdecimal() and len(status_id) < 20
    return (int(status_id) >> 16) / 1000 if is_numeric else None


def encode_snowflake(timestamp: float) -> str:
    """Return the lowest snowflake of `timestamp`."""
    return str(max(int(timestamp * 1000), 0) << 16)


def encode_ulid(timestamp: float) -> str:
    """Return the lowest ULID of `timestamp`."""
    milliseconds = max(int(timestamp * 1000), 0)
    return "".join(_ULID_ALPHABET[milliseconds >> shift & 31] for shift in range(45, -1, -5)) + "0" * 16
