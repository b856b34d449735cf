"""A stand-in for Heritrix 3's REST API and for the ARCOMEM queue. It reads a script's data and runs no Groovy."""

import base64
import hashlib
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs
from urllib.request import parse_http_list, parse_keqv_list

USER, PASSWORD, JOB = "operator", "the-password-of-heritrix", "election"
REALM, NONCE = "Authentication Required", "bm9uY2U="


def _md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text = self.server.update(body) if self.path == "/queue/update/" else self._engine(body)
        self.send_response(status)
        if status == 401:
            self.send_header("WWW-Authenticate", f'Digest realm="{REALM}", nonce="{NONCE}", qop="auth"')
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def _engine(self, body):
        if not self._logged_in():
            return 401, ""
        if self.headers["Accept"] != "application/xml":
            return 200, "<!DOCTYPE html><p>Heritrix"
        if self.path == f"/engine/job/{JOB}":
            state = self.server.state
            return 200, f"<job><crawlControllerState>{state}</crawlControllerState></job>" if state else "<job/>"
        if self.path == f"/engine/job/{JOB}/script":
            return 200, f"<script>{self.server.run(parse_qs(body.decode())['script'][0])}</script>"
        return 404, ""

    def _logged_in(self):
        scheme, _, rest = self.headers.get("Authorization", "").partition(" ")
        if scheme != "Digest":
            return False
        given = parse_keqv_list(parse_http_list(rest))
        login, request = _md5(USER, REALM, PASSWORD), _md5(self.command, self.path)
        return given["response"] == _md5(login, NONCE, given["nc"], given["cnonce"], "auth", request)

    def log_message(self, *_):
        pass


class HeritrixStandIn(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.state, self.script_error, self.queue_status = "RUNNING", None, 200
        self.lines, self.queued = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that distrusts the certificate hangs up."""

    def run(self, script):
        if self.script_error:
            return f"<failure>true</failure><stackTrace>{self.script_error}</stackTrace>"
        pieces = re.findall("'(.*?)'", re.search(r"content = \[(.*)\]", script)[1])
        self.lines += base64.b64decode("".join(pieces)).decode("ascii").splitlines()
        name = re.search("name = '(.*)'", script)[1]
        return f"<rawOutput>placed {name}</rawOutput>"

    def update(self, body):
        entries = json.loads(body)
        if any("unwanted" in entry["url"] for entry in entries):
            return 400, "unwanted URL"
        if self.queue_status == 200:
            self.queued += entries
        return self.queue_status, ""
