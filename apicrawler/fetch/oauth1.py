"""OAuth 1.0a signatures (RFC 5849)."""

import secrets
import time

from apicrawler.model import Params


def authorization(url: str, params: Params, consumer: tuple[str, str], token: tuple[str, str]) -> str:
    """The Authorization header for a GET. `consumer` and `token` are each a key and its secret."""
    import oauth2  # slow to import, and most crawls never need it

    # The library signs rightly only with the parameters apart from the URL, and with is_form_encoded.
    request = oauth2.Request(
        "GET",
        url,
        {
            **params,
            "oauth_version": "1.0",
            "oauth_nonce": secrets.token_hex(16),
            "oauth_timestamp": str(int(time.time())),
        },
        is_form_encoded=True,
    )
    request.sign_request(oauth2.SignatureMethod_HMAC_SHA1(), oauth2.Consumer(*consumer), oauth2.Token(*token))
    return str(request.to_header()["Authorization"])
