"""A requests adapter that accepts the same private certificate authorities as libcurl."""

import ssl
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context


class PrivateCaAdapter(HTTPAdapter):
    """Verifies without `VERIFY_X509_STRICT` if `verify` is a path. The chain and the host name are still checked.

    That flag rejects a CA whose basicConstraints extension is not critical, as easy-rsa's and Zscaler's are not.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        #: By path. The context is part of the connection pool's key, so it must be reused.
        self._ssl_contexts: dict[str, ssl.SSLContext] = {}

    def build_connection_pool_key_attributes(self, request: PreparedRequest, verify: Any, cert: Any = None) -> Any:
        host_options, pool_options = super().build_connection_pool_key_attributes(request, verify, cert)
        if isinstance(verify, str) and host_options["scheme"] == "https":
            if verify not in self._ssl_contexts:
                context = create_urllib3_context()  # urllib3 loads the certificates into it when it connects
                context.verify_flags &= ~ssl.VERIFY_X509_STRICT
                self._ssl_contexts.setdefault(verify, context)
            pool_options["ssl_context"] = self._ssl_contexts[verify]
        return host_options, pool_options
