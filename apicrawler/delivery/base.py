"""What a consumer is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from apicrawler.outputs.terms import graph_iri
from apicrawler.store.database import Record

#: The embedded store is always kept informed, so that it is whole again if the operator returns to it.
EMBEDDED = "embedded"


def graph_of(crawl: Record) -> str:
    """Also of a deleted crawl, which has its id only in its specification."""
    return graph_iri(str(crawl.spec["id"]), crawl.suffix)


class Unavailable(Exception):
    """The consumer is down or refuses us. Nothing counts as delivered, and it is tried again later."""


@dataclass(frozen=True)
class Parcel:
    """Whole lines from one file of one crawl."""

    campaign: str
    platform: str
    graph: str
    content: bytes


@dataclass(frozen=True)
class Rejection:
    """One triple or URL that the consumer will never take."""

    graph: str
    item: str
    reason: str


@dataclass
class Receipt:
    #: How many triples or URLs arrived.
    delivered: int
    rejections: list[Rejection] = field(default_factory=list)
    #: Runs in the transaction that records the delivery.
    commit: Callable[[Connection], None] | None = None


class Consumer(ABC):
    """One thread at a time delivers to it. A delivery may be repeated after a crash."""

    #: Names its backlog and its log.
    name: str
    #: The output whose files it takes.
    output: str
    #: Where it is, for people. No credential.
    address: str
    #: About how much content it is given at once.
    batch_bytes: int
    #: Whether a foreground command delivers to it. Otherwise that is left to the daemon, or to whoever needs it.
    in_foreground = True

    @abstractmethod
    def send(self, parcels: Sequence[Parcel]) -> Receipt:
        """Returns once all of it is safe with the consumer, or rejected. Otherwise raises Unavailable."""

    def replace(self, graph: str, ntriples: bytes) -> None:
        """Makes a graph hold just these triples; with none, drops it. May raise Unavailable."""
        return

    def forget(self, db: Connection, campaign: str) -> None:
        """A crawl of this campaign is to be sent again, whatever was sent before."""
        return

    def is_new(self) -> bool:
        """Whether it has lost what it was given, or never had anything. Asked often, so it must be cheap."""
        return False

    def refill_queued(self) -> None:
        """Everything is in its backlog again, so from now on it is not new."""
        return

    def close(self) -> None:
        """May be called while another thread is in `send`, which it should cut short."""
        return


@dataclass(frozen=True)
class SparqlQuery:
    text: str
    #: The value of an Accept header.
    accept: str = "*/*"
    default_graphs: Sequence[str] = ()
    named_graphs: Sequence[str] = ()


@dataclass(frozen=True)
class SparqlResult:
    content_type: str
    body: bytes


class TripleStore(Consumer):
    output = "triples"

    @abstractmethod
    def query(self, query: SparqlQuery) -> SparqlResult:
        """Safe to call from any thread. Raises Error with the HTTP status that fits."""
