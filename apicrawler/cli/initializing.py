"""`apicrawler init`."""

import os
from importlib.resources import files

from apicrawler.errors import Error
from apicrawler.home import Home, make_folder


def init(home: Home) -> None:
    # In a checkout this is a link to config/apicrawler.example.toml; a wheel has the content.
    example = files(__package__).joinpath("apicrawler.example.toml").read_bytes()
    home.require_writable()
    make_folder(home.config_file.parent)
    try:
        descriptor = os.open(home.config_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)  # it will hold credentials
    except FileExistsError:
        raise Error(f"{home.config_file} is there already, and was left as it is") from None
    with open(descriptor, "wb") as file:
        file.write(example)
    print(f"Wrote {home.config_file}. Put your credentials there, then try them with `apicrawler check`.")
