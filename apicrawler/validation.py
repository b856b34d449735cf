"""Reads what users hand in, and words what is wrong with it."""

import json
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from apicrawler.errors import Error, suggestion

MAX_NESTING = 32


def read_json(content: bytes) -> Any:
    too_deep = Error(f"the JSON is nested more than {MAX_NESTING} levels deep", code="too_deep")
    try:
        document = json.loads(content, parse_constant=_refuse_constant, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Error(f"expected JSON: {error}", code="bad_json") from None
    level = [document]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    if level:
        raise too_deep
    return document


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Which of two values was meant cannot be known, and one may be the limit on what a crawl costs."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r:.60} is given twice")
        members[key] = value
    return members


def read_document(path: Path) -> Any:
    """A TOML file, or else a JSON one."""
    try:
        if path.suffix.lower() == ".toml":
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return read_json(path.read_bytes())
    except UnicodeDecodeError:
        raise Error(f"{path}: TOML must be UTF-8; save the file in that encoding") from None
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:  # the line is not shown, since it may hold a secret
        advice = 'A line reads key = "text", with straight quotes and plain spaces, and each key comes once.'
        if "Cannot declare" in str(error):  # as when an example from the manual is pasted below what `init` wrote
            advice = "The file has that section already; put the keys under its first heading."
        raise Error(f"{path}: not valid TOML: {error}. {advice}") from None
    except (RecursionError, Error) as error:
        raise Error(f"{path}: {error}") from None


def problems(error: ValidationError, model: type[BaseModel], prefix: str = "") -> dict[str, str]:
    """Each bad field's dotted name and what is wrong. Pydantic's own text would repeat the value, maybe a secret."""
    found: dict[str, str] = {}
    for detail in error.errors():
        place = [str(part) for part in detail["loc"]]
        if detail["type"] == "extra_forbidden":
            problem = unknown_key(model, place)
        elif detail["type"] == "missing":
            problem = "is required"
        elif detail["type"] == "string_type" and isinstance(detail["input"], dict):
            problem = "expected a valid string, not a table; in TOML, a key with dots in it needs quotes"
        elif detail["type"] == "model_type":
            problem = "expected a table of keys and values"
        else:
            problem = detail["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
        found.setdefault(prefix + ".".join(place), problem)
    return found


def unknown_key(model: type[BaseModel], place: list[str]) -> str:
    """Suggests the place where the key belongs, or else the nearest key beside it."""
    *section, key = place
    known = all_keys(model)
    if elsewhere := [".".join(other) for other in known if other[-1] == key]:
        return f"unknown key; did you mean {' or '.join(map(json.dumps, elsewhere))}?"
    return f"unknown key; {suggestion(key, [other[-1] for other in known if list(other[:-1]) == section])}"


def all_keys(model: type[BaseModel]) -> dict[tuple[str, ...], Any]:
    """The place and type of each field, those of nested models included."""
    keys: dict[tuple[str, ...], Any] = {}
    for name, field in model.model_fields.items():
        keys[name,] = field.annotation
        if inner := model_in(field.annotation):
            keys |= {(name, *place): kind for place, kind in all_keys(inner).items()}
    return keys


def model_in(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
