"""Crawlee at its quickest: XPath, a set of its own for what it has seen, storage in memory, and no WARC."""

import asyncio
import sys
from urllib.parse import urljoin

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main(seed, connections, out):
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(connections, connections, desired_concurrency=connections),
        use_session_pool=False,
        configure_logging=False,
    )
    seen = {seed}

    @crawler.router.default_handler
    async def read(context):
        url = context.request.url
        links = {urljoin(url, link) for link in context.selector.root.xpath("//a/@href")}
        out.writelines(f"{link}\t{url}\n" for link in links)
        if new := links - seen:
            seen.update(new)
            await context.add_requests(list(new), strategy="same-origin")  # same-domain downloads the suffix list

    await crawler.run([seed])


with open("links.tsv", "w") as file:
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), file))
