"""Reads the settings: `config/apicrawler.toml`, overridden by `APICRAWLER_SECTION__KEY` in the environment."""

import json
import os
import shlex
from typing import Any, get_origin

from pydantic import ValidationError
from pydantic_settings import SettingsError

from apicrawler.config import ENVIRONMENT_PREFIX, Settings
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.validation import all_keys, model_in, problems, read_document, unknown_key

#: The file by which a demo's home is known.
DEMO_MARKER = "DEMO.txt"


def settings_for_reading(home: Home) -> Settings:
    """For commands that crawl nothing, and so may also work on a demo's home."""
    return Settings.model_construct() if (home.root / DEMO_MARKER).exists() else load_settings(home)


def load_settings(home: Home) -> Settings:
    if (home.root / DEMO_MARKER).exists():
        raise Error(
            f"{home.root} is a demo's home ({DEMO_MARKER}), and is never used with the real platforms. "
            f"Run `apicrawler demo --home {shlex.quote(str(home.root))}` for the simulated ones, "
            "or give --home another folder.",
            code="demo_home",
        )
    # A link that leads nowhere is an error, not an absent file.
    from_file = read_document(home.config_file) if os.path.lexists(home.config_file) else {}
    # Checked here, since the library would take `_name` in the file as an order.
    unknown = {key: unknown_key(Settings, [key]) for key in from_file if key not in Settings.model_fields}
    found = unknown | _environment_problems()
    try:
        settings = Settings(**{key: value for key, value in from_file.items() if key not in unknown})
    except ValidationError as error:
        found |= problems(error, Settings)
    except SettingsError as error:
        found = found or {"environment": str(error)}
    if found:
        lines = "".join(f"\n  {name}: {problem}" for name, problem in found.items())
        raise Error(f"bad settings in {home.config_file} or the environment:{lines}", code="bad_settings")
    return settings


def _environment_problems() -> dict[str, str]:
    """The variables that the library would pass over, or refuse without naming them."""
    kinds = {ENVIRONMENT_PREFIX + "__".join(place).upper(): kind for place, kind in all_keys(Settings).items()}
    with_single_underscores = {name.replace("__", "_"): name for name in kinds}
    found = {}
    for given, value in os.environ.items():
        name = given.upper()
        if not (name.startswith(ENVIRONMENT_PREFIX) and value):
            continue
        place = name.removeprefix(ENVIRONMENT_PREFIX).lower().split("__")
        if name in kinds:
            if (example := _json_example(kinds[name])) and not _is_json(value):
                found[given] = f"expected JSON, such as {example}"
        elif meant := with_single_underscores.get(name.replace("__", "_")):
            found[given] = f'unknown key; did you mean "{meant}"?'
        elif len(place) > 1 and place[0] not in Settings.model_fields:
            found[given] = unknown_key(Settings, place[:1])
    return found


def _json_example(kind: Any) -> str | None:
    if get_origin(kind) is list:
        return '["one", "another"]'
    return '{"key": "value"}' if get_origin(kind) is dict or model_in(kind) else None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
