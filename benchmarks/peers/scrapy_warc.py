"""Scrapy with XPath in place of its link extractor, a set of its own for what it has seen, and warcio."""

import io
import sys
from urllib.parse import urljoin

import scrapy
from scrapy.crawler import CrawlerProcess
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

seed, connections = sys.argv[1], int(sys.argv[2])
seen = {seed}
SETTINGS = {
    "CONCURRENT_REQUESTS_PER_DOMAIN": connections,
    "DOWNLOAD_DELAY": 0,
    "COOKIES_ENABLED": False,  # they can download the suffix list
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_LEVEL": "ERROR",
}


def record(kind, url, first_line, headers, body=b""):
    head = StatusAndHeaders(first_line, list(headers.to_unicode_dict().items()), is_http_request=kind == "request")
    return writer.create_warc_record(url, kind, io.BytesIO(body), len(body), http_headers=head)


class Site(scrapy.Spider):
    name = "site"
    start_urls = (seed,)

    def parse(self, response):
        url = response.url
        writer.write_request_response_pair(
            record("request", url, f"GET /{url.split('/', 3)[3]} HTTP/1.1", response.request.headers),
            record("response", url, f"HTTP/1.1 {response.status} OK", response.headers, response.body),
        )
        links = {urljoin(url, link) for link in response.selector.root.xpath("//a/@href")}
        out.writelines(f"{link}\t{url}\n" for link in links)
        new = links - seen
        seen.update(new)
        return [scrapy.Request(link, dont_filter=True) for link in new]


with open("site.warc.gz", "wb") as warc, open("links.tsv", "w") as out:
    writer = WARCWriter(warc)
    process = CrawlerProcess(SETTINGS)
    process.crawl(Site)
    process.start()
