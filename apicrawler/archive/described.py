"""What a crawl folder from elsewhere says of itself, checked like any other input."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from apicrawler.crawls.folders import is_intact
from apicrawler.crawls.spec import Name
from apicrawler.dates import parse_date
from apicrawler.errors import Error
from apicrawler.validation import read_json

_Date = Annotated[float, BeforeValidator(parse_date)]
_MaybeDate = Annotated[float | None, BeforeValidator(lambda text: None if text == "None" else parse_date(text))]
_Count = Annotated[int, Field(ge=0, le=10**15)]


class _CrawlDates(BaseModel):
    start_date: _Date
    end_date: _MaybeDate


class DescribedCrawl(BaseModel):
    format: Literal[1]
    suffix: Annotated[str, Field(pattern=r"^[0-9a-f]{10}$")]
    id: Name
    campaign_id: Name
    platform: str
    strategy: str
    parameters: list[str]
    seed_list: str | None = None
    seeds: dict[str, Any] | None = None
    stop_reason: str | None
    dates: _CrawlDates
    period: Any
    timezone: str
    max_items: _Count
    counted_items: _Count
    options: dict[str, Any]
    follow_links: bool | dict[str, Any]
    environment: Literal["live", "sandbox"] | None
    created_by: str | None
    spiders_started: Annotated[int, Field(ge=0, le=10**7)]


class _SpiderDates(BaseModel):
    start_date: _Date
    actual_start_date: _Date
    actual_end_date: _Date


class _Statistics(BaseModel):
    responses: _Count = Field(alias="total_responses")
    items: _Count = Field(alias="total_items")
    outlinks: _Count = Field(alias="total_outlinks")
    triples: _Count = Field(alias="total_triples")


class _Gap(BaseModel):
    reason: str
    message: str
    target: str | None
    since: _MaybeDate
    until: _MaybeDate


class _File(BaseModel):
    name: str
    size: _Count
    sha256: str


class DescribedSpider(BaseModel):
    status: Literal["finished", "stopped", "failed"]
    error: str | None
    dates: _SpiderDates
    statistics: _Statistics
    final_pass_at: Annotated[float, Field(ge=0, le=1e11)] | None = None
    gaps: list[_Gap]
    files: list[_File]


def read_description[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(read_json(path.read_bytes()))
    except FileNotFoundError:
        raise Error(f"{path.name} is missing; stop the crawl in its own home, and copy its folder again") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise Error(f"{path.name}: {'.'.join(map(str, first['loc'])):.80}: {first['msg']:.200}") from None


def read_sealed_description[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """Like `read_description`, for a file whose checksum has not been verified."""
    if not path.exists():
        raise Error(f"{path.name} is missing")
    if not is_intact(path.read_bytes()):
        raise Error(f"{path.name} does not match its own checksum")
    return read_description(path, model)
