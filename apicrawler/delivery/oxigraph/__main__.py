"""A child process. Its first request makes it the writer or a reader; the rest call that one's methods."""

import sys
from multiprocessing.connection import Connection

from apicrawler.delivery.oxigraph import confinement
from apicrawler.delivery.oxigraph.child import DAMAGED, put, take
from apicrawler.errors import Error


def _open(role: str, folder: str) -> object:
    try:
        confinement.forbid_sockets()
    except OSError as error:
        problem = f"the embedded triple store cannot be cut off from the network ({error}); set [triple_store]"
        raise Error(problem, code="store_unavailable", status=503) from None
    from apicrawler.delivery.oxigraph import reader, writer  # only now, so that no thread escapes the filter

    return writer.Writer(folder) if role == "writer" else reader.Reader(folder)


def _as_error(error: Exception, *, in_query: bool) -> Error:
    if isinstance(error, Error):
        return error
    # A full disk or a missing permission is an OSError, and no reason to start again. A query's messages can
    # quote the query, so there only the start of one counts.
    broken = isinstance(error, RuntimeError | FileNotFoundError) or "No such file" in str(error)
    if str(error).startswith("Corruption") or (broken and not in_query):
        return Error(f"the embedded triple store is damaged and will be rebuilt: {error}", code=DAMAGED, status=503)
    if in_query and isinstance(error, RuntimeError | PermissionError):
        return Error(f"the query cannot be answered: {error}", code="bad_query")
    return Error(f"the embedded triple store failed: {error!r}", code="store_unavailable", status=503)


def main() -> None:
    confinement.end_with_parent()
    confinement.yield_to_others()
    channel, worker = Connection(int(sys.argv[1])), None
    while True:
        arguments, body = take(channel)
        action = arguments.pop("action")
        try:
            if action == "open":
                worker = _open(**arguments)
                put(channel, {})
            else:
                put(channel, *getattr(worker, action)(body, **arguments))
        except Exception as cause:
            error = _as_error(cause, in_query=action == "query")
            put(channel, {"error": {"message": str(error), "code": error.code, "status": error.status}})
        del body


main()
