"""The rules of WARC 1.1 that no checker tests."""

import re
import zlib

import msgspec

from apicrawler.model import Request, Response
from apicrawler.platforms.twitter import Twitter
from tests.support.archive import Archive


def test_records_follow_the_standard_and_suffice_to_parse_again(api, world):
    world.fill(150)
    archive = Archive(api.run("twitter", "search", "helium", id="ü 1"))
    assert [record.kind for record in archive.records] == ["warcinfo", *["response", "request", "metadata"] * 2]
    assert len({record.fields["WARC-Record-ID"] for record in archive.records}) == 7
    info, response, request, metadata = archive.records[:4]
    assert info.fields["WARC-Filename"] == archive.warcs[0].name and "WARC-Target-URI" not in info.fields
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z", response.fields["WARC-Date"])
    assert response.fields["WARC-IP-Address"] == "127.0.0.1"
    for record in (request, metadata):
        assert record.fields["WARC-Concurrent-To"] == response.fields["WARC-Record-ID"]
        assert all(record.fields[name] == response.fields[name] for name in ("WARC-Date", "WARC-Target-URI"))
    assert (request.http["Authorization"], request.fields["APICrawler-Redacted"]) == ("REDACTED", "credentials")

    fields = dict(line.split(": ", 1) for line in metadata.body.decode().splitlines())
    assert (fields["crawl"], fields["target"]) == ("ü 1", "helium")
    asked = msgspec.json.decode(fields["request"], type=Request)
    assert len(Twitter.strategies[fields["strategy"]].parse(asked, Response(200, response.body)).items) == 100


def test_each_record_is_a_gzip_member(api, world):
    world.fill(5)
    rest, members = Archive(api.run("twitter", "search", "helium")).warcs[0].read_bytes(), []
    while rest:
        reader = zlib.decompressobj(31)
        members.append(reader.decompress(rest))
        rest = reader.unused_data
    assert len(members) == 4
    assert all(member.startswith(b"WARC/1.1\r\n") and member.endswith(b"\r\n\r\n") for member in members)
