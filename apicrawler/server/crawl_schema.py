"""The JSON Schema of a new crawl: the fields of the models that check it, and each strategy's options."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, create_model

from apicrawler.analysis.spec import AnalysisSpec
from apicrawler.crawls import spec
from apicrawler.crawls.campaigns.document import CampaignFile
from apicrawler.platforms.base import Options, Platform
from apicrawler.platforms.web.options import WebOptions
from apicrawler.server.shapes import Environment, Id

_DATE = "ISO 8601 or 2027-03-01_08:00:00. Without an offset it is in the crawl's time zone."
_EXAMPLE = {"platform": "mastodon", "strategy": "hashtag", "parameters": ["cats"], "max_items": 200}

#: What each field means, and its shape where a function checks it, in which pydantic sees none.
_FIELDS: dict[str, tuple[Any, str]] = {
    "id": (Id | None, "Made up if it is absent."),
    "campaign_id": (Id, "The campaign that it belongs to."),
    "platform": (str, "One of those that GET /platforms lists."),
    "strategy": (str, "One of the platform's strategies."),
    "parameters": (list[str | int] | str | int | None, "The terms of one search, or else the targets."),
    "seed_list": (str | None, "An uploaded seed list, in place of `parameters`."),
    "seed_column": (str | int | None, "The seed list's column that holds the targets."),
    "seed_sheet": (str | int | None, "The sheet of a workbook that holds them."),
    "start_date": (str | None, f"When the first spider starts. {_DATE}"),
    "end_date": (str | None, f"No spider starts from then on. {_DATE}"),
    "since": (str | None, f"Collect only posts from this date on. {_DATE}"),
    "until": (str | None, f"Collect only posts from before this date. {_DATE}"),
    "period": (str | float | None, "Between spiders: a number of hours, or such as 15m, 6h, 1d, 2w, 1mo."),
    "timezone": (str, "Such as Europe/Paris."),
    "max_items": (NonNegativeInt | None, "Bounds the whole crawl; 0 means no bound."),
    "follow_links": (bool | WebOptions | None, "Also archive the pages that posts link to."),
    "analysis": (AnalysisSpec | None, "What to look for in each page or post."),
    "environment": (Environment, "A sandbox crawl is a small trial that is delivered nowhere."),
}


def _described(name: str, checker: type[BaseModel], about: str, without: str = "", **changed: Any) -> Any:
    fields: dict[str, Any] = {}
    for key, field in checker.model_fields.items():
        if key in _FIELDS:
            shape, meaning = _FIELDS[key]
            shape = shape | None if field.default is None else shape
            fields[key] = shape, Field(... if field.is_required() else field.default, description=meaning)
        else:
            fields[key] = field.annotation, field
    kept = {key: field for key, field in (fields | changed).items() if key not in without.split()}
    return create_model(name, __config__=ConfigDict(extra="forbid"), __doc__=about, **kept)


NewCrawl = _described(
    "NewCrawl",
    spec.CrawlSpec,
    "It needs `parameters` or `seed_list`. Its `options` depend on its platform and strategy.",
    without="package",
    parameters=(_FIELDS["parameters"][0], Field(None, description=_FIELDS["parameters"][1])),
)
NewPackage = _described(
    "NewPackage",
    spec.CrawlSpec,
    "The crawls of a package. The other fields hold for each of them.",
    without="platform strategy parameters",
    package=(str, Field(description="One of those that GET /packages lists.")),
    blanks=(dict[str, Any], Field({}, description="A value for each of the package's blanks.")),
)
NewCrawls = NewCrawl | NewPackage | list[NewCrawl | NewPackage]  # type: ignore[valid-type]
Resumption = _described("Resumption", spec.Resumption, 'New bounds. The `end_date` "None" removes the end.') | None
NewCampaign = _described(
    "NewCampaign",
    CampaignFile,
    "All but `id` and `crawls` are defaults for the crawls.",
    id=(Id, ...),
    crawls=(dict[str, dict[str, Any]], Field(min_length=1, examples=[{"cats": _EXAMPLE}])),
)

_IN_ORDER = (str, str, list[str] | str, Id | None, str | None, str | None, str | float | None, Id | None)
_Positions: Any = reduce(or_, (GenericAlias(tuple, _IN_ORDER[:length]) for length in range(3, len(_IN_ORDER) + 1)))
ByPosition = _Positions | list[_Positions]


def strategy_rules(platforms: Mapping[str, Platform], schema_of: Callable[[Any], Any]) -> dict[str, Any]:
    """What to add to the schema of NewCrawl, so that a platform takes only its own strategies and their options."""
    strategies: defaultdict[tuple[str, type[Options]], list[str]] = defaultdict(list)
    for platform_name, platform in platforms.items():
        for name, strategy in platform.strategies.items():
            strategies[platform_name, strategy.options].append(name)
    return {
        "oneOf": [
            {
                "title": f"{platform}: {', '.join(names)}",
                "properties": {
                    "platform": {"const": platform},
                    "strategy": {"enum": names},
                    "options": schema_of(options),
                },
            }
            for (platform, options), names in strategies.items()
        ],
        "anyOf": [{"required": ["parameters"]}, {"required": ["seed_list"]}],
        "examples": [_EXAMPLE],
    }
