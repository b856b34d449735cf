"""APICrawler archives social platforms as WARC files, outlinks and RDF triples."""

from typing import TYPE_CHECKING

from apicrawler.version import __version__

__all__ = ["Client", "ClientError", "__version__"]

if TYPE_CHECKING:
    from apicrawler.client import Client, ClientError
else:

    def __getattr__(name: str) -> object:
        """Every process of ours imports this package, and few of them need requests."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from apicrawler import client

        return getattr(client, name)
