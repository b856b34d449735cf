"""A crawl and its spiders in PROV, so that a consumer can walk from a post to its WARC record."""

from collections.abc import Iterable

from apicrawler.dates import utc
from apicrawler.model import Exchange
from apicrawler.outputs.base import Chunk, Source, gzip_member
from apicrawler.outputs.terms import AC, INTEGER, date_time, encoded, graph_iri, iri, literal, term
from apicrawler.version import __version__

Statements = dict[str, list[str]]

_A, _ACTIVITY, _ASSOCIATED = term("rdf:type"), term("prov:Activity"), term("prov:wasAssociatedWith")
_STARTED, _ENDED, _GENERATED_AT = term("prov:startedAtTime"), term("prov:endedAtTime"), term("prov:generatedAtTime")
_RECORD, _GENERATED_BY, _SPIDER, _URL = (
    term("ac:WarcRecord"),
    term("prov:wasGeneratedBy"),
    term("ac:spider"),
    term("ac:targetUri"),
)
_SOFTWARE = f"<{AC}software:{__version__}>"


def _names(source: Source) -> tuple[str, str]:
    """The crawl goes by its graph's name."""
    crawl = graph_iri(source.crawl_id, source.suffix)
    return f"<{crawl}>", f"<{crawl}:spider:{source.spider}>"


def about_record(source: Source, exchange: Exchange) -> Statements:
    crawl, spider = _names(source)
    return {
        f"<{exchange.record_id}>": [
            f"{_A} {_RECORD}",
            f"{_GENERATED_BY} {crawl}",
            f"{_SPIDER} {spider}",
            f"{_GENERATED_AT} {date_time(utc(exchange.time))}",
            f"{_URL} {iri(exchange.url)}",
        ]
    }


def about_spider(source: Source) -> Statements:
    """Not an ac:Crawl: that is a specification, which /add_from_triple_store would start again."""
    crawl, spider = _names(source)
    texts = {
        "dcterms:identifier": source.crawl_id,
        "ac:campaign": source.campaign_id,
        "ac:crawledPlatform": source.platform,
        "ac:usedStrategy": source.strategy,
    }
    return {
        crawl: [
            f"{_A} {_ACTIVITY}",
            f"{_ASSOCIATED} {_SOFTWARE}",
            f"{_STARTED} {date_time(utc(source.crawl_started))}",
            *(f"{term(name)} {literal(text)}" for name, text in texts.items()),
        ],
        spider: [
            f"{_A} {_ACTIVITY}",
            f"{term('dcterms:isPartOf')} {crawl}",
            f'{term("ac:number")} "{source.spider}"^^{INTEGER}',
            f"{_STARTED} {date_time(utc(source.spider_started))}",
        ],
        _SOFTWARE: [
            f"{_A} {term('prov:SoftwareAgent')}",
            f"{term('rdfs:label')} {literal(f'APICrawler {__version__}')}",
        ],
    }


def spider_ended(source: Source, now: float, warcs: Iterable[str], *, is_last: bool) -> Chunk:
    crawl, spider = _names(source)
    ended = f"{_ENDED} {date_time(utc(now))}"
    statements = {
        spider: [ended, *(f"{term('ac:warcFile')} {literal(name)}" for name in warcs)],
        crawl: [ended] * is_last,
    }
    return _chunk(statements, crawl)


def crawl_ended(source: Source, now: float) -> Chunk:
    crawl, _ = _names(source)
    return _chunk({crawl: [f"{_ENDED} {date_time(utc(now))}"]}, crawl)


def _chunk(statements: Statements, graph: str) -> Chunk:
    lines = [f"{subject} {one} {graph} .\n" for subject, said in statements.items() for one in said]
    return Chunk(gzip_member(encoded("".join(lines))), len(lines))
