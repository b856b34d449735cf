"""Fills in a crawl's parameters from uploads."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from apicrawler.crawls.seeds.reading import Choice, read_seeds
from apicrawler.errors import Invalid, NotFound
from apicrawler.model import WEB
from apicrawler.uploads import Uploads

if TYPE_CHECKING:
    from apicrawler.crawls.spec import CrawlSpec

#: How many of a list's targets a crawl shows.
SHOWN = 100
_BARE_WORD = re.compile(r"(?!localhost\b)[^.:/]*(?:/|\Z)").match


def take_seed_list(spec: CrawlSpec, uploads: Uploads, check: Callable[[str], object], *, is_search: bool) -> None:
    """Afterwards `spec.seed_list` describes what was read. Raises Invalid."""

    def check_seed(seed: str) -> object:
        if _BARE_WORD(seed):  # a heading or a note would pass for a host on the local network
            raise ValueError("expected a URL, or a host name with a dot such as example.org")
        return check(seed)

    choice = Choice(spec.seed_column, spec.seed_first_line, spec.seed_sheet)
    try:
        upload = uploads.get("seedlists", spec.seed_list)
        seeds = read_seeds(
            uploads.path(upload),
            upload.name,
            choice,
            check_seed if spec.platform == WEB else check,
            is_search=is_search,
        )
    except NotFound as error:
        raise Invalid({"seed_list": str(error)}) from None
    except FileNotFoundError:
        raise Invalid({"seed_list": "the list has just been replaced or deleted; try again"}) from None
    spec.parameters = seeds.targets
    spec.seed_list = {
        "name": upload.name,
        "shown": seeds.targets[:SHOWN],
        "about": {
            "sha1": upload.sha1,
            "total": len(seeds.targets),
            "duplicates": seeds.duplicates,
            "skipped_lines": seeds.skipped,
        },
    }


def take_data_files(spec: CrawlSpec, uploads: Uploads) -> None:
    """For a strategy that reads files: over REST, the parameters name uploads. Raises Invalid."""
    try:
        spec.parameters = [str(uploads.path(uploads.get("data", name))) for name in spec.parameters]
    except NotFound as error:
        advice = f"PUT the file to /uploads/data/NAME, or run `apicrawler crawl {spec.platform} {spec.strategy} FILE`"
        raise Invalid({"parameters": f"the REST API takes no path on the server, and {error}. {advice}"}) from None


def make_room_for_seeds(spec: CrawlSpec) -> None:
    """The default of max_urls is a brake on following links. It must not cut a list."""
    from apicrawler.platforms.web.options import WebOptions

    default = WebOptions.model_fields["max_urls"].default
    if "max_urls" not in spec.options and len(spec.parameters) > default // 2:
        spec.options["max_urls"] = len(spec.parameters) + default
