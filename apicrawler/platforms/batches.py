"""Requests that ask for many things at once."""

from collections.abc import Iterator, Mapping
from itertools import islice

from apicrawler.model import Request


def in_batches(values: Mapping[str, str], size: int) -> Iterator[dict[str, str]]:
    """Splits targets, each with what to send for it, into values for `Request.batch`."""
    pairs = iter(values.items())
    while batch := dict(islice(pairs, size)):
        yield batch


def split_batch(request: Request, room: int) -> tuple[Request, Request | None]:
    if len(request.batch) <= room:
        return request, None
    pairs = list(request.batch.items())
    return request.but(batch=dict(pairs[:room])), request.but(batch=dict(pairs[room:]))


def smaller_page(request: Request, parameter: str, room: int, least: int = 1) -> Request:
    size = request.params.get(parameter)
    if isinstance(size, str) and int(size) > room:
        return request.with_params(**{parameter: str(max(room, least))})
    return request
