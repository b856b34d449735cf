import random
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.delivery.parcels import read_members
from apicrawler.outputs.base import gzip_member
from apicrawler.outputs.files import FileDamaged, open_path

# Random bytes do not shrink, so the members of the larger sizes end around the edge of a block.
sizes = st.integers(1, 300) | st.integers(65_490, 65_540) | st.just(140_000)
contents = st.lists(sizes.map(lambda size: random.Random(size).randbytes(size)), min_size=1, max_size=5)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("parcels") / "file.gz"


@given(contents, st.integers(1, 200_000), st.binary(max_size=30), st.booleans())
def test_reading_on_gives_each_committed_member_once(path, parts, enough, uncommitted, is_open):
    members = list(map(gzip_member, parts))
    ends = dict(zip(accumulate(map(len, members)), accumulate(map(len, parts)), strict=True))
    open_path(path).unlink(missing_ok=True)
    (open_path(path) if is_open else path).write_bytes(b"".join(members) + uncommitted)
    read, offset = b"", 0
    while offset < max(ends):
        content, offset = read_members(path, offset, max(ends), enough)
        read += content
        assert len(read) == ends[offset]
        assert len(content) >= enough or offset == max(ends)
    assert read == b"".join(parts)


@given(contents, st.data())
def test_what_precedes_damage_is_read_and_then_the_damage_is_named(path, parts, data):
    whole, last = b"".join(map(gzip_member, parts[:-1])), gzip_member(parts[-1])
    cut = last[: data.draw(st.integers(0, len(last) - 1))]
    open_path(path).unlink(missing_ok=True)
    path.write_bytes(whole + data.draw(st.sampled_from([cut, last[:-8] + bytes(8), bytes(len(last))])))
    end = len(whole) + len(last)
    if whole:
        assert read_members(path, 0, end, 10**9) == (b"".join(parts[:-1]), len(whole))
    with pytest.raises(FileDamaged, match=f"at byte {len(whole)}"):
        read_members(path, len(whole), end, 10**9)
