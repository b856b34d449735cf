"""An open file whose committed length is unknown keeps every complete write."""

import gzip
import random
from itertools import accumulate

from hypothesis import given, settings, strategies

from apicrawler.archive.salvage import finish_open_file
from apicrawler.outputs.files import open_path


def build_record(record_type):
    body = random.Random(record_type).randbytes(40_000 if record_type == "response" else 30)
    return gzip.compress(b"WARC/1.1\r\nWARC-Type: %b\r\n\r\n%b" % (record_type.encode(), body))


EXCHANGE = b"".join(map(build_record, ["response", "request", "metadata"]))
WRITES = [build_record("warcinfo"), EXCHANGE, EXCHANGE]
CONTENT = b"".join(WRITES)
BOUNDARIES = list(accumulate(map(len, WRITES), initial=0))


@settings(max_examples=60)
@given(strategies.integers(0, len(CONTENT)) | strategies.integers(len(CONTENT) - 300, len(CONTENT)))
def test_truncated_warc_ends_after_its_last_complete_exchange(tmp_path_factory, length):
    path = tmp_path_factory.mktemp("crawl") / "a.warc.gz"
    open_path(path).write_bytes(CONTENT[:length])
    finish_open_file(path)
    expected_length = max(boundary for boundary in BOUNDARIES if boundary <= length)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [CONTENT[:expected_length]] * bool(expected_length)


def test_records_after_corrupt_data_are_kept(tmp_path):
    path, content = tmp_path / "a.warc.gz", CONTENT[:1000] + bytes(100) + CONTENT[1100:]
    open_path(path).write_bytes(content)
    finish_open_file(path)
    assert path.read_bytes() == content
