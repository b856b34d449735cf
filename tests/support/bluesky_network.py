"""Bluesky's reference PLC directory, PDS and AppView, and helpers that seed them through their API.

Install them with `.ci/install-bluesky`. They listen on all interfaces with well-known secrets, so they start only in a
network namespace whose only interface is `lo`:

    unshare --net sh -c 'ip link set lo up && exec .venv/bin/pytest tests/real_servers'
"""

import base64
import hmac
import itertools
import json
import os
import secrets
import shutil
import socket
import struct
import subprocess
import tempfile
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import requests

from apicrawler.dates import iso_milliseconds
from tests.support.reference import need
from tests.support.servers import Postgres, _free_port

POST_COLLECTION = "app.bsky.feed.post"
_SERVERS_DIRECTORY = Path(os.environ.get("TEST_SERVERS_DIR") or Path.home() / ".cache/apicrawler/servers")
# The defaults of @atproto/dev-env.
_JWT_SECRET, _ADMIN_CREDENTIALS = b"jwt-secret", b"admin:admin-pass"
_WRITES_PER_CALL = 100


def require_isolated_network():
    """Skip the test, or fail it in CI, unless `lo` is the only interface of this network namespace."""
    interfaces = sorted(name for _, name in socket.if_nameindex())
    need(
        interfaces == ["lo"],
        "Bluesky's reference servers listen on all interfaces with well-known secrets, so they need a network "
        f"namespace with only lo (found {', '.join(interfaces)}). "
        "Run: unshare --net sh -c 'ip link set lo up && exec .venv/bin/pytest --everything tests/real_servers'",
    )


def build_png(rgb=(200, 30, 30), size=16):
    """Return a square PNG of `size` pixels in the colour `rgb`."""

    def build_chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = build_chunk(b"IHDR", struct.pack(">IIBBBBB", size, size, 8, 2, 0, 0, 0))
    pixels = build_chunk(b"IDAT", zlib.compress((b"\0" + bytes(rgb) * size) * size))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + build_chunk(b"IEND", b"")


def expire_token(access_token):
    """Return `access_token` signed again with an `exp` claim in the past."""
    header, payload, _ = access_token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(payload + "==")) | {"exp": int(time.time()) - 60}
    message = f"{header}.{_encode_base64url(json.dumps(claims).encode())}"
    return f"{message}.{_encode_base64url(hmac.digest(_JWT_SECRET, message.encode(), 'sha256'))}"


def _encode_base64url(content):
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


class BlueskyNetwork:
    """A context manager that runs the servers, with their own PostgreSQL, on an empty data set.

    The AppView indexes asynchronously: call `wait_until_indexed` between seeding and crawling.
    """

    def __enter__(self):
        require_isolated_network()
        install_directory = _SERVERS_DIRECTORY / "bluesky"
        need((install_directory / "installed").exists(), "Bluesky's servers are not installed; run .ci/install-bluesky")
        need(shutil.which("node"), "node is not installed")
        self._account_numbers = itertools.count(1)
        with ExitStack() as stack:
            self._start_servers(stack, install_directory)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _start_servers(self, stack, install_directory):
        database_url = stack.enter_context(Postgres()).new_database()
        data_directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="apicrawler-bluesky-"))
        self._log_path = Path(data_directory) / "log"
        appview_port, bypass_key = _free_port(), secrets.token_hex()
        read_descriptor, write_descriptor = os.pipe()
        self._results = stack.enter_context(os.fdopen(read_descriptor))
        # dev-env requires REDIS_HOST to be set, but none of these servers connects to it.
        environment = {"DB_POSTGRES_URL": database_url, "REDIS_HOST": "127.0.0.1:1", "TMPDIR": data_directory}
        with self._log_path.open("wb") as log, os.fdopen(write_descriptor, "w"):
            self._process = subprocess.Popen(
                ["node", Path(__file__).with_suffix(".mjs"), str(write_descriptor), str(appview_port), bypass_key],
                cwd=install_directory,
                env={"PATH": os.environ["PATH"], **environment},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[write_descriptor],
                text=True,
            )
        stack.enter_context(self._process)
        stack.callback(self._process.kill)
        self.pds_url = f"http://127.0.0.1:{self._read_result()['pdsPort']}"
        self.appview_url = f"http://127.0.0.1:{appview_port}"
        self._session = stack.enter_context(requests.Session())
        self._session.trust_env = False
        # Seeding must not consume the rate limits that the crawls are tested against.
        self._session.headers["x-ratelimit-bypass"] = bypass_key

    def _read_result(self):
        line = self._results.readline()
        assert line, f"Bluesky's servers exited:\n{self._log_path.read_text()[-4000:]}"
        return json.loads(line)

    def _run_command(self, name, argument=None):
        print(json.dumps({"name": name, "argument": argument}), file=self._process.stdin, flush=True)
        self._read_result()

    def wait_until_indexed(self):
        self._run_command("waitUntilIndexed")

    def take_down_account(self, account):
        """Suspend `account` on the AppView."""
        self._run_command("takeDownAccount", account.did)

    def take_down_post(self, post):
        """Hide `post` on the AppView. Unlike a deletion, this does not lower any count."""
        self._run_command("takeDownPost", post["uri"])

    def suspend_login(self, account):
        """Suspend `account` on the PDS, which then refuses its logins and token refreshes."""
        subject = {"$type": "com.atproto.admin.defs#repoRef", "did": account.did}
        headers = {"Authorization": f"Basic {base64.b64encode(_ADMIN_CREDENTIALS).decode()}"}
        body = {"subject": subject, "takedown": {"applied": True}}
        self.call_procedure("com.atproto.admin.updateSubjectStatus", body, headers)

    def call_procedure(self, method, body=None, headers=None, content=None):
        """POST the JSON `body`, or the bytes `content`, to the XRPC `method` of the PDS and return the result."""
        url = f"{self.pds_url}/xrpc/{method}"
        response = self._session.post(url, json=body, data=content, headers=headers, timeout=120)
        assert response.ok, f"{method} returned {response.status_code}: {response.text}"
        return response.json() if response.content else None

    def create_account(self):
        return BlueskyAccount(self, f"account{next(self._account_numbers)}.test")

    def get_anonymous_settings(self):
        """Return a `[platforms.bluesky]` section that reads the AppView without a login."""
        return {"base_url": self.appview_url}

    def create_login_settings(self, account):
        """Return a `[platforms.bluesky]` section that reads through the PDS with a new app password of `account`."""
        body = {"name": f"archive-{secrets.token_hex(4)}"}
        app_password = account.call_procedure("com.atproto.server.createAppPassword", body)["password"]
        return {"base_url": self.pds_url, "identifier": account.handle, "app_password": app_password}


class BlueskyAccount:
    """A new account on the PDS. Methods return a record as a dict with `uri` and `cid`; a post also has `root`."""

    def __init__(self, network, handle):
        self._network, self.handle = network, handle
        body = {"handle": handle, "email": f"{handle}@example.test", "password": secrets.token_hex(8)}
        session = network.call_procedure("com.atproto.server.createAccount", body)
        self.did, self._headers = session["did"], {"Authorization": f"Bearer {session['accessJwt']}"}

    def call_procedure(self, method, body):
        return self._network.call_procedure(method, body, self._headers)

    def create_record(self, collection, record_key=None, created_at=None, **fields):
        """`created_at` is the claimed time in Unix seconds; the default is now."""
        body = {"repo": self.did, "collection": collection, "record": _build_record(collection, created_at, fields)}
        result = self.call_procedure(
            "com.atproto.repo.createRecord", body | ({"rkey": record_key} if record_key else {})
        )
        return get_strong_reference(result)

    def delete_record(self, record):
        collection, record_key = record["uri"].split("/")[-2:]
        body = {"repo": self.did, "collection": collection, "rkey": record_key}
        self.call_procedure("com.atproto.repo.deleteRecord", body)

    def create_profile(self, **fields):
        return self.create_record("app.bsky.actor.profile", "self", **fields)

    def upload_image(self, png):
        headers = self._headers | {"Content-Type": "image/png"}
        return self._network.call_procedure("com.atproto.repo.uploadBlob", headers=headers, content=png)["blob"]

    def create_post(self, text, *, parent=None, quoted=None, alt_texts=(), links=(), created_at=None):
        """Attach one image for each of `alt_texts`, and append each of `links` to `text` with a facet."""
        fields, facets = {}, []
        for link in links:
            start = len(text.encode()) + 1
            text += f" {link}"
            index = {"byteStart": start, "byteEnd": len(text.encode())}
            facets.append({"index": index, "features": [{"$type": "app.bsky.richtext.facet#link", "uri": link}]})
        if facets:
            fields["facets"] = facets
        if parent:
            fields["reply"] = {"root": parent["root"], "parent": get_strong_reference(parent)}
        if embed := self._build_embed(quoted, alt_texts):
            fields["embed"] = embed
        post = self.create_record(POST_COLLECTION, created_at=created_at, text=text, **fields)
        return post | {"root": parent["root"] if parent else post}

    def _build_embed(self, quoted, alt_texts):
        images = [
            {"alt": alt_text, "image": self.upload_image(build_png((60 * index, 90, 160)))}
            for index, alt_text in enumerate(alt_texts)
        ]
        media = images and {"$type": "app.bsky.embed.images", "images": images}
        quote = quoted and {"$type": "app.bsky.embed.record", "record": get_strong_reference(quoted)}
        if media and quote:
            return {"$type": "app.bsky.embed.recordWithMedia", "record": quote, "media": media}
        return media or quote

    def create_posts(self, text, count, *, start=None, interval=0):
        """Create `count` numbered posts, dated from `start` (default now) in steps of `interval` seconds."""
        posts, start = [], start or time.time()
        for numbers in itertools.batched(range(count), _WRITES_PER_CALL, strict=False):
            writes = [
                {
                    "$type": "com.atproto.repo.applyWrites#create",
                    "collection": POST_COLLECTION,
                    "value": _build_record(POST_COLLECTION, start + number * interval, {"text": f"{text} {number}"}),
                }
                for number in numbers
            ]
            results = self.call_procedure("com.atproto.repo.applyWrites", {"repo": self.did, "writes": writes})
            posts += map(get_strong_reference, results["results"])
        return [post | {"root": post} for post in posts]

    def create_repost(self, post):
        return self.create_record("app.bsky.feed.repost", subject=get_strong_reference(post))

    def create_like(self, post):
        return self.create_record("app.bsky.feed.like", subject=get_strong_reference(post))

    def follow_account(self, account):
        return self.create_record("app.bsky.graph.follow", subject=account.did)

    def block_account(self, account):
        return self.create_record("app.bsky.graph.block", subject=account.did)


def get_strong_reference(record):
    return {"uri": record["uri"], "cid": record["cid"]}


def _build_record(collection, created_at, fields):
    return {"$type": collection, "createdAt": iso_milliseconds(created_at or time.time()), **fields}
