"""Reads an output file from an offset, in whole gzip members."""

import io
from pathlib import Path

from isal import igzip_lib

from apicrawler.outputs.files import FileDamaged, open_to_read

_BLOCK = 1 << 16


def read_members(path: Path, start: int, end: int, enough: int) -> tuple[bytes, int]:
    """The content of members from `start`, until it is `enough` or `end` is reached, and where the next begins."""
    content, offset = io.BytesIO(), start  # joining pieces would hold a large parcel twice
    with open_to_read(path) as file:
        while offset < end and content.tell() < enough:
            file.seek(offset)
            member, sound = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), content.tell()
            try:
                while not member.eof:
                    if not (block := file.read(min(_BLOCK, end - file.tell()))):
                        raise EOFError("it ends early")
                    content.write(member.decompress(block))
            except (EOFError, igzip_lib.IsalError) as error:  # type: ignore[misc]
                if offset > start:
                    content.truncate(sound)
                    break  # what came before the damage is delivered first
                raise FileDamaged(f"{path} is damaged at byte {offset}: {error}") from None
            offset = file.tell() - len(member.unused_data)
    return content.getvalue(), offset
