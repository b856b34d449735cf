"""Checks OAuth 1 signatures with another implementation."""

from types import SimpleNamespace

from oauthlib.oauth1.rfc5849 import signature


def oauthlib_accepts(url, header, consumer_secret, token_secret):
    found = {"uri_query": url.partition("?")[2], "headers": {"Authorization": header}}
    sent = dict(signature.collect_parameters(**found, exclude_oauth_signature=False))["oauth_signature"]
    request = SimpleNamespace(uri=url, http_method="GET", params=signature.collect_parameters(**found), signature=sent)
    return signature.verify_hmac_sha1(request, consumer_secret, token_secret)
