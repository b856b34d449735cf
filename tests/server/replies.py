"""Checks the form that every error has, and sends what no client library would."""

import http.client
import json
import socket
from urllib.parse import urlsplit


def _term(status, headers, content):
    word, term = json.loads(content)
    assert (word, headers["API-Version"], headers["Content-Type"]) == ("error", "1", "application/json"), content
    assert term["message"]
    return status, term["code"]


def refusal(reply):
    return _term(reply.status_code, reply.headers, reply.content)


def raw_refusal(api, request):
    address = urlsplit(api.url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        with http.client.HTTPResponse(connection) as reply:
            reply.begin()
            return _term(reply.status, reply.headers, reply.read())
