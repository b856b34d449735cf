"""A spider's web requests are split by host into groups. Each group is a partition, which one slice holds at a time."""

from functools import cache
from zlib import crc32

from sqlalchemy import Connection

from apicrawler.model import WEB

#: The partition of the requests to a platform's API.
API = ""
#: By database. Stored requests name their group, so another number needs `frontier.regroup`.
COUNTS = {"sqlite": 1, "postgresql": 24}


def of_database(db: Connection) -> tuple[str, ...]:
    return _names(COUNTS[db.dialect.name])


def of_host(db: Connection, host: str) -> str:
    names = of_database(db)
    return names[crc32(host.encode()) % len(names)]


@cache
def _names(count: int) -> tuple[str, ...]:
    return (WEB,) if count == 1 else tuple(f"{WEB}/{number}" for number in range(count))
