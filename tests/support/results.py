"""Reads result files over the REST API."""

import csv
import io
import zipfile

from tests.support.daemons import eventually


def posted(api, crawl_id, spider=1):
    return api.wait(crawl_id, lambda crawl: crawl["spiders"][spider - 1]["results_posted"])


def contents(api, base, kind, spider=1):
    """Of each chunk. `base` is a crawl's path, or a later analysis's."""
    found = []
    for entry in api.get(f"{base}/results"):
        if (entry["type"], entry["spider"]) == (kind, spider):
            archive = zipfile.ZipFile(io.BytesIO(api.call("GET", entry["url"]).content))
            (name,) = archive.namelist()
            found.append(archive.read(name))
    return found


def rows(api, base, kind, spider=1):
    return sorted(csv.reader(io.StringIO(b"".join(contents(api, base, kind, spider)).decode())))


def analysed_again(api, crawl_id, analysis):
    """Gives the new analysis's path once it has finished."""
    reply = api.call("POST", f"/crawl/{crawl_id}/analyses", analysis)
    assert reply.status_code == 202, reply.text
    base = f"/crawl/{crawl_id}/analyses/{reply.json()['id']}"
    eventually(lambda: api.get(base)["status"] != "running")
    assert api.get(base)["error"] is None
    return base
