"""Queries on what all the processes of a cluster must agree on."""

from typing import Any

from sqlalchemy import Connection, select

from apicrawler.store.dialects import upsert
from apicrawler.store.schema import cluster


def get(db: Connection, name: str) -> Any:
    return db.scalar(select(cluster.c.value).where(cluster.c.name == name))


def put(db: Connection, name: str, value: Any) -> None:
    db.execute(upsert(cluster), {"name": name, "value": value})


def audience(db: Connection, topic: str, otherwise: list[str]) -> list[str]:
    """Who gets an output or an event. In a cluster that is for the daemon to say, since it does the sending."""
    names: list[str] = (get(db, "audiences") or {}).get(topic, otherwise)
    return names
