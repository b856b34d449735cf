"""Crawl packages: ready crawls with blanks to fill. A value replaces a whole node, and is never read as a template."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from apicrawler.crawls.spec import MAX_CRAWLS_AT_ONCE, CrawlSpec, with_plain_keys
from apicrawler.errors import Error, Invalid, suggestion
from apicrawler.home import Home
from apicrawler.model import WEB
from apicrawler.validation import problems, read_document

Check = Callable[[Any], list[CrawlSpec]]

_SHIPPED = Path(__file__).parents[1] / "packages"
_NO_CREDENTIAL = "missing_credential"
_MAX_PROBLEMS = 100


class Blank(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str
    required: bool = False
    default: Any = None


class Package(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str
    blanks: dict[str, Blank] = {}
    #: By the name of each part.
    crawls: dict[str, dict[str, Any]] = Field(min_length=1)

    @model_validator(mode="after")
    def _blanks_agree(self) -> Self:
        if odd := set(_blanks_in(self.crawls)) ^ set(self.blanks):
            raise ValueError(f'the blank "{min(odd)}" must be both described under blanks and used under crawls')
        if any("package" in crawl for crawl in self.crawls.values()):
            raise ValueError("a package cannot hold another")
        return self


def _blank_name(node: Any) -> str | None:
    return str(node["blank"]) if isinstance(node, dict) and list(node) == ["blank"] else None


def _blanks_in(node: Any) -> Iterator[str]:
    if (name := _blank_name(node)) is not None:
        yield name
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _blanks_in(child)


def fill(node: Any, values: dict[str, Any]) -> Any:
    """An empty blank takes its key or item away, and a list within a list is spliced in."""
    if (name := _blank_name(node)) is not None:
        return values.get(name)
    if isinstance(node, dict):
        return {key: value for key, child in node.items() if (value := fill(child, values)) is not None}
    if isinstance(node, list):
        filled = [value for child in node if (value := fill(child, values)) is not None]
        return [item for value in filled for item in (value if isinstance(value, list) else [value])]
    return node


def _files(home: Home) -> dict[str, Path]:
    """The operator's own replace shipped ones of the same name."""
    folders = (_SHIPPED, home.config_file.parent / "packages")
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def _read(path: Path) -> Package:
    try:
        return Package.model_validate(read_document(path))
    except ValidationError as error:
        found = "; ".join(f"{key}: {problem}" if key else problem for key, problem in problems(error, Package).items())
        raise Error(f"{path}: {found}") from None


def listing(home: Home) -> list[dict[str, Any]]:
    """A broken file is listed with its error, and hides no other."""
    entries = []
    for name, path in sorted(_files(home).items()):
        entry: dict[str, Any] = {"name": name, "built_in": path.parent == _SHIPPED, "error": None}
        try:
            entries.append(entry | _read(path).model_dump(mode="json"))
        except Error as error:
            entries.append(entry | {"error": str(error)})
    return entries


def names_package(fields: Any) -> bool:
    return isinstance(fields, dict) and fields.get("package") is not None


def check_with_packages(given: Any, home: Home, check: Check) -> list[CrawlSpec]:
    """One crawl or a list of them, where each that names a package becomes that package's crawls."""
    if names_package(given):
        return _unpack(given, home, check)
    if not isinstance(given, list) or not any(map(names_package, given)):
        return check(given)
    specs: list[CrawlSpec] = []
    found: dict[str, str] = {}
    for place, fields in enumerate(given):
        try:
            specs += _unpack(fields, home, check) if names_package(fields) else check(_as_object(fields))
        except Invalid as error:
            found |= {f"[{place}].{name}": problem for name, problem in error.fields.items()}
        if len(specs) > MAX_CRAWLS_AT_ONCE:
            raise Invalid({"crawls": f"expected at most {MAX_CRAWLS_AT_ONCE:,} crawls, with those of packages"})
        if len(found) >= _MAX_PROBLEMS:
            break
    if found:
        raise Invalid(found, code=_NO_CREDENTIAL if all(name.endswith("credentials") for name in found) else None)
    return specs


def _as_object(fields: Any) -> Any:
    """A list in a list must not pass for more crawls."""
    return fields if isinstance(fields, dict) else None


def _unpack(fields: dict[str, Any], home: Home, check: Check) -> list[CrawlSpec]:
    shared = {key: value for key, value in with_plain_keys(fields, "crawl").items() if value is not None}
    name = shared.pop("package")
    package = _named(home, name)
    values = _values(package, shared.pop("blanks", {}))
    if fixed := [key for key in ("platform", "strategy", "parameters") if key in shared]:
        raise Invalid(dict.fromkeys(fixed, f'is set by the package; fill in "blanks": {", ".join(package.blanks)}'))
    specs: dict[str, CrawlSpec] = {}
    found: dict[str, str] = {}
    left_out: list[dict[str, str]] = []
    for part, template in package.crawls.items():
        crawl = fill(template, values)
        if any(_blanks_in(template.get("parameters"))) and crawl.get("parameters") in (None, []):
            continue
        try:
            (specs[part],) = check(_merged(crawl, shared, part if len(package.crawls) > 1 else None))
        except Invalid as error:
            if error.code == _NO_CREDENTIAL:
                left_out.append({"part": part, "platform": crawl["platform"], "reason": error.fields["credentials"]})
            else:
                for key, problem in error.fields.items():
                    found.setdefault(*_blame(key, problem, template, part, shared))
    if found:
        raise Invalid(found)
    if not specs and left_out:
        raise Invalid({f"{out['part']}.credentials": out["reason"] for out in left_out}, code=_NO_CREDENTIAL)
    if not specs:
        raise Invalid({"blanks": f"fill in at least one of {', '.join(package.blanks)}"})
    for part, spec in specs.items():
        spec.package = {"name": name, "part": part, "left_out": left_out}
    return list(specs.values())


def _named(home: Home, name: Any) -> Package:
    files = _files(home)
    if not isinstance(name, str) or name not in files:
        raise Invalid({"package": f'unknown package "{name!s:.60}"; {suggestion(f"{name!s:.60}", files)}'})
    try:
        return _read(files[name])
    except Error as error:
        raise Invalid({"package": str(error)}) from None


def _values(package: Package, given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise Invalid({"blanks": f"expected an object with values for {', '.join(package.blanks)}"})
    given = {name: value for name, value in with_plain_keys(given, "blanks").items() if value not in (None, "", [])}
    found = {name: f"unknown blank; {suggestion(name, package.blanks)}" for name in given if name not in package.blanks}
    for name, blank in package.blanks.items():
        if given.setdefault(name, blank.default) is None and blank.required:
            found[name] = f"is required: {blank.description}"
    if found:
        raise Invalid({f"blanks.{name}": problem for name, problem in found.items()})
    return dict(given)


def _merged(crawl: dict[str, Any], shared: dict[str, Any], part: str | None) -> dict[str, Any]:
    """`part` is given where the package has several."""
    merged = crawl | shared
    if isinstance(crawl.get("options"), dict) and isinstance(shared.get("options"), dict):
        merged["options"] = crawl["options"] | shared["options"]
    if part and type(shared.get("id")) in (str, int, float):
        merged["id"] = f"{shared['id']}-{part}"
    if part and merged.get("platform") == WEB:
        merged.pop("follow_links", None)  # it is meant for the social parts
    return merged


def _blame(key: str, problem: str, template: dict[str, Any], part: str, shared: dict[str, Any]) -> tuple[str, str]:
    """Names a bad field by what the user wrote."""
    if key.partition(".")[0] in shared:
        return key, problem
    node: Any = template
    for step in key.split("."):
        node = node.get(step) if isinstance(node, dict) else None
        if (name := _blank_name(node)) is not None:
            return f"blanks.{name}", f"{problem} (for {part})"
    return f"{part}.{key}", problem
