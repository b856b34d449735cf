"""The route that checks credentials."""

from pydantic import BaseModel, ConfigDict

from apicrawler.crawls.credential_checks import CredentialCheck, check_credentials, get_credentials_fingerprint
from apicrawler.crawls.spec import read_body
from apicrawler.server.http import Asked, Reply, Routes, json_reply

routes = Routes()


class CheckSelection(BaseModel):
    """`apicrawler check` sends `fingerprints`, which selects the platforms for which it has the same credentials."""

    model_config = ConfigDict(extra="forbid")

    fingerprints: dict[str, str] | None = None


@routes.on(
    "POST",
    "/check",
    summary="Try each configured credential",
    body=CheckSelection | None,
    replies={200: list[CredentialCheck]},
)
def check_configured_credentials(request: Asked) -> Reply:
    engine = request.service.engine
    fingerprints = read_body(CheckSelection, request.json() if request.body else {}).fingerprints
    platforms = [
        platform
        for platform in engine.context.platforms.with_credentials()
        if fingerprints is None or fingerprints.get(platform.name) == get_credentials_fingerprint(platform)
    ]
    return json_reply(check_credentials(engine, platforms))
