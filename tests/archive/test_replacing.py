import gzip

import pytest

from apicrawler.archive import replacing
from apicrawler.archive.replacing import draft_path, replace_file, rewriting
from apicrawler.archive.selection import files_of, select_crawls
from apicrawler.archive.verification import verify_folder, verify_home
from apicrawler.crawls import swaps
from apicrawler.errors import Conflict
from apicrawler.outputs import files as disk
from apicrawler.store import files, outbox, spiders


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


@pytest.mark.parametrize(
    ("dies_in", "is_new"),
    [((outbox, "restart_file"), False), ((replacing, "finish_swaps"), True), ((files, "end_swap"), True), (None, True)],
)
def test_a_replacement_cut_off_anywhere_leaves_the_old_or_the_new(api, world, monkeypatch, dies_in, is_new):
    world.fill(5)
    api.run("twitter", "search", "helium", id="c")
    context = api.service.engine.context
    database, home = context.database, context.home
    with database.write() as db:
        crawl = select_crawls(db, "c")[0]
        file = files_of(db, home, crawl, "triples")[0]
        outbox.queue_file(db, file.row.id, ["slow"])
        outbox.advance(db, {outbox.waiting(db, "slow", 1)[0].id: 10})
    old = file.path.read_bytes()
    new = gzip.compress(gzip.decompress(old).partition(b"\n")[2])

    def count(db):
        spiders.add_counts(db, crawl.id, file.row.spider_id, {"triples": -1})

    with rewriting(database, home), monkeypatch.context() as patch:
        with pytest.raises(Conflict), rewriting(database, home):
            pass
        (draft := draft_path(home, file.row)).write_bytes(new)
        if dies_in:
            patch.setattr(*dies_in, die)
            with pytest.raises(Killed):
                replace_file(database, home, file.row, draft, count)
        else:
            replace_file(database, home, file.row, draft, count)
    swaps.finish_swaps(database, home)
    assert file.path.read_bytes() == (new if is_new else old)
    assert verify_home(database, home, context.redactor).problems == verify_folder(file.path.parent).problems == []
    with database.read() as db:
        assert [delivery.offset for delivery in outbox.waiting(db, "slow", 9)] == [0 if is_new else 10]
    with rewriting(database, home):
        assert not draft.exists()


def test_a_rewriting_that_begins_leaves_a_lost_workers_file_to_be_salvaged(api, monkeypatch):
    context, cut = api.service.engine.context, disk._cut
    path = context.home.crawls / "a.warc.gz"
    disk.append(path, 0, [b"committed, and more"])

    def cut_after_a_rewriting(*arguments):
        with rewriting(context.database, context.home):
            cut(*arguments)

    monkeypatch.setattr(disk, "_cut", cut_after_a_rewriting)
    disk.finish_a_copy(path, 9)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"committed"]
