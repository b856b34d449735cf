"""The Ad Library."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from apicrawler.dates import DAY, iso, parse_date
from apicrawler.model import CoverageLimit, Gap, Page, Request, Response
from apicrawler.platforms.base import PostOptions, Query, Strategy, search_target
from apicrawler.platforms.facebook import listings
from apicrawler.platforms.facebook.fields import describe_omitted_fields
from apicrawler.platforms.facebook.replies import Ad, to_ad
from apicrawler.platforms.marks import no_later_than_reply, up_to_end
from apicrawler.platforms.reading import each

_LIBRARY_BEGINS = parse_date("2018-05-07")
_INDEX_LAG = 2 * DAY


class AdOptions(PostOptions):
    countries: list[Annotated[str, StringConstraints(pattern="^([A-Za-z]{2}|[Aa][Ll][Ll])$", to_upper=True)]] = Field(
        [], description='Required: the countries that the ads reached, such as ["FR", "DE"], or ["ALL"].'
    )
    political_only: bool = Field(False, description="Only ads on politics and social issues.")
    exact_phrase: bool = Field(False, description="Match the terms as one phrase.")


class Ads(Strategy):
    summary = "Ads in the Ad Library that match all the terms."
    options = AdOptions
    is_search = True

    def check(self, parameter: str) -> None:
        """Any text will do."""

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [
            CoverageLimit(
                "partial_index", "The Ad Library holds only political ads and the past year's ads in the EU."
            ),
            CoverageLimit("late_indexing", "A repeat can miss ads that enter the Ad Library more than two days late."),
        ]

    def start(self, query: Query) -> Page:
        target, options, until = search_target(query.parameters), query.options, query.until
        since = max(query.since or 0, query.memory.get("ads", 0) - _INDEX_LAG)
        if (query.since or 0) > query.now or (until is not None and until <= max(since, _LIBRARY_BEGINS)):
            return Page()
        state = {"began": query.now, "until": until}
        request = Request("/ads_archive", step="ads", target=target, state=state).with_params(
            search_terms=target,
            search_type="KEYWORD_EXACT_PHRASE" if options.get("exact_phrase") else "KEYWORD_UNORDERED",
            ad_reached_countries=json.dumps(options["countries"]),
            ad_type="POLITICAL_AND_ISSUE_ADS" if options.get("political_only") else "ALL",
            ad_active_status="ALL",
            ad_delivery_date_min=iso(since)[:10] if since > _LIBRARY_BEGINS else None,
            ad_delivery_date_max=iso(until)[:10] if until is not None and until < query.now - DAY else None,
            limit=listings.PAGE_SIZE,
        )
        return Page(follow=[request])

    def parse(self, request: Request, response: Response) -> Page:
        if again := listings.another_way(request, response):
            return again
        page, entries = listings.read_edge(request, response)
        page.items += each(entries, Ad, to_ad, page.gaps, request.target)
        if not (entries and page.next):  # here, unlike elsewhere, an empty page is the end
            began = no_later_than_reply(request.state["began"], response)
            page.next, page.marks = None, {"ads": up_to_end(began, request)}
            if message := describe_omitted_fields(request):
                page.gaps.append(Gap("unavailable", message, request.target))
        return page
