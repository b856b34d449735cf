"""A crawl as users ask for it. Checking it names every bad field at once."""

import math
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from apicrawler.analysis.spec import check_analysis
from apicrawler.crawls.periods import parse_period
from apicrawler.crawls.seeds.sources import make_room_for_seeds, take_data_files, take_seed_list
from apicrawler.dates import listed, parse_date, utc
from apicrawler.errors import Invalid, suggestion
from apicrawler.logs import printable
from apicrawler.model import SANDBOX, WEB
from apicrawler.platforms.base import Platform, Strategy
from apicrawler.redaction import quote_input
from apicrawler.uploads import Uploads
from apicrawler.urls import has_userinfo
from apicrawler.validation import problems

MAX_CRAWLS_AT_ONCE = 10_000
_MAX_NAME = 200
_MAX_PARAMETER = 8192
_MAX_PROBLEMS = 100
_MAX_KEYS = 100


def _is_number(value: object) -> bool:
    return (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and (isinstance(value, int) or math.isfinite(value))
    )


def _name(value: Any) -> Any:
    if not (isinstance(value, str) or _is_number(value)):
        raise ValueError("expected a string or a number")
    text = str(value)
    if not text.strip() or len(text) > _MAX_NAME or printable(text) != text or text in (".", ".."):
        raise ValueError(f'expected 1 to {_MAX_NAME} printable characters, other than "." and ".."')
    return value


def _parameters(value: Any) -> list[str]:
    given = value if isinstance(value, list) else [value]
    for place, parameter in enumerate(given):
        if isinstance(parameter, float):
            raise ValueError(f"item {place} is a rounded number ({parameter!r}); write ids as strings")
        if not (isinstance(parameter, str) or _is_number(parameter)):
            raise ValueError(f"expected a list of strings, but item {place} is not one")
    cleaned = list(dict.fromkeys(filter(None, (" ".join(str(parameter).split()) for parameter in given))))
    if not cleaned:
        raise ValueError("expected at least one search term or target")
    return cleaned


def _period(value: Any) -> Any:
    parse_period(value if isinstance(value, str) or _is_number(value) else repr(value))
    return value


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _timezone(value: Any) -> str:
    if value == "UTC":
        return "UTC"
    if not isinstance(value, str) or value.strip().lower() not in _zones():
        raise ValueError(f"expected a time zone such as Europe/Paris, got {value!r:.60}")
    return _zones()[value.strip().lower()]


def _environment(value: Any) -> str:
    if (name := str(value).strip().lower()) not in ("live", SANDBOX):
        raise ValueError(f'expected "live" or "{SANDBOX}"')
    return name


def _max_items(value: Any) -> int:
    if isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 16:
        return int(value)
    if not _is_number(value) or value != int(value) or not 0 <= value <= 10**15:
        raise ValueError("expected a whole number, or 0 for no limit")
    return int(value)


Name = Annotated[str | int | float, PlainValidator(_name, json_schema_input_type=str | int | float)]
MaxItems = Annotated[int, PlainValidator(_max_items)]
Keyword = Annotated[str, BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)]


class CrawlSpec(BaseModel):
    """Once checked, its dates are ISO 8601 with an offset."""

    model_config = ConfigDict(extra="forbid")

    id: Name | None = None
    campaign_id: Name = "default"
    platform: Keyword
    strategy: Keyword
    parameters: Annotated[list[str], PlainValidator(_parameters)]
    #: An upload's name, in place of `parameters`. Once checked, a description of what was read.
    seed_list: Annotated[Any, PlainValidator(lambda value: str(_name(value)))] = None
    seed_column: Annotated[str, PlainValidator(lambda value: str(_name(value)))] | None = None
    seed_first_line: Annotated[int, Field(ge=1)] | None = None
    seed_sheet: Annotated[str, PlainValidator(lambda value: str(_name(value)))] | None = None
    start_date: Any = None
    end_date: Any = None
    period: Annotated[str | int | float, PlainValidator(_period)] | None = None
    timezone: Annotated[str, PlainValidator(_timezone)] = "UTC"
    max_items: MaxItems | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    #: Once checked, None or the website options that were given.
    follow_links: Any = None
    analysis: Any = None
    environment: Annotated[str, PlainValidator(_environment)] = "live"
    #: Once checked, None or the package's name, this crawl's part in it, and the parts that were left out.
    package: Any = None


class Resumption(BaseModel):
    model_config = ConfigDict(extra="forbid")

    max_items: MaxItems | None = None
    end_date: Any = None


def with_plain_keys(given: Any, field: str) -> Any:
    """At a key with a lone surrogate pydantic reports nothing else, and each unknown key costs a suggestion."""
    if not isinstance(given, dict):
        return given
    if len(given) > _MAX_KEYS:
        raise Invalid({field: f"expected at most {_MAX_KEYS} keys"})
    return {printable(key[:_MAX_NAME]): value for key, value in given.items()}


def read_body[Model: BaseModel](model: type[Model], given: Any) -> Model:
    """Raises Invalid, naming each bad field."""
    try:
        return model.model_validate(with_plain_keys(given, "body"))
    except ValidationError as error:
        raise Invalid({name or "body": problem for name, problem in problems(error, model).items()}) from None


def check_crawls(
    given: Any,
    platforms: Mapping[str, Platform],
    now: float,
    folder: Path | None = None,
    uploads: Uploads | None = None,
) -> list[CrawlSpec]:
    """One crawl or a list of them. `folder` is where the command that sent them runs, if one did."""
    is_list = isinstance(given, list)
    if is_list and not 1 <= len(given) <= MAX_CRAWLS_AT_ONCE:
        raise Invalid({"crawls": f"expected 1 to {MAX_CRAWLS_AT_ONCE:,} crawls in the list"})
    specs: list[CrawlSpec] = []
    found: dict[str, str] = {}
    for place, fields in enumerate(given if is_list else [given]):
        try:
            specs.append(_check_crawl(fields, platforms, now, folder, uploads=uploads))
        except Invalid as error:
            found |= {f"[{place}].{name}" if is_list else name: problem for name, problem in error.fields.items()}
        if len(found) >= _MAX_PROBLEMS:
            break
    if found:
        only_credentials = all(name.endswith("credentials") for name in found)
        raise Invalid(
            dict(list(found.items())[:_MAX_PROBLEMS]), code="missing_credential" if only_credentials else None
        )
    return specs


def _check_crawl(
    fields: Any, platforms: Mapping[str, Platform], now: float, folder: Path | None, uploads: Uploads | None = None
) -> CrawlSpec:
    if not isinstance(fields, dict):
        raise Invalid({"crawl": "expected an object with platform, strategy and parameters"})
    fields = {name: value for name, value in with_plain_keys(fields, "crawl").items() if value is not None}
    fields["options"] = with_plain_keys(fields.get("options", {}), "options")
    found: dict[str, str] = {}
    misplaced = _misplaced_seed_fields(fields)
    if "seed_list" in fields:
        fields["parameters"] = "-"  # until the list is read
    try:
        spec = CrawlSpec.model_validate(fields)
    except ValidationError as error:
        found = problems(error, CrawlSpec)
        # The fields that are in order are still checked against each other.
        good = {name: value for name, value in fields.items() if name in CrawlSpec.model_fields and name not in found}
        spec = CrawlSpec.model_validate({"platform": "", "strategy": "", "parameters": "-", **good})

    found |= misplaced
    zone = ZoneInfo(spec.timezone)
    start = read_date(spec.start_date, zone, "start_date", found)
    end = read_date(spec.end_date, zone, "end_date", found)
    check_end(end, start, now, found)
    spec.start_date, spec.end_date = date_text(max(start or now, now)), date_text(end)

    if (platform := platforms.get(spec.platform)) is None:
        found.setdefault("platform", f'unknown platform "{spec.platform:.60}"; {suggestion(spec.platform, platforms)}')
    elif (strategy := platform.strategies.get(spec.strategy)) is None:
        advice = suggestion(spec.strategy, platform.strategies)
        found.setdefault("strategy", f'{platform.name} has no strategy "{spec.strategy:.60}"; {advice}')
    else:
        _check_options(spec, strategy, zone, found)
        if not any(name == "parameters" or name.startswith("seed_") for name in found):
            _take_parameters(spec, strategy, fields["parameters"], folder, uploads, found)
        if not any(name.startswith("options") for name in found):
            found = _find_platform_errors(spec, platform, strategy) | found
            if missing := platform.missing_credential(spec.strategy, spec.options):
                found["credentials"] = missing
        if spec.max_items is None:
            spec.max_items = platform.default_max_items
    _check_follow_links(spec, found)
    spec.analysis = check_analysis(with_plain_keys(spec.analysis, "analysis"), found)
    if found:
        raise Invalid(found)
    return spec


def _find_platform_errors(spec: CrawlSpec, platform: Platform, strategy: Strategy) -> dict[str, str]:
    """Return the errors by field that `platform` finds in `spec`, or in the first of its queries that has any."""
    if not strategy.has_separate_queries(spec.options):
        return platform.problems(spec.strategy, spec.parameters, spec.options)
    for term in spec.parameters:
        if errors := platform.problems(spec.strategy, [term], spec.options):
            if "parameters" in errors:
                errors["parameters"] = f"{term!r:.80}: {errors['parameters']}"
            return errors
    return {}


def _check_follow_links(spec: CrawlSpec, found: dict[str, str]) -> None:
    given, spec.follow_links = spec.follow_links, None
    if given is None or given is False:
        return
    if spec.platform == WEB:
        found["follow_links"] = "is for social platforms; a website crawl follows links by its own options"
    elif given is True or isinstance(given, dict):
        from apicrawler.platforms.web.options import WebOptions

        try:
            options = WebOptions.model_validate({} if given is True else with_plain_keys(given, "follow_links"))
            spec.follow_links = options.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        except ValidationError as error:
            found |= problems(error, WebOptions, "follow_links.")
    else:
        found["follow_links"] = "expected true, false or an object of website options"


def _check_options(spec: CrawlSpec, strategy: Strategy, zone: ZoneInfo, found: dict[str, str]) -> None:
    options = dict(spec.options)
    bounds = {
        name: read_date(options[name], zone, f"options.{name}", found) for name in ("since", "until") if name in options
    }
    since, until = bounds.get("since"), bounds.get("until")
    if since is not None and until is not None and until <= since:
        found["options.until"] = "must be after options.since"
    if strategy.is_search and spec.seed_list is not None and options.setdefault("match", "any") == "all":
        found["options.match"] = "each line of a seed list is a query of its own; give one query's terms in parameters"
    options |= {name: date_text(moment) for name, moment in bounds.items()}
    try:
        spec.options = strategy.options.model_validate(options).model_dump(
            mode="json", exclude_unset=True, exclude_none=True
        )
    except ValidationError as error:
        found |= problems(error, strategy.options, "options.")


def _misplaced_seed_fields(fields: dict[str, Any]) -> dict[str, str]:
    if "seed_list" in fields:
        return {"seed_list": "takes the place of parameters; give one of the two"} if fields.get("parameters") else {}
    return {name: "needs seed_list" for name in ("seed_column", "seed_first_line", "seed_sheet") if name in fields}


def _take_parameters(
    spec: CrawlSpec, strategy: Strategy, given: Any, folder: Path | None, uploads: Uploads | None, found: dict[str, str]
) -> None:
    try:
        if spec.seed_list is not None:
            if strategy.reads_files or uploads is None:
                raise Invalid({"seed_list": "cannot be used here; give parameters"})
            take_seed_list(spec, uploads, partial(_check_parameter, strategy), is_search=strategy.is_search)
        elif not strategy.reads_files:
            _check_parameters(spec, strategy, found)
        else:
            if folder is not None:  # as given, since spaces matter in a path
                spec.parameters = [str(folder / str(path)) for path in (given if isinstance(given, list) else [given])]
            elif uploads is not None:
                take_data_files(spec, uploads)
            else:
                raise Invalid({"parameters": "cannot be files here"})
            _check_parameters(spec, strategy, found)
    except Invalid as error:
        found |= error.fields
    if spec.platform == WEB:
        make_room_for_seeds(spec)


def _check_parameter(strategy: Strategy, parameter: str) -> object:
    if len(parameter) > _MAX_PARAMETER or printable(parameter) != parameter:
        raise ValueError(f"expected at most {_MAX_PARAMETER} printable characters")
    if has_userinfo(parameter):
        raise ValueError("expected a URL without a user name or password, since crawls do not log in with them")
    return strategy.check(parameter)


def _check_parameters(spec: CrawlSpec, strategy: Strategy, found: dict[str, str]) -> None:
    for place, parameter in enumerate(spec.parameters):
        try:
            _check_parameter(strategy, parameter)
        except ValueError as error:
            found[f"parameters.{place}"] = f"{quote_input(parameter)}: {error}"
            if len(found) >= _MAX_PROBLEMS:
                return


def read_date(value: Any, zone: ZoneInfo, field: str, found: dict[str, str]) -> float | None:
    """A bad date is noted in `found`. "None" is how listings write an absent one."""
    try:
        return None if value in (None, "None", "") else parse_date(value, zone)
    except ValueError as error:
        found[field] = str(error)
        return None


def check_end(end: float | None, start: float | None, now: float, found: dict[str, str]) -> None:
    if end is not None and start is not None and end <= start:
        found["end_date"] = "must be after start_date"
    elif end is not None and end <= now:
        found["end_date"] = (
            f"is in the past (it is {listed(now)} in UTC). It bounds when spiders start; "
            "to bound the posts' dates, use options.since and options.until"
        )


def date_text(moment: float | None) -> str | None:
    return None if moment is None else utc(moment).isoformat()


def checked_date(text: str | None) -> float | None:
    return None if text is None else parse_date(text)
