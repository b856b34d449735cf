"""`apicrawler export`."""

import fcntl
import os
import secrets
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Annotated

from typer import Option

from apicrawler.archive.export.formats import MEDIA_TYPES
from apicrawler.cli.options import HomeOption, complete_id, require_crawls
from apicrawler.errors import Error
from apicrawler.home import Home


def export(
    format: Annotated[str, Option("--format", metavar="FORMAT", help=f"{', '.join(MEDIA_TYPES)}.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write, or - for stdout.")],
    crawl: Annotated[str | None, Option(metavar="ID", help="A crawl.", autocompletion=complete_id)] = None,
    campaign: Annotated[str | None, Option(metavar="ID", help="All the crawls of a campaign.")] = None,
    platform: Annotated[str | None, Option(help="Only this platform's crawls.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Only what was posted then or later.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Only what was posted before then.")] = None,
    pseudonymize: Annotated[bool, Option("--pseudonymize", help="Hash handles, names and ids.")] = False,
    home: HomeOption = None,
) -> None:
    """Write what a crawl or a campaign has collected as a dataset or a deposit. Nothing is fetched."""
    from apicrawler.archive.export.exporting import Export, Wanted
    from apicrawler.config_loading import settings_for_reading
    from apicrawler.outputs.files import FileDamaged
    from apicrawler.platforms.registry import Registry
    from apicrawler.store.opening import open_database

    if (crawl is None) == (campaign is None):
        raise Error("expected either --crawl or --campaign")
    found = Home.find(home)
    require_crawls(found)
    if str(output) != "-" and output.resolve().is_relative_to(found.data.resolve()):
        raise Error(f"{found.data} is for the archive itself; give --output another place")
    settings = settings_for_reading(found)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    with closing(open_database(found, settings)) as database:
        wanted = Wanted(format, crawl, campaign, platform, since, until, pseudonymize)
        job = Export(found, database, Registry(settings), wanted)
        output_exists = str(output) != "-" and output.is_file()

        def get_destination() -> Path:
            """An earlier export may be the last copy of the lost rows, so an incomplete one does not replace it."""
            return output.with_stem(f"{output.stem}.incomplete") if output_exists and job.damaged_files else output

        with _whole_or_absent(output, get_destination) as file:
            notes = job.write(file)
        notes += job.describe_incomplete_crawls()
    summary = f"Wrote {get_destination()}" + ("" if format == "wacz" else f" from {job.count:,} item(s)")
    if get_destination() != output:
        notes.append(f"The existing file {output} was not replaced.")
    print(f"{summary}.", *notes, sep="\n", file=sys.stderr)
    if job.damaged_files:
        raise FileDamaged(job.damaged_files.format_message())


@contextmanager
def _whole_or_absent(path: Path, get_destination: Callable[[], Path]) -> Iterator[IO[bytes]]:
    """For a regular file, `get_destination` is called after writing, and returns the name that the file gets."""
    if str(path) == "-":
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file
    else:
        path = path.resolve()
        if not path.parent.is_dir():
            raise Error(f"there is no folder {path.parent}")
        draft = path.with_name(f".export-{secrets.token_hex(4)}.part")
        try:
            with draft.open("xb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # a takedown removes unlocked drafts from the home
                yield file
                file.flush()
                os.fsync(file.fileno())
                draft.replace(get_destination().resolve())
        finally:
            draft.unlink(missing_ok=True)
