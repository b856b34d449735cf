"""Where a website crawl starts. What is followed from there is for the frontier to say."""

from typing import ClassVar

from apicrawler.model import Gap, Page, Request, Response
from apicrawler.platforms.base import Options, Query, Strategy
from apicrawler.platforms.web.options import WebOptions
from apicrawler.platforms.web.replies import read_reply
from apicrawler.platforms.web.scope import seed_url


class Site(Strategy):
    summary = "Websites, from seed URLs or sitemaps, as far as the scope and depth allow."
    options: ClassVar[type[Options]] = WebOptions
    observes = True

    def check(self, parameter: str) -> object:
        return seed_url(parameter)

    def start(self, query: Query) -> Page:
        options, page = WebOptions.model_validate(query.options), Page()
        seeds = {seed_url(target): target for target in query.parameters}
        for url, target in seeds.items():
            if len(page.follow) == options.max_urls:
                page.gaps.append(
                    Gap("max_urls", f"There are {len(seeds):,} seeds, and max_urls allows {options.max_urls:,}.")
                )
                break
            page.follow.append(Request(url, target=target, depth=0))
        return page

    def parse(self, request: Request, response: Response) -> Page:
        return read_reply(request, response)


class Pages(Site):
    summary = "Just the given URLs, with what they need to be replayed."
