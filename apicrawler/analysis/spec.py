"""An analysis as users ask for it."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from apicrawler.errors import Invalid
from apicrawler.home import Home
from apicrawler.validation import problems

PINNED = "pinned"
_MOST_ITEMS = {"keywords": 100_000, "regex": 1000}
_MOST_PROBLEMS = 100
_ONLY_FOR_APPS, _ONLY_FOR_COUNTS = ("code", "data", "properties"), ("items", "result_type")

ResultType = Literal["unique_total", "boolean_array", "count_array"]
Text = Annotated[str, StringConstraints(min_length=1, max_length=4096)]


class AnalysisSpec(BaseModel):
    model_config = ConfigDict(extra="forbid")

    method: Literal["keywords", "regex", "code"]
    items: list[Text] = []
    result_type: ResultType = "count_array"
    url_pattern: Annotated[str, StringConstraints(max_length=4096)] = ""
    mime_types: list[Text] = Field(["text"], min_length=1)
    code: Text | None = None
    data: Text | None = None
    properties: dict[Text, Annotated[str, StringConstraints(max_length=65_536)]] = {}
    include_crawled_urls: bool = True
    max_file_mb: float = Field(100, ge=10, le=100)


def check_analysis(given: Any, found: dict[str, str]) -> dict[str, Any] | None:
    """The analysis as plain JSON. What is wrong with it is noted in `found`."""
    if given is None:
        return None
    if not isinstance(given, dict):
        found["analysis"] = 'expected an object, such as {"method": "keywords", "items": ["ballot"]}'
        return None
    try:
        spec = AnalysisSpec.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        found |= problems(error, AnalysisSpec, "analysis.")
        return None
    found |= {f"analysis.{name}": problem for name, problem in _problems(spec).items()}
    return spec.model_dump(mode="json", exclude_unset=True)


def _problems(spec: AnalysisSpec) -> dict[str, str]:
    from apicrawler.analysis.expressions import compile_expression
    from apicrawler.analysis.keywords import check_keyword

    foreign = _ONLY_FOR_COUNTS if spec.method == "code" else _ONLY_FOR_APPS
    found = {
        name: f"has no meaning for the method {spec.method}"
        for name in foreign
        if name in spec.model_fields_set and getattr(spec, name)
    }
    checks: list[tuple[str, Any, str]] = [("url_pattern", compile_expression, spec.url_pattern)]
    if spec.method == "code":
        if not spec.code:
            found["code"] = "is required: the name of an approved upload or of a built-in app"
    elif not 1 <= len(spec.items) <= _MOST_ITEMS[spec.method]:
        found["items"] = f"expected a list of 1 to {_MOST_ITEMS[spec.method]:,} strings"
    else:
        check = check_keyword if spec.method == "keywords" else compile_expression
        checks += [(f"items.{place}", check, item) for place, item in enumerate(spec.items)]
    for name, test, text in checks:
        try:
            test(text)
        except ValueError as error:
            found[name] = f"{text!r:.80}: {error}"
            if len(found) >= _MOST_PROBLEMS:
                break
    return found


def pin_app(home: Home, analysis: dict[str, Any] | None, *, dry_run: bool = False) -> None:
    """Copy the app and data file of a checked `analysis`, and record the copies in it. Raise Invalid if it may not run.

    With `dry_run`, only the check is made.
    """
    if analysis and analysis["method"] == "code":
        from apicrawler.analysis.apps import check_app

        try:
            app = check_app(home, analysis["code"], analysis.get("data"), dry_run=dry_run)
        except ValueError as error:
            raise Invalid({"analysis.code": str(error)}) from None
        if not dry_run:
            analysis[PINNED] = msgspec.to_builtins(app)


def as_given(analysis: dict[str, Any] | None) -> dict[str, Any] | None:
    return analysis and {name: value for name, value in analysis.items() if name != PINNED}
