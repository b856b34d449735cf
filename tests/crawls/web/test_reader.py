import threading

from apicrawler.crawls.web.reader import Reader
from apicrawler.model import Page, Request, Response
from apicrawler.platforms.web.replies import read_replies


def reply(name, size=0):
    body = f'<a href="/from-{name}">'.encode() + b" " * size
    return Request(f"http://example.org/{name}", depth=0), Response(200, body, {"content-type": "text/html"})


def test_one_unreadable_page_costs_the_others_nothing():
    def read(replies):
        if any(request.path.endswith("/bad") for request, _ in replies):
            raise ValueError("unreadable")
        return read_replies(replies)

    reader, pages = Reader(read, threading.Event()), []
    for name in ("a", "bad", "b"):
        reader.add(*reply(name), pages.append)
    reader.close()
    assert pages[0].items[0].links == ["http://example.org/from-a"]
    assert isinstance(pages[1], ValueError)
    assert pages[2].items[0].links == ["http://example.org/from-b"]


def test_a_page_counts_until_it_is_handed_on():
    news, may_read, pages = threading.Event(), threading.Event(), []
    reader = Reader(lambda replies: may_read.wait(5) and [Page()], news)
    reader.add(*reply("a"), pages.append)
    reader.hand_on()
    reader.hand_on()
    assert (len(reader), pages, news.is_set()) == (1, [], False)
    may_read.set()
    assert news.wait(5)
    reader.hand_on()
    assert (len(reader), pages) == (0, [Page()])
    reader.close()


def test_large_pages_do_not_pile_up_and_keep_their_order():
    reader, pages = Reader(read_replies, threading.Event()), []
    for number in range(12):
        reader.add(*reply(number, 900_000), pages.append)
        assert len(reader) < 6
    reader.close()
    assert [page.items[0].url for page in pages] == [f"http://example.org/{number}" for number in range(12)]
