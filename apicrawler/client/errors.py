"""What the client raises."""

from apicrawler.errors import Error


class ClientError(Error):
    """The parent of them all. `code` is stable, and `status` is the HTTP status or the nearest one."""


class BadRequest(ClientError):
    """The request cannot succeed as it is."""

    @property
    def fields(self) -> dict[str, str]:
        """The problem of each bad field, if the daemon named any."""
        return dict(self.details.get("fields", {}))


class AccessDenied(ClientError):
    """The token is missing or wrong, or may not do this."""


class NotFound(ClientError):
    """There is no such crawl, campaign or file."""


class Conflict(ClientError):
    """The id is taken, or what was asked for is not ready."""


class RateLimited(ClientError):
    """The token's rate did not allow the request within the client's timeout."""


class ServerError(ClientError):
    """The daemon or a proxy failed, or the reply is not a daemon's."""

    status, code = 502, "bad_reply"


class Unreachable(ClientError):
    """No whole reply came. The daemon may still have done what was asked."""

    status, code = 503, "unreachable"


class NoDaemon(Unreachable):
    """None is running on the home."""

    code = "no_daemon"


class WaitTimeout(ClientError):
    """The crawl goes on."""

    status, code = 504, "wait_timeout"


class BadDownload(ClientError):
    """A file arrived damaged, and was not kept."""

    status, code = 502, "bad_download"


def error_for(status: int) -> type[ClientError]:
    kinds = {401: AccessDenied, 403: AccessDenied, 404: NotFound, 410: NotFound, 409: Conflict, 429: RateLimited}
    return kinds.get(status, BadRequest if 400 <= status < 500 else ServerError)
