"""OAuth 2.0 user tokens. A refresh token is valid for one refresh, so all threads and processes share the latest."""

import base64
import hashlib
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from apicrawler.config import TwitterSettings
from apicrawler.errors import BadCredential, Retry
from apicrawler.fetch.calls import Call
from apicrawler.fetch.logins import Login
from apicrawler.home import sync_folder, write_atomically
from apicrawler.model import Response
from apicrawler.platforms.reading import error_body
from apicrawler.platforms.twitter.errors import get_rate_limit_wait

_EXPIRY_MARGIN_SECONDS = 60
# X reports a used or revoked refresh token as invalid_request.
_INVALID_TOKEN_ERRORS = ("invalid_grant", "invalid_request")
_OAUTH_ERRORS = (*_INVALID_TOKEN_ERRORS, "invalid_client", "unauthorized_client", "invalid_scope")


class _TokenResponse(Struct):
    access_token: str
    refresh_token: str = ""
    expires_in: float = 7200


class _Tokens(Struct, frozen=True):
    refresh_token: str
    access_token: str = ""
    expires_at: float = 0


class OAuth2Session:
    """Obtains access tokens from `refresh_token`, or by exchanging the OAuth 1.0a token in `settings`."""

    def __init__(self, settings: TwitterSettings) -> None:
        self._settings = settings
        self._initial_refresh_token = settings.refresh_token.get_secret_value()
        self._oauth1_token = settings.access_token.get_secret_value()
        self._oauth1_secret = settings.access_token_secret.get_secret_value()
        # Only a new token in the configuration starts a new file. Any other change must keep the rotated token.
        identity = f"{settings.client_id} {self._initial_refresh_token or self._oauth1_token}"
        self._name = f"twitter-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        self._tokens = _Tokens("")
        self._unsaved_tokens: _Tokens | None = None
        self._rejected_header = ""
        #: Whether X has accepted no request since it last rejected an access token.
        self._is_recovering = False

    @property
    def is_configured(self) -> bool:
        return bool(self._settings.client_id and (self._initial_refresh_token or self._can_exchange))

    @property
    def _can_exchange(self) -> bool:
        return bool(self._oauth1_token and self._oauth1_secret)

    def get_authorization_header(self) -> str:
        return _format_header(self._tokens)

    def record_response(self, call: Call, response: Response) -> bool:
        """Return whether `call` should be repeated with a new access token. Two rejections in a row are final."""
        header = call.secret_headers["Authorization"]
        if response.status != 401:
            self._is_recovering = False
            return False
        if header != self.get_authorization_header() or header == self._rejected_header:
            return True  # a concurrent call has already reported this token
        should_retry = not self._is_recovering
        self._rejected_header, self._is_recovering = header, True
        return should_retry

    def ensure_access_token(self, login: Login) -> None:
        if self._is_usable(self._tokens):
            return
        path = login.folder / f"{self._name}.json"
        # The lock's own save function discards a late write, but here that would hold the only valid refresh token.
        with login.alone(self._name):
            tokens = self._unsaved_tokens or self._load_tokens(path)
            _protect_tokens(tokens, login)
            self._save_tokens(tokens, path)  # on a full disk this fails before the refresh token is used up
            if not self._is_usable(tokens):
                tokens = self._unsaved_tokens = self._request_tokens(tokens.refresh_token, login)
                _protect_tokens(tokens, login)
                self._save_tokens(tokens, path)
            self._tokens = tokens

    def _is_usable(self, tokens: _Tokens) -> bool:
        return time.time() < tokens.expires_at and _format_header(tokens) != self._rejected_header

    def _load_tokens(self, path: Path) -> _Tokens:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=_Tokens)
        return _Tokens(self._initial_refresh_token)

    def _save_tokens(self, tokens: _Tokens, path: Path) -> None:
        write_atomically(path, msgspec.json.encode(tokens), mode=0o600)
        sync_folder(path.parent)
        self._unsaved_tokens = None

    def _request_tokens(self, refresh_token: str, login: Login) -> _Tokens:
        if refresh_token:
            response = self._send_grant({"grant_type": "refresh_token", "refresh_token": refresh_token}, login)
            if not (self._can_exchange and error_body(response).get("error") in _INVALID_TOKEN_ERRORS):
                return _parse_tokens(response, refresh_token)
        exchange = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token_type": "urn:x:params:oauth:token-type:oauth1_token",
            "subject_token": self._oauth1_token,
            "oauth_token_secret": self._oauth1_secret,
            "scope": "tweet.read users.read offline.access",
        }
        return _parse_tokens(self._send_grant(exchange, login), "")

    def _send_grant(self, form: dict[str, str], login: Login) -> Response:
        settings = self._settings
        call = Call(f"{settings.base_url}/oauth2/token", headers={"Content-Type": "application/x-www-form-urlencoded"})
        if client_secret := settings.client_secret.get_secret_value():
            encoded = base64.b64encode(f"{settings.client_id}:{client_secret}".encode()).decode()
            call.secret_headers = {"Authorization": f"Basic {encoded}"}
        else:
            form = form | {"client_id": settings.client_id}
        call.body = urlencode(form).encode()
        login.raise_if_cancelled()  # a cancelled call could use up the refresh token and never read its successor
        return login.send(call)


def _format_header(tokens: _Tokens) -> str:
    return f"Bearer {tokens.access_token}"


def _protect_tokens(tokens: _Tokens, login: Login) -> None:
    for token in filter(None, (tokens.access_token, tokens.refresh_token)):
        login.protect(token)


def _parse_tokens(response: Response, previous_refresh_token: str) -> _Tokens:
    """Return the tokens in `response`, or raise its error. No message quotes the body, which can hold tokens."""
    if response.status == 429:
        raise get_rate_limit_wait(response)
    if response.status == 200:
        with suppress(msgspec.DecodeError):
            grant = msgspec.json.decode(response.body, type=_TokenResponse)
            lifetime = max(grant.expires_in - _EXPIRY_MARGIN_SECONDS, grant.expires_in / 2)
            return _Tokens(grant.refresh_token or previous_refresh_token, grant.access_token, time.time() + lifetime)
    if response.status not in (400, 401, 403):
        raise Retry(f"expected OAuth 2.0 tokens from X, got status {response.status} without any")
    error = error_body(response).get("error")
    hint = "Check client_id and client_secret"
    if error in _INVALID_TOKEN_ERRORS:
        hint = "The token was revoked, has expired, or was used by another program. Set a new refresh_token"
    code = f" {error}" if error in _OAUTH_ERRORS else ""
    raise BadCredential(
        f"X refused the OAuth 2.0 token request ({response.status}{code}). {hint} under [platforms.twitter]."
    )
