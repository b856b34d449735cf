"""What a crawl came upon, and the rows that it makes of that."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from apicrawler.analysis.base import ERROR, NO_PROCESS, Analysed, Document
from apicrawler.logs import log
from apicrawler.model import Post
from apicrawler.outputs.rows import APP_RESULTS, COUNTS, CRAWLED, Rows, analysed_row, crawled_row, provisional

if TYPE_CHECKING:
    from apicrawler.analysis.running import Analysis

#: In characters, for each spider.
MOST_PRINTED = 100_000
_POST_TYPE = "text/plain; charset=utf-8"
_UNPROCESSED = Analysed(NO_PROCESS)


@dataclass
class Subject:
    """A URL or a post. Each gets a row among the crawled URLs."""

    url: str
    #: The HTTP status, or why there is none.
    status: str
    size: int = 0
    content_type: str = ""
    #: None where there is no document. It may read from the disk.
    load: Callable[[], Document] | None = None
    #: Whether a resume would try it again.
    is_provisional: bool = False
    analysed: Analysed | None = None

    def is_for(self, analysis: Analysis) -> bool:
        return self.load is not None and analysis.wants(self.url, self.content_type)

    @property
    def chosen_links(self) -> list[str] | None:
        """What an app wants followed, made absolute. None for the document's own links."""
        if self.analysed is None or self.analysed.links is None:
            return None
        from apicrawler.platforms.web.resolving import resolve

        return list(dict.fromkeys(filter(None, (resolve(self.url, link) for link in self.analysed.links))))


def post_subject(post: Post) -> Subject:
    title = "" if post.text.startswith(post.title) else post.title
    text = "\n\n".join(filter(None, (title, post.text, *post.alt_texts, *post.poll_options)))
    url, content = post.url or post.iri, text.encode(errors="replace")
    document = Document(content, url, {"content-type": _POST_TYPE}, "HTTP/1.1 200 OK", 0)
    return Subject(url, "200", len(content), _POST_TYPE, lambda: document)


def examine(analysis: Analysis, subjects: Sequence[Subject]) -> None:
    """Fills in what the analysis says of each. A failure costs only its own document."""
    try:
        results = analysis.analyse([subject.load() for subject in subjects if subject.load])
    except Exception as error:
        if len(subjects) > 1:
            for subject in subjects:
                examine(analysis, [subject])
            return
        log("crawls").exception("could not analyse %s", subjects[0].url)
        results = [Analysed(ERROR, printed=f"{subjects[0].url} could not be analysed: {error!r:.300}\n")]
    for subject, result in zip(subjects, results, strict=True):
        subject.analysed = result


def kinds_of_rows(method: str | None, include_crawled_urls: bool) -> list[Rows]:
    analysed = [APP_RESULTS if method == "code" else COUNTS] if method else []
    return [CRAWLED, *analysed] if include_crawled_urls else analysed


@dataclass
class Findings:
    rows: defaultdict[Rows, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    #: How many documents had each process status.
    documents: Counter[str] = field(default_factory=Counter)
    incidents: Counter[str] = field(default_factory=Counter)
    cpu_ms: float = 0
    printed: str = ""

    def add(self, subject: Subject, kinds: Sequence[Rows]) -> None:
        analysed = subject.analysed or _UNPROCESSED
        for kind in kinds:
            if kind is CRAWLED:
                row = crawled_row(
                    subject.url, subject.status, analysed.status, subject.size, analysed.links_ms, analysed.process_ms
                )
                self.rows[kind].append(provisional(row) if subject.is_provisional else row)
            elif analysed.result is not None:
                self.rows[kind].append(analysed_row(kind, subject.url, analysed.result))
        if subject.analysed:
            self.documents[analysed.status] += 1
            self.incidents.update(analysed.incidents)
            self.cpu_ms += analysed.links_ms + analysed.process_ms
            self.printed += analysed.printed[: MOST_PRINTED - len(self.printed)]
