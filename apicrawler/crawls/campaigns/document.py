"""Turns a campaign's file into the crawls that it stands for."""

import hashlib
import re
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from apicrawler.crawls.spec import MAX_CRAWLS_AT_ONCE, Name, read_body
from apicrawler.errors import Invalid
from apicrawler.model import WEB

_DATES_OF_POSTS = ("since", "until")
_LONGEST_SLUG = 40


class CampaignFile(BaseModel):
    """All but `id` and `crawls` are defaults for the crawls, and are checked with them."""

    model_config = ConfigDict(extra="forbid")

    id: Name
    keywords: list[str] = []
    since: Any = None
    until: Any = None
    start_date: Any = None
    end_date: Any = None
    period: Any = None
    timezone: Any = None
    max_items: Any = None
    follow_links: Any = None
    analysis: Any = None
    environment: Any = None
    crawls: dict[str, dict[str, Any]] = Field(min_length=1)


class Declared(NamedTuple):
    #: The name of its table in the file.
    entry: str
    #: As for POST /crawls.
    fields: dict[str, Any]
    #: Where in the file a field stands, if not in its table under its own name.
    origins: dict[str, str]

    def place_of(self, field: str) -> str:
        for name, origin in self.origins.items():
            if field == name or field.startswith(f"{name}."):
                return origin if name == "parameters" else origin + field.removeprefix(name)
        return f"crawls.{self.entry}.{field}"


def read_campaign(given: Any) -> CampaignFile:
    if isinstance(given, dict) and isinstance(given.get("crawls"), list):
        raise Invalid({"crawls": "expected a named table for each, such as [crawls.toots], in place of [[crawls]]"})
    return read_body(CampaignFile, given)


def declared_crawls(campaign: CampaignFile, undated: set[tuple[str, str]]) -> list[Declared]:
    """`undated` are the platforms and strategies that take no `since` and `until`."""
    declared: list[Declared] = []
    for entry, table in campaign.crawls.items():
        declared += _crawls_of(campaign, entry, dict(table), undated)
        if len(declared) > MAX_CRAWLS_AT_ONCE:
            raise Invalid({"crawls": f"expected at most {MAX_CRAWLS_AT_ONCE:,} crawls, with one for each keyword"})
    return declared


def _crawls_of(
    campaign: CampaignFile, entry: str, own: dict[str, Any], undated: set[tuple[str, str]]
) -> list[Declared]:
    place, name = f"crawls.{entry}", f"{campaign.id}-{entry}"
    if refused := [key for key in ("id", "campaign_id", "package") if key in own]:
        raise Invalid({f"{place}.{key}": "has no place in a campaign's file" for key in refused})
    shared = campaign.model_dump(exclude={"id", "keywords", "crawls"}, exclude_none=True)
    platform, strategy = (str(own.get(key)).strip().lower() for key in ("platform", "strategy"))
    if platform == WEB:
        shared.pop("follow_links", None)
    dates = {key: shared.pop(key) for key in _DATES_OF_POSTS if key in shared}
    origins = {key: key for key in shared if key not in own}
    if isinstance(options := own.get("options", {}), dict):
        dates = {} if (platform, strategy) in undated else dates
        own_dates = {key: own.pop(key) for key in _DATES_OF_POSTS if key in own and key not in options}
        origins |= {f"options.{key}": key for key in dates if key not in options}
        origins |= {f"options.{key}": f"{place}.{key}" for key in own_dates}
        own["options"] = dates | own_dates | options
    has_keywords, keywords = "keywords" in own, own.pop("keywords", campaign.keywords)
    fields = shared | own | {"campaign_id": campaign.id}
    if "parameters" in own or "seed_list" in own:
        if has_keywords:
            raise Invalid({f"{place}.keywords": "takes the place of parameters; give one of the two"})
        return [Declared(entry, fields | {"id": name}, origins)]
    if not (keywords and isinstance(keywords, list) and all(isinstance(word, str) for word in keywords)):
        raise Invalid({place: "needs parameters, or a list of keywords here or at the top of the file"})
    origins["parameters"] = f"{place}.keywords"
    return [
        Declared(entry, fields | {"id": f"{name}-{_slug(keyword)}", "parameters": [keyword]}, origins)
        for keyword in dict.fromkeys(" ".join(word.split()) for word in keywords)
    ]


def _slug(keyword: str) -> str:
    """It depends on the keyword alone, so that other keywords may come and go."""
    slug = re.sub(r"\W+", "-", keyword).strip("-")[:_LONGEST_SLUG]
    if slug == keyword:
        return slug
    return f"{slug}-{hashlib.sha256(keyword.encode(errors='surrogatepass')).hexdigest()[:6]}"
