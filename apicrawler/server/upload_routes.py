"""The routes for seed lists, data files and code."""

from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import Field

from apicrawler.dates import listed
from apicrawler.errors import Error, Invalid
from apicrawler.logs import log
from apicrawler.server.bodies import Body
from apicrawler.server.descriptions import Content, Parameter
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import Date
from apicrawler.uploads import KINDS, Upload, Uploads, check_kind

routes = Routes()

_KIND = (Parameter("kind", shape=Annotated[str, Field(json_schema_extra={"enum": [*KINDS]})]),)


class UploadEntry(TypedDict):
    """Only code has the optional keys."""

    name: str
    size: int
    sha1: str
    created: Date
    status: NotRequired[str]
    errors: NotRequired[list[str]]
    memory_mb: NotRequired[int]
    unconfined: NotRequired[bool]


def is_upload(method: str, path: str) -> bool:
    """Whether the route reads the body itself, which is after the caller has been let in."""
    return method == "PUT" and path.startswith("/uploads/")


def _uploads(asked: Asked) -> Uploads:
    return Uploads(asked.service.engine.context.home)


def _entry(upload: Upload) -> dict[str, Any]:
    created = listed(upload.created.timestamp())
    return upload.notes | {"name": upload.name, "size": upload.size, "sha1": upload.sha1, "created": created}


@routes.on(
    "GET", "/uploads/{kind}", summary="List the uploads of a kind", parameters=_KIND, replies={200: list[UploadEntry]}
)
def entries(asked: Asked, kind: str) -> Reply:
    return json_reply([_entry(upload) for upload in _uploads(asked).list(kind)])


@routes.on("GET", "/uploads/{kind}/{name}", summary="Show an upload", parameters=_KIND, replies={200: UploadEntry})
def entry(asked: Asked, kind: str, name: str) -> Reply:
    return json_reply(_entry(_uploads(asked).get(kind, name)))


@routes.on(
    "PUT",
    "/uploads/{kind}/{name}",
    (Parameter("memory_mb", "For code alone: the memory that it may use.", int),),
    summary="Store a seed list, a data file or code",
    parameters=_KIND,
    body=Content("application/octet-stream"),
    replies={201: UploadEntry},
    errors=(507,),
)
def put(asked: Asked, kind: str, name: str) -> Reply:
    check_kind(kind)
    settings, setting, notes = asked.service.engine.context.settings, f"max_{kind}_mb", {}
    if kind == "code":
        from apicrawler.analysis.apps import code_notes

        notes = code_notes(settings, asked.query)
    elif asked.query:
        raise Invalid({"memory_mb": "is for code alone"})
    if asked.environ.get("CONTENT_TYPE", "").lower().startswith("multipart/"):
        raise Error("the body is the file itself, not a form; send it as `curl -T FILE` does")
    body = Body(asked.environ, int(getattr(settings.uploads, setting) * 1e6), f", which is uploads.{setting}")
    try:
        upload = _uploads(asked).put(kind, name, body, **notes)
    except OSError as error:
        raise Error(f"the upload could not be stored: {error.strerror}", code="not_stored", status=507) from None
    log("server").info("upload %s/%s stored: %d bytes, SHA-1 %s", kind, name, upload.size, upload.sha1)
    return json_reply(_entry(upload), 201)


@routes.on("DELETE", "/uploads/{kind}/{name}", summary="Remove an upload", parameters=_KIND, replies={200: UploadEntry})
def delete(asked: Asked, kind: str, name: str) -> Reply:
    upload = _uploads(asked).get(kind, name)
    _uploads(asked).delete(kind, name)
    return json_reply(_entry(upload))
