"""A website on loopback."""

import ssl
import subprocess

from apicrawler.demo.simulator import Answer, Simulator

LOOPBACK = {"allow_networks": ["127.0.0.0/8"]}


def html(*links, head=""):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return Answer(
        f"<html><head>{head}</head><body>{anchors}</body></html>".encode(), headers={"Content-Type": "text/html"}
    )


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


def self_signed(folder):
    """A server's TLS context for 127.0.0.1, and the file of its certificate."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate


class Site(Simulator):
    """`pages` maps a path, with its query, to an answer or to a function of the call. `otherwise` answers the rest."""

    def __init__(self, tls=None):
        super().__init__()
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
            self.origin = self.origin.replace("http:", "https:")
        self.pages = {}
        self.otherwise = lambda call: Answer(status=404)
        self.intercept = self._answer

    def _answer(self, call):
        page = self.pages.get(call.target, Answer(status=404) if call.path == "/robots.txt" else self.otherwise)
        return page(call) if callable(page) else page

    @property
    def fetched(self):
        return [call.target for call in self.calls if call.path != "/robots.txt"]
