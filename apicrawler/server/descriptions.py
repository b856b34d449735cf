"""What a route says about itself, from which /openapi.json is made.

A *shape* is any type that pydantic can describe: a model, a TypedDict, `list[Crawl]`, `Literal["a", "b"]`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

LARGEST_NUMBER = 10**9


@dataclass(frozen=True)
class Parameter:
    name: str
    about: str = ""
    shape: Any = str
    default: Any = None
    required: bool = False
    #: Left out of the document, since no client has a use for it.
    hidden: bool = False


def whole_number(name: str, about: str, default: int | None = None, most: int = LARGEST_NUMBER) -> Parameter:
    return Parameter(name, about, Annotated[int, Field(ge=0, le=most)], default)


def paging(usual: int | None, longest: int = LARGEST_NUMBER, farthest: int = LARGEST_NUMBER) -> tuple[Parameter, ...]:
    return (
        whole_number("limit", "How many to list at most.", usual, longest),
        whole_number("offset", "How many to pass over.", 0, farthest),
    )


@dataclass(frozen=True)
class Content:
    """A body or a reply in these media types, where a bare shape means JSON. Without a shape it is any bytes."""

    #: Separated by spaces.
    media_types: str
    shape: Any = None


@dataclass(frozen=True)
class Description:
    summary: str = ""
    #: Those of the query, and those segments of the path that are more than any text.
    parameters: tuple[Parameter, ...] = ()
    #: A shape, a Content, or a tuple of them. A shape that allows None makes the body optional.
    #: A shape that is slow to build can be named instead, as "module:name".
    body: Any = None
    #: By status, in the same forms as the body.
    replies: Mapping[int, Any] = field(default_factory=dict)
    #: The statuses of its own errors. Those that any route can give, and 404 for a path with a blank, are added.
    errors: tuple[int, ...] = ()
