"""The apps that come with APICrawler. Each result is a JSON object in UTF-8."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from apicrawler.extras import format_install_command

#: So that a row fits into the smallest result file.
MAX_RESULT_BYTES = 9_000_000


class Builtin(NamedTuple):
    module: str
    description: str
    properties: str = ""
    #: A library that the extra of the app's own name installs.
    needs: str = ""

    @property
    def is_available(self) -> bool:
        return not self.needs or find_spec(self.needs) is not None


APPS = {
    "metadata": Builtin(f"{__name__}.page_metadata", "A page's title, language, date, description and Open Graph."),
    "text": Builtin(f"{__name__}.main_text", "A page's main text, without menus and footers.", needs="trafilatura"),
    "css": Builtin(
        f"{__name__}.css_selectors",
        "What CSS selectors match.",
        properties='A selector for each field of the result, such as {"heading": "h1", "images": "img::attr(src)"}.',
    ),
}


def listed() -> list[dict[str, Any]]:
    return [
        {"name": name, "description": app.description, "properties": app.properties, "available": app.is_available}
        for name, app in APPS.items()
    ]


def check(name: str, properties: dict[str, str] | None) -> None:
    app = APPS[name]
    if not app.is_available:
        raise ValueError(f'the app "{name}" needs {app.needs}: {format_install_command(name)}')
    if app.properties and properties is not None:
        import_module(app.module).App().initialize(properties, b"")
    elif properties:
        raise ValueError(f'the app "{name}" takes no properties')
