"""A takedown is complete only if no copy is left in the home, also after crashes and with lost files."""

import fcntl
import gzip
import json
import shutil
import threading
from pathlib import Path

import pytest

from apicrawler.archive.takedown import forgetting
from apicrawler.crawls import deletion
from tests.archive.test_takedown import MARKER, SECOND, SIMULATORS, forget, holds, post_with, settled
from tests.support.archive import Archive
from tests.support.daemons import eventually
from tests.support.sites import LOOPBACK, Site, html


@pytest.fixture
def archive(world, api):
    """The crawl `first`, with three posts, of which one has MARKER."""
    world.fill(3)[1].text += f" {MARKER}"
    return Archive(api.run("twitter", "search", "helium", id="first"))


@pytest.mark.parametrize(
    "pattern",
    [
        "data/importing/{name}",
        "data/uploads/data/.draft-0123456789abcdef",
        "exports/.export-0123abcd.part",
        "{directory}/.{name}.copy",
        "{directory}/..{name}.draft.0.new",
        "{directory}/.triples.draft",
    ],
)
def test_leftover_of_a_killed_process_is_removed(archive, api, home, pattern):
    leftover = home / pattern.format(directory=archive.folder, name=archive.warcs[0].name)
    leftover.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(archive.warcs[0], leftover)
    assert forget(api, post_with(archive, MARKER))["status"] == "complete"
    assert not leftover.exists()


def test_draft_of_a_running_export_is_kept(archive, api, home):
    with (home / ".export-0123abcd.part").open("wb") as draft:
        fcntl.flock(draft, fcntl.LOCK_EX)
        assert forget(api, post_with(archive, MARKER))["status"] == "complete"
    assert Path(draft.name).exists()


@pytest.mark.parametrize("is_directory", [False, True])
def test_unrecorded_copy_is_reported(archive, api, home, is_directory):
    if is_directory:
        copy = shutil.copytree(archive.folder, archive.folder.with_name("other-0123456789"))
    else:
        copy = shutil.copy(archive.warcs[0], archive.folder / "copy.warc.gz")
    receipt = forget(api, post_with(archive, MARKER))
    assert receipt["status"] == "unfinished"
    [problem] = receipt["problems"]
    assert problem.startswith(f"{copy.relative_to(home)} is not in the database")


@pytest.mark.parametrize("upload_format", ["jsonl", "gzip", "zip"])
def test_upload_with_the_post_is_reported(archive, api, tmp_path, upload_format):
    content = b"\n".join(json.dumps(record.json()).encode() for record in archive.responses)
    if upload_format == "gzip":
        content = gzip.compress(content)
    elif upload_format == "zip":
        content = Path(shutil.make_archive(tmp_path / "crawl", "zip", archive.folder)).read_bytes()
    for name, data in {"source": content, "unrelated": b'{"id": "1", "text": "a"}\n\xff'}.items():
        assert api.call("PUT", f"/uploads/data/{name}", data=data).status_code == 201
    url = post_with(archive, MARKER)
    [problem] = forget(api, url)["problems"]
    assert 'upload "source"' in problem
    api.call("DELETE", "/uploads/data/source")
    assert forget(api, url)["status"] == "complete"


def count_item_quads(archive):
    """Leave out WARC records: a rebuild does not describe one that has lost all its items."""
    return len({quad for quad in archive.quads if not quad.subject.value.startswith("urn:uuid:")})


@pytest.mark.parametrize("platform", SIMULATORS)
def test_derived_copies_are_removed_without_the_warc(platform, world, serve, home):
    posts = world.fill(10)
    posts[0].text += f" {MARKER}"
    for post in (posts[1], posts[6]):
        post.text += f" {SECOND}"
    with SIMULATORS[platform](world) as simulator:
        api = serve(platforms={platform: simulator})
        before = Archive(api.run(platform, "hashtag" if platform == "mastodon" else "search", "helium", id="first"))
    urls = [post_with(before, MARKER), *before.values(post_with(before, SECOND), "sioc:has_creator")]
    lost_warc = before.warcs[0].rename(home.with_name("lost"))

    [problem] = forget(api, *urls)["problems"]
    assert before.warcs[0].name in problem
    filtered = Archive(api.show("first"))
    assert len(filtered.posts) == 7
    assert MARKER.encode() not in filtered.nquads
    assert SECOND.encode() not in filtered.nquads
    assert filtered.crawl["statistics"]["total_triples"] == len(filtered.quads)

    lost_warc.rename(before.warcs[0])
    assert forget(api, *urls)["status"] == "complete"
    rebuilt = Archive(api.show("first")).check()
    assert set(filtered.outlinks) == set(rebuilt.outlinks)
    assert count_item_quads(filtered) == count_item_quads(rebuilt)


def test_page_is_removed_from_triples_without_the_warc(serve):
    api = serve(web=LOOPBACK)
    with Site() as site:
        site.pages = {"/": html("/gone"), "/gone": html("/", head=f"<title>{MARKER}</title>")}
        before = Archive(api.run("web", "site", site.origin, id="site", options={"interval": 0}))
    before.warcs[0].unlink()
    assert forget(api, f"{site.origin}/gone")["targets"] == ["page"]
    after = Archive(api.show("site"))
    assert MARKER.encode() in before.nquads
    assert MARKER.encode() not in after.nquads
    assert after.outlinks == [(f"{site.origin}/gone", f"{site.origin}/")]


def test_not_found_error_names_the_missing_warc(archive, api):
    archive.warcs[0].unlink()
    response = api.call("POST", "/forget", {"urls": ["https://x.com/name/status/1"]})
    assert response.status_code == 404
    assert archive.warcs[0].name in response.text


def wait_until_purged(api, crawl_id):
    eventually(lambda: api.call("GET", f"/crawl/{crawl_id}").status_code == 404)


def test_purge_removes_text_from_the_embedded_store_and_keeps_other_graphs(world, archive, api, serve, home):
    world.add(f"neon {SECOND}")
    api.run("twitter", "search", "neon")
    settled(api)
    assert holds(home, MARKER)
    api.call("DELETE", "/crawl/first?purge=true")
    wait_until_purged(api, "first")
    assert not holds(home, MARKER)
    settled(api)
    query = f'ASK {{ ?s ?p ?o FILTER(CONTAINS(STR(?o), "{SECOND}")) }}'
    assert api.call("GET", "/sparql", params={"query": query}).json()["boolean"]


def test_interrupted_purge_discards_the_embedded_store_after_a_restart(archive, api, serve, home, monkeypatch):
    api.run("twitter", "search", "neon")
    settled(api)
    is_interrupted = threading.Event()

    def interrupt_purge(*_):
        is_interrupted.set()
        raise OSError("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr(deletion, "discard_store", interrupt_purge)
        api.call("DELETE", "/crawl/first?purge=true")
        assert is_interrupted.wait(30)
        api = serve()
        assert api.show("first")["status"] == "being deleted"
        assert holds(home, MARKER)
    wait_until_purged(api, "first")
    assert not holds(home, MARKER)


def test_purge_during_a_takedown_leaves_it_complete(archive, api, home, monkeypatch):
    second = Archive(api.run("twitter", "search", "helium", id="second"))
    context, original_rewrite = api.service.engine.context, forgetting.rewrite

    def purge_and_rewrite(*arguments):
        monkeypatch.setattr(forgetting, "rewrite", original_rewrite)
        api.service.delete("second", purge=True)
        deletion.delete_marked(context, threading.Event())
        return original_rewrite(*arguments)

    monkeypatch.setattr(forgetting, "rewrite", purge_and_rewrite)
    assert forget(api, post_with(archive, MARKER))["problems"] == []
    assert not second.folder.exists()
    assert not holds(home, MARKER)
